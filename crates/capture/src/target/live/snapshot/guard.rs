//! Keeps the JVM's copy from taking memory that the JVM needs.
//!
//! The copy costs nothing at first, and then a page for each that the JVM writes to and that
//! is still to be read.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use tenure_process::{Headroom, Jvm, Pid, Room, Scope};

use crate::{Error, Fork, Result};

/// What is always left to the JVM, at least. It grows with the JVM, as does the time that a killed
/// copy takes to hand its pages back.
const MIN_RESERVE: u64 = 64 << 20;
const RESERVE_SHARE: u64 = 16;
/// A snapshot starts only if the JVM may rewrite this share of its memory.
const REWRITTEN_SHARE: u64 = 4;
/// The reader needs this much, and this share of the JVM's memory for its marks and queues.
const READER_BYTES: u64 = 32 << 20;
const READER_SHARE: u64 = 32;
/// Bytes a second that many collector threads might have the kernel copy.
const FASTEST_GROWTH: f64 = 16e9;
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(2);
const MAX_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// Should we be stopped, the agent ends the copy by itself: soon, unless all of it would fit.
const SHORT_LEASE: Duration = Duration::from_millis(300);
const LONG_LEASE: Duration = Duration::from_secs(20);

/// The memory that is left to a JVM which has so much of its own.
pub fn reserve(private_bytes: u64) -> u64 {
    MIN_RESERVE.max(private_bytes / RESERVE_SHARE)
}

pub struct Guard {
    headroom: Headroom,
    /// The most that the copy can come to cost.
    whole: u64,
    reserve: u64,
    /// The room without which no copy is made.
    needed: u64,
}

impl Guard {
    pub fn admit(jvm: &Jvm) -> Result<Guard> {
        let unknown = "its cgroup is not mounted here, so its memory limit is unknown";
        let headroom = Headroom::of(jvm.pid()).ok_or(Error::NoSnapshot(unknown.to_owned()))?;
        let whole = jvm.private_bytes()?;
        let reserve = reserve(whole);
        // The guard can lose a race against the JVM's writes. That is harmless only where the
        // kernel would then kill the copy alone.
        let for_copy = if headroom.kills_together() { whole } else { whole / REWRITTEN_SHARE };
        let is_shared =
            Headroom::of(Pid::own()).is_some_and(|own| own.shares_limit_with(&headroom));
        let for_reader = if is_shared { READER_BYTES + whole / READER_SHARE } else { 0 };
        let needed = reserve + for_copy + jvm.page_table_bytes()? + for_reader;
        let guard = Guard { headroom, whole, reserve, needed };
        guard.obstacle().map_or(Ok(guard), |reason| Err(Error::NoSnapshot(reason)))
    }

    /// Why there is no room for a copy at this moment.
    pub fn obstacle(&self) -> Option<String> {
        let room = self.headroom.now();
        let (left, needed) = (room.bytes >> 20, self.needed.div_ceil(1 << 20));
        (room.bytes < self.needed).then(|| {
            format!("{} has {left} MiB of memory left, and a copy needs {needed} MiB", place(room))
        })
    }

    /// Whether the kernel should take the copy first. Where it kills a group whole, that would
    /// draw a kill from elsewhere on the host to the JVM.
    pub fn wants_copy_killed_first(&self) -> bool {
        !self.headroom.kills_together()
    }

    /// Gives the result of `work`, and why the copy was given up meanwhile.
    pub fn watch<T>(&self, fork: &dyn Fork, work: impl FnOnce() -> T) -> (T, Option<String>) {
        std::thread::scope(|scope| {
            let (working, done) = mpsc::channel();
            let watcher = scope.spawn(move || self.keep(fork, &done));
            let value = work();
            drop(working);
            (value, watcher.join().ok().flatten())
        })
    }

    fn keep(&self, fork: &dyn Fork, done: &Receiver<()>) -> Option<String> {
        loop {
            let room = self.headroom.now();
            let Some(spare) = room.bytes.checked_sub(self.reserve) else {
                fork.end();
                let (within, left) = (place(room), room.bytes >> 20);
                return Some(format!("{within} came down to {left} MiB, so the copy was given up"));
            };
            fork.keep_for(if spare > self.whole { LONG_LEASE } else { SHORT_LEASE });
            let safe = Duration::from_secs_f64(spare as f64 / FASTEST_GROWTH);
            let look = safe.clamp(MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL);
            if done.recv_timeout(look) != Err(RecvTimeoutError::Timeout) {
                return None;
            }
        }
    }
}

fn place(room: Room) -> &'static str {
    match room.scope {
        Scope::Host => "the host",
        Scope::Cgroup => "the JVM's cgroup",
    }
}
