//! Looking around: long lists a page at a time, and single values.

mod classes;
mod dominators;
mod lookup;
mod members;
mod references;

use serde::Serialize;

pub use classes::{ClassRow, ClassView, Grouping, Instances, LoadedClass, Order};
pub use dominators::{Dominated, Tile};
pub use members::Member;
pub use references::Reference;

/// Which rows of a list are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

/// Some rows of a list.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Page<T> {
    pub total: u64,
    pub offset: u64,
    pub rows: Vec<T>,
}

impl Window {
    pub fn first(limit: usize) -> Window {
        Window { offset: 0, limit }
    }

    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    /// `items` start at the head of the list. Only those in the window are described.
    pub fn page<I, T>(
        self,
        total: u64,
        items: impl IntoIterator<Item = I>,
        describe: impl FnMut(I) -> T,
    ) -> Page<T> {
        let rows = items.into_iter().skip(self.offset).take(self.limit).map(describe).collect();
        Page { total, offset: self.offset as u64, rows }
    }
}
