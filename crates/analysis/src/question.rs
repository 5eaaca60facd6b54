//! What every question about a heap has in common, so that a face needs no code for each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Inspector, TargetError};

pub trait Question {
    type Answer: Serialize + JsonSchema;

    /// `window` chooses the rows of the answer's main list.
    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Self::Answer, TargetError>;
}

/// Which rows of a list are wanted.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Default for Window {
    fn default() -> Window {
        Window::first(50)
    }
}

impl Window {
    pub const ALL: Window = Window::first(usize::MAX);

    pub const fn first(limit: usize) -> Window {
        Window { offset: 0, limit }
    }

    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    /// `rows` start at the head of the list.
    pub fn of<I: IntoIterator>(self, rows: I) -> impl Iterator<Item = I::Item> + use<I> {
        rows.into_iter().skip(self.offset).take(self.limit)
    }
}
