//! Stops every thread of a process, and lets them go.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use libc::c_int;

use super::ptrace::{self, State};
use crate::procfs::Status;
use crate::{Error, Pid, Result, Thread};

/// A thread that takes longer to stop is asleep in the kernel, and stops before it runs again.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_micros(100);

/// Detaches when dropped.
#[derive(Default)]
pub struct Tracer {
    /// Each with the signal that it was about to take.
    stopped: Vec<(Pid, c_int)>,
}

impl Tracer {
    pub fn stop_all(&mut self, pid: Pid) -> Result<()> {
        let deadline = Instant::now() + STOP_TIMEOUT;
        let mut seen = BTreeSet::new();
        // A thread can start another until it stops.
        loop {
            let fresh: Vec<_> = pid.threads().into_iter().filter(|&id| seen.insert(id)).collect();
            if fresh.is_empty() {
                return if self.stopped.is_empty() { Err(Error::Ended(pid)) } else { Ok(()) };
            }
            let mut seized = Vec::new();
            let outcome = fresh.into_iter().try_for_each(|thread| {
                seized.extend(seize(pid, thread)?);
                Ok(())
            });
            self.await_stops(seized, deadline);
            outcome?;
        }
    }

    fn await_stops(&mut self, mut running: Vec<Pid>, deadline: Instant) {
        loop {
            running.retain(|&thread| match ptrace::state(thread) {
                State::Running => true,
                State::Stopped { signal } => {
                    self.stopped.push((thread, signal));
                    false
                }
                State::Gone => false,
            });
            if running.is_empty() || Instant::now() > deadline {
                return;
            }
            std::thread::sleep(POLL);
        }
    }

    pub fn threads(&self) -> Vec<Thread> {
        let describe = |&(thread, _): &(Pid, c_int)| {
            let tid = Status::of(thread).ok()?.inner_id().unwrap_or(thread.0);
            Some(Thread { tid, registers: ptrace::registers(thread).ok()? })
        };
        self.stopped.iter().filter_map(describe).collect()
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.stopped.iter().for_each(|&(thread, signal)| ptrace::detach(thread, signal));
    }
}

/// `None` for a thread that has ended meanwhile.
fn seize(pid: Pid, thread: Pid) -> Result<Option<Pid>> {
    if ptrace::seize(thread).is_ok() {
        return Ok(Some(thread));
    }
    match Status::of(thread) {
        Ok(status) if !status.has_ended() => Err(Error::PtraceDenied { pid, cure: cure(&status) }),
        _ => Ok(None),
    }
}

fn cure(status: &Status) -> String {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let user = rustix::process::geteuid();
    let owner = status.numbers("Uid").nth(1).unwrap_or_default();
    match (status.tracer(), yama.trim()) {
        (Some(tracer), _) => format!("process {tracer} already traces it; end that first"),
        (_, "3") => "kernel.yama.ptrace_scope is 3, which forbids it; use --method jvm".to_owned(),
        (_, scope @ ("1" | "2")) if !user.is_root() => {
            format!("kernel.yama.ptrace_scope is {scope}; run as root, or use --method jvm")
        }
        _ if !user.is_root() && user.as_raw() != owner => {
            format!("it belongs to user {owner}; run as that user or as root")
        }
        _ => "in a container, add the SYS_PTRACE capability; or use --method jvm".to_owned(),
    }
}
