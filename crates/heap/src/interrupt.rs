//! Ends a question early: when it is cancelled, or when what it reads turns out to be damaged.
//!
//! A question reads the index billions of times, so a read returns no `Result`. A failure unwinds to
//! [`Heap::ask`](crate::Heap::ask), which returns it as an error, and no analysis sees damaged data.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Error;

/// Lets another thread end a question.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[cold]
pub(crate) fn with(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}
