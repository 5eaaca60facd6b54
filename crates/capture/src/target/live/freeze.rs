//! A dump of a process that is stopped from outside, and needs no help from it.

use std::time::{Duration, Instant};

use tenure_hotspot::Vm;
use tenure_process::{Frozen, Jvm, Live};

use super::memory::JvmMemory;
use super::reading::{self, Circumstances};
use super::stall::{watching, within};
use super::{Method, Stacks};
use crate::{Error, Job, Outcome, Output, Result};

/// A collection that takes longer than this is salvaged.
const GC_TIMEOUT: Duration = Duration::from_secs(10);
const GC_POLL: Duration = Duration::from_micros(200);
/// The JVM is let go when the output takes nothing for this long.
const STALL_SECONDS: u64 = 10;

pub fn dump(jvm: &Jvm, job: &Job, out: &mut Output) -> Result<Outcome> {
    let (mut outcome, pause) = out.fill(job.gzip, |out| {
        while_frozen(jvm, Duration::MAX, |frozen, vm| {
            let circumstances = Circumstances::of(Method::Freeze.name());
            watching(STALL_SECONDS, &|| frozen.release(), out, |out| {
                reading::hprof(vm, circumstances, job, out)
            })
            .unwrap_or(Err(Error::Stalled(STALL_SECONDS)))
        })
    })?;
    outcome.pause = pause;
    Ok(outcome)
}

pub fn stacks(jvm: &Jvm, max_pause: Duration) -> Result<Stacks> {
    let read = |_: &Frozen, vm: &Vm| reading::stacks(vm, Circumstances::of(Method::Freeze.name()));
    while_frozen(jvm, max_pause, read).map(|(stacks, pause)| Stacks { pause, ..stacks })
}

/// Gives the result of `read`, and how long the JVM stood still for it.
fn while_frozen<T>(
    jvm: &Jvm,
    max_pause: Duration,
    read: impl FnOnce(&Frozen, &Vm) -> Result<T>,
) -> Result<(T, Duration)> {
    let frozen = stop_between_collections(jvm)?;
    let work = || {
        let memory = JvmMemory::find(&frozen)?;
        read(&frozen, &Vm::open(&memory).map_err(reading::refusal)?)
    };
    let value = within(max_pause, &|| frozen.release(), work).ok_or(Error::SlowRead(max_pause))?;
    // Reads of a process that was killed meanwhile fail, which would pass for damage.
    if !jvm.is_alive() {
        return Err(tenure_process::Error::Ended(jvm.pid()).into());
    }
    frozen.release();
    Ok((value?, frozen.since().elapsed()))
}

/// A collection is watched from outside while it runs, so waiting for its end does not slow it.
pub fn stop_between_collections(jvm: &Jvm) -> Result<Frozen> {
    // Whatever fails here fails again once the JVM is frozen, and is reported then.
    let live = Live::open(jvm.pid()).ok().filter(|_| !jvm.is_stopped());
    let memory = live.as_ref().and_then(|live| JvmMemory::find(live).ok());
    let vm = memory.as_ref().and_then(|memory| Vm::open(memory).ok());
    let deadline = Instant::now() + GC_TIMEOUT;
    let must_wait = || vm.as_ref().is_some_and(Vm::in_gc_pause) && Instant::now() < deadline;
    loop {
        while must_wait() {
            std::thread::sleep(GC_POLL);
        }
        let frozen = Frozen::stop(jvm.pid())?;
        if !must_wait() {
            return Ok(frozen);
        }
    }
}
