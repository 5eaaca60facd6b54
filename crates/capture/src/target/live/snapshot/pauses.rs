//! The JVM's own pauses while its copy exists. Copy-on-write faults can make them far longer than the fork.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use tenure_process::{Jvm, mappings};

use crate::Counters;

/// Pauses that end within one interval count as one.
const INTERVAL: Duration = Duration::from_millis(20);
/// The safepoint of the fork itself is counted only when it ends, which is a moment after it.
const END_OF_FORK: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Pauses {
    pub total: Duration,
    pub longest: Duration,
}

/// Gives the result of `work`, and the safepoints that ended meanwhile, if the JVM has counters.
pub fn during<T>(jvm: &Jvm, work: impl FnOnce() -> T) -> (T, Option<Pauses>) {
    let mappings = mappings(jvm.pid()).unwrap_or_default();
    let time_at_safepoints = || {
        let counters = Counters::of(jvm, &mappings);
        let ticks = counters.number("sun.rt.safepointTime")?;
        Duration::try_from_secs_f64(ticks as f64 / counters.number("sun.os.hrt.frequency")? as f64)
            .ok()
    };
    std::thread::sleep(END_OF_FORK);
    let (working, done) = mpsc::channel::<()>();
    let (first, read) = (time_at_safepoints(), &time_at_safepoints);
    let follow = move || {
        let (mut last, mut pauses) = (first?, Pauses::default());
        loop {
            let is_done = done.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
            let now = read()?;
            let pause = now.saturating_sub(std::mem::replace(&mut last, now));
            pauses = Pauses { total: pauses.total + pause, longest: pauses.longest.max(pause) };
            if is_done {
                return Some(pauses);
            }
        }
    };
    std::thread::scope(|scope| {
        let follower = scope.spawn(follow);
        let value = work();
        drop(working);
        (value, follower.join().ok().flatten())
    })
}
