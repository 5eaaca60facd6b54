//! How a hook finds the state of the recording that is running.

use std::sync::{Arc, PoisonError, RwLock};

use crate::{guarded, is_inside};

/// It is empty between recordings. A hook that has begun keeps the state alive until it ends.
pub struct Active<T>(RwLock<Option<Arc<T>>>);

impl<T> Active<T> {
    pub const fn new() -> Active<T> {
        Active(RwLock::new(None))
    }

    pub fn set(&self, state: Option<Arc<T>>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = state;
    }

    /// Runs a hook with an answer, if there is a recording.
    pub fn ask<R>(&self, hook: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        guarded(|| {
            let state = self.0.read().unwrap_or_else(PoisonError::into_inner).clone();
            hook(state.as_deref()?)
        })?
    }

    pub fn with(&self, hook: impl FnOnce(&T)) {
        self.ask(|state| {
            hook(state);
            Some(())
        });
    }

    /// As [`Active::with`], unless it is our own work that set off the hook.
    pub fn unless_ours(&self, hook: impl FnOnce(&T)) {
        if !is_inside() {
            self.with(hook);
        }
    }
}
