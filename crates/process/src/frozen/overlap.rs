//! Tells a freeze by another tenure command, which will end, from a stop that will not.

use std::time::{Duration, Instant};

use crate::Pid;
use crate::procfs::Status;

/// The name of every thread of ours that traces.
pub(super) const TRACER_NAME: &str = "tenure-tracer";
/// The longest wait in the middle of a command. Before it begins, a command waits without a limit.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(30);
/// A tracer in another pid namespace has no name that we can see, and may be ours too.
const UNKNOWN_TRACER_TIMEOUT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);

/// Whether a running tenure command traces this thread or process.
pub fn is_frozen_by_tenure(thread: Pid) -> bool {
    let tracer = Status::of(thread).ok().and_then(|status| status.tracer());
    tracer.is_some_and(|tracer| {
        tracer.is_named(TRACER_NAME) && Status::of(tracer).is_ok_and(|it| !it.is_stopped())
    })
}

fn has_unknown_tracer(thread: Pid) -> bool {
    Status::of(thread)
        .is_ok_and(|status| status.is_stopped_by_tracer() && status.tracer().is_none())
}

/// Waits until a freeze of this thread or process is over, and returns how long that took.
pub(crate) fn await_release(thread: Pid) -> Duration {
    let start = Instant::now();
    let mut last_seen = start;
    while start.elapsed() < RELEASE_TIMEOUT {
        if is_frozen_by_tenure(thread) {
            last_seen = Instant::now();
        } else if last_seen.elapsed() > UNKNOWN_TRACER_TIMEOUT || !has_unknown_tracer(thread) {
            break;
        }
        std::thread::sleep(POLL);
    }
    start.elapsed()
}
