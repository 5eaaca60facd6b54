//! The library that runs inside the JVM.
//!
//! Three rules keep the JVM safe:
//! - Every way in goes through [`guarded`], so no panic leaves.
//! - No lock is held across a JNI or JVMTI call. Such a call can wait for a safepoint, and the
//!   safepoint for a thread that wants the lock.
//! - Whatever grows has a bound, past which samples are dropped and counted.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod alloc;
mod control;
mod entry;
mod join;
mod journal;
mod jvm;
mod options;
mod pauses;
mod session;
mod snapshot;
mod stack;
mod survivors;
mod x86_64;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The message says what went wrong and what to do; it goes to the user as it is.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs `work`; a panic ends the recording instead of the JVM.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| session::abandon()).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
