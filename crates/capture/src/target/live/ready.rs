//! Waits for a JVM that will be ready for us by itself.

use std::time::{Duration, Instant};

use tenure_process::{Jvm, Pid, is_frozen_by_tenure};

use super::attach::has_started;

/// Touching every page of a large heap can take this long.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// A shorter wait is not worth a message.
const QUIET_TIME: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    Starting,
    /// By another tenure command.
    Frozen,
}

/// Returns when the process is ready, or never will be. `report` is told once of a long wait.
pub fn await_ready(pid: u32, report: impl FnOnce(Delay)) {
    let (pid, start, mut report) = (Pid(pid), Instant::now(), Some(report));
    loop {
        let delay = if is_frozen_by_tenure(pid) {
            Delay::Frozen
        } else if start.elapsed() < START_TIMEOUT && is_starting(pid) {
            Delay::Starting
        } else {
            return;
        };
        if let Some(report) = report.take_if(|_| start.elapsed() > QUIET_TIME) {
            report(delay);
        }
        std::thread::sleep(POLL);
    }
}

fn is_starting(pid: Pid) -> bool {
    Jvm::is_coming(pid) || Jvm::find(pid).is_ok_and(|jvm| !has_started(&jvm) && !jvm.is_stopped())
}
