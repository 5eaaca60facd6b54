//! The library that runs inside the JVM.
//!
//! Four rules keep the JVM safe:
//! - Every way in goes through [`guarded`], so no panic leaves.
//! - No lock is held across a JNI or JVMTI call. Such a call can wait for a safepoint, and the
//!   safepoint for a thread that wants the lock.
//! - Nothing is allocated or freed under the dynamic loader's lock: see `loaded`.
//! - Whatever grows has a bound, past which samples are dropped and counted.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod active;
mod alloc;
mod canaries;
mod context;
mod control;
mod definitions;
mod entry;
mod forks;
mod heap_room;
mod humongous;
mod join;
mod journal;
mod jvm;
mod ledger;
mod loaded;
mod malloc;
mod options;
mod pauses;
mod processor;
mod recorder;
mod session;
mod sharded;
mod snapshot;
mod stack;
mod survivors;
mod task;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The message says what went wrong and what to do; it goes to the user as it is.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The recording ends at its next tick once this is set.
static PANICKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is at our own work, whose allocations and references are not recorded.
fn is_inside() -> bool {
    INSIDE.get()
}

/// Runs `work`; a panic ends the recording instead of the JVM.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let was_inside = INSIDE.replace(true);
    let result = catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| abandon()).ok();
    INSIDE.set(was_inside);
    result
}

/// The address that was saved in `slot` before a hook took that function's place.
///
/// The hook's caller read its address without any ordering, so on AArch64 this read may have been
/// made before that one.
#[inline(always)]
fn real_function(slot: &AtomicUsize) -> usize {
    match slot.load(Ordering::Relaxed) {
        0 => {
            fence(Ordering::Acquire);
            slot.load(Ordering::Relaxed)
        }
        address => address,
    }
}

fn abandon() {
    PANICKED.store(true, Ordering::SeqCst);
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
