//! Keeps our use of the dynamic loader's lock apart from the application's `fork`.
//!
//! glibc does not release that lock in the child, whose next `dlopen` would wait for ever. Each side
//! waits only briefly for the other, so the two cannot deadlock.
#![allow(unsafe_code, reason = "registers handlers with the C library")]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// Long enough for a thread that has lost its processor.
const FORK_TIMEOUT: Duration = Duration::from_millis(100);

static FORKING: AtomicUsize = AtomicUsize::new(0);
/// The thread that began the last fork. Other libraries' handlers may allocate on it.
static FORKER: AtomicUsize = AtomicUsize::new(0);
static VISITING: AtomicUsize = AtomicUsize::new(0);
static IN_CHILD: AtomicBool = AtomicBool::new(false);

pub fn watch() {
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        FORKER.store(this_thread(), SeqCst);
        wait_until(|| VISITING.load(SeqCst) == 0);
    }
    extern "C" fn in_parent() {
        FORKER.store(0, SeqCst);
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        IN_CHILD.store(true, SeqCst);
        FORKING.store(0, SeqCst);
        VISITING.store(0, SeqCst);
    }
    // SAFETY: the handlers touch only atomics, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// A child has none of our threads, and may have their locks.
#[inline]
pub fn is_child() -> bool {
    IN_CHILD.load(SeqCst)
}

/// Runs `visit` while no thread forks.
pub fn between<T>(visit: impl FnOnce() -> T) -> T {
    let enter = || {
        VISITING.fetch_add(1, SeqCst);
        FORKING.load(SeqCst) == 0 || FORKER.load(SeqCst) == this_thread() || {
            VISITING.fetch_sub(1, SeqCst);
            false
        }
    };
    if !enter() && !wait_until(enter) {
        VISITING.fetch_add(1, SeqCst);
    }
    let result = visit();
    VISITING.fetch_sub(1, SeqCst);
    result
}

fn this_thread() -> usize {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// False if it did not happen in time.
fn wait_until(happened: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !happened() {
        if start.elapsed() > FORK_TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}
