//! Lends the heap to SQLite's callbacks, which must be `'static` and must not unwind.

#![allow(unsafe_code, reason = "the borrow is erased for as long as one connection lives")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;
use tenure_analysis::Inspector;

use super::scratch::DiskLimit;
use crate::Error;
use crate::names::Names;

struct Lent<'a> {
    inspector: &'a Inspector<'a>,
    names: Names<'a>,
    disk: DiskLimit,
    cancelled: &'a (dyn Fn() -> bool + Sync),
    /// Why a callback failed. SQLite would keep only the text of it.
    failure: Mutex<Option<Error>>,
    /// How the heap gave up, to be thrown again once SQLite has returned.
    unwinding: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Valid while its connection lives; keep it nowhere else.
#[derive(Clone, Copy)]
pub(super) struct Session(&'static Lent<'static>);

impl RefUnwindSafe for Session {}

impl Session {
    pub fn run<T, E: From<Error>>(
        inspector: &Inspector,
        sql: &str,
        cancelled: &(dyn Fn() -> bool + Sync),
        work: impl FnOnce(&mut Connection, Session) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: only the lifetime changes, and `lent` holds the result for less than the borrow.
        let inspector = unsafe { &*std::ptr::from_ref(inspector).cast::<Inspector>() };
        let lent = Lent {
            inspector,
            names: Names::new(inspector.heap, sql),
            disk: DiskLimit::new(inspector.heap),
            cancelled,
            failure: Mutex::default(),
            unwinding: Mutex::default(),
        };
        // SAFETY: the session is kept only by the connection's callbacks and cursors. The connection
        // is declared after `lent`, so it drops them first, and `work` returns plain values.
        let session = Session(unsafe { &*std::ptr::from_ref(&lent).cast::<Lent<'static>>() });
        let mut connection =
            Connection::open_in_memory().map_err(|error| Error::Sql(error.to_string()))?;
        let result = work(&mut connection, session);
        drop(connection);
        match (lock(&lent.unwinding).take(), lock(&lent.failure).take()) {
            (Some(payload), _) => resume_unwind(payload),
            (None, Some(failure)) => Err(failure.into()),
            (None, None) => result,
        }
    }

    pub fn guard<T>(
        self,
        read: impl FnOnce(&'static Inspector<'static>) -> T,
    ) -> rusqlite::Result<T> {
        catch_unwind(AssertUnwindSafe(|| read(self.0.inspector))).map_err(|payload| {
            *lock(&self.0.unwinding) = Some(payload);
            rusqlite::Error::UnwindingPanic
        })
    }

    pub fn names(self) -> &'static Names<'static> {
        &self.0.names
    }

    /// Keeps the failure for the caller of `run`, and gives an error with which to stop SQLite.
    pub fn fail(self, failure: impl Into<Error>) -> rusqlite::Error {
        lock(&self.0.failure).get_or_insert(failure.into());
        rusqlite::Error::ModuleError("the query was stopped".to_owned())
    }

    /// Fails if the query was cancelled or has taken too much of the disk.
    pub fn check_progress(self) -> rusqlite::Result<()> {
        if (self.0.cancelled)() {
            return Err(self.fail(Error::Cancelled));
        }
        self.0.disk.check().map_err(|error| self.fail(error))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
