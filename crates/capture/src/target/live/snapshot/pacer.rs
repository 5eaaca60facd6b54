//! Lets the service go first while its copy is read.
//!
//! A low priority counts only among the tasks of one cgroup, and not against a CPU quota. So the
//! reader also waits, for as long as the JVM's threads are seen to wait for a processor.

use std::sync::RwLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tenure_process::{Jvm, ProcessorTimes};

const READER_NICENESS: i32 = 10;
const MIN_INTERVAL: Duration = Duration::from_millis(20);
/// Reading the times of thousands of threads is slow, so it gets only this share of the time.
const POLLING_SHARE_DIVISOR: u32 = 50;
/// The JVM is held up if it waits for more than these shares of the time that passes and that it runs.
const TOLERATED_SHARES: (f64, f64) = (0.02, 0.05);
/// The processors that the reader keeps while the JVM is held up, so that a dump ends.
const MIN_PROCESSORS: f64 = 0.2;
/// The reading of a small heap is over before it could be felt.
const FREE_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct Pacer {
    /// It is locked for writing while the reader must wait.
    gate: RwLock<()>,
}

impl Pacer {
    /// Returns when the reader may go on.
    pub fn pass(&self) {
        drop(self.gate.read());
    }

    /// Runs `read` at a low priority. Gives its result, and how long the JVM's threads waited meanwhile.
    pub fn run<T: Send>(&self, jvm: &Jvm, read: impl FnOnce() -> T + Send) -> (T, Duration) {
        let (reading, done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            // Only root can raise a priority again, so a thread of its own takes the low one.
            let reader = scope.spawn(move || {
                let _reading = reading;
                let _ = rustix::process::nice(READER_NICENESS);
                read()
            });
            let waited = self.regulate(jvm, &done);
            (reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), waited)
        })
    }

    fn regulate(&self, jvm: &Jvm, done: &mpsc::Receiver<()>) -> Duration {
        let (mut last, mut interval) = (Sample::take(jvm), MIN_INTERVAL);
        let (mut credit, mut waited, mut closed) = (Credit(FREE_SECONDS), Duration::ZERO, None);
        loop {
            let is_done = done.recv_timeout(interval) != Err(RecvTimeoutError::Timeout);
            let now = Sample::take(jvm);
            let (running, waiting) = now.jvm.since(&last.jvm);
            waited += waiting;
            if is_done {
                return waited;
            }
            let passed = (now.at - last.at).as_secs_f64();
            let tolerated =
                TOLERATED_SHARES.0 * passed + TOLERATED_SHARES.1 * running.as_secs_f64();
            let is_held_up = waiting.as_secs_f64() > tolerated;
            let used = now.own.saturating_sub(last.own).as_secs_f64();
            credit.update(passed, if is_held_up { used } else { 0.0 });
            closed =
                if credit.is_spent() { closed.or_else(|| self.gate.write().ok()) } else { None };
            interval = MIN_INTERVAL.max(now.at.elapsed() * POLLING_SHARE_DIVISOR);
            last = now;
        }
    }
}

/// The seconds of processor time that the reader may still take from a JVM that is held up.
struct Credit(f64);

impl Credit {
    fn is_spent(&self) -> bool {
        self.0 < 0.0
    }

    fn update(&mut self, passed: f64, used: f64) {
        // While the reader waits, the time is that of our other threads. Charging it could stop the reader for good.
        let charged = if self.is_spent() { 0.0 } else { used };
        self.0 = FREE_SECONDS.min(self.0 - charged + MIN_PROCESSORS * passed);
    }
}

struct Sample {
    at: Instant,
    /// The processor time of this process.
    own: Duration,
    jvm: ProcessorTimes,
}

impl Sample {
    fn take(jvm: &Jvm) -> Sample {
        let own = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        Sample { at: Instant::now(), own, jvm: jvm.processor_times() }
    }
}

#[test]
fn the_reader_keeps_a_share_beside_busy_threads_of_our_own() {
    let (mut credit, mut turns) = (Credit(0.0), 0);
    for _ in 0..1000 {
        let reader = if credit.is_spent() { 0.0 } else { 0.5 };
        turns += u32::from(reader > 0.0);
        credit.update(0.02, 0.02 * (reader + 0.5));
    }
    assert!((190..=210).contains(&turns), "{turns}");
}
