//! Lends the heap to SQLite's callbacks, which must be `'static` and must not unwind.

#![allow(unsafe_code, reason = "the borrow is erased for as long as one connection lives")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use rusqlite::Connection;
use tenure_analysis::Inspector;

use crate::Error;

struct Lent<'a> {
    inspector: &'a Inspector<'a>,
    cancelled: &'a (dyn Fn() -> bool + Sync),
    /// How the heap gave up, to be thrown again once SQLite has returned.
    unwinding: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Valid while its connection lives; keep it nowhere else.
#[derive(Clone, Copy)]
pub(super) struct Session(&'static Lent<'static>);

impl RefUnwindSafe for Session {}

impl Session {
    pub fn run<T>(
        inspector: &Inspector,
        cancelled: &(dyn Fn() -> bool + Sync),
        work: impl FnOnce(&mut Connection, Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // SAFETY: only the lifetime changes, and `lent` holds the result for less than the borrow.
        let inspector = unsafe { &*std::ptr::from_ref(inspector).cast::<Inspector>() };
        let lent = Lent { inspector, cancelled, unwinding: Mutex::default() };
        // SAFETY: the session is kept only by the connection's callbacks and cursors. The connection
        // is declared after `lent`, so it drops them first, and `work` returns plain values.
        let session = Session(unsafe { &*std::ptr::from_ref(&lent).cast::<Lent<'static>>() });
        let mut connection =
            Connection::open_in_memory().map_err(|error| Error::Sql(error.to_string()))?;
        let result = work(&mut connection, session);
        drop(connection);
        match lent.unwinding.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(payload) => resume_unwind(payload),
            None => result,
        }
    }

    pub fn guard<T>(
        self,
        read: impl FnOnce(&'static Inspector<'static>) -> T,
    ) -> rusqlite::Result<T> {
        catch_unwind(AssertUnwindSafe(|| read(self.0.inspector))).map_err(|payload| {
            *self.0.unwinding.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            rusqlite::Error::UnwindingPanic
        })
    }

    pub fn is_cancelled(self) -> bool {
        (self.0.cancelled)()
    }
}
