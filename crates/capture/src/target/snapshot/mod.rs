//! A dump of a copy of the JVM, which the agent forks at a safepoint while the JVM runs on.

mod guard;

use std::os::unix::fs::FileExt;
use std::time::Duration;

use tenure_hotspot::Vm;
use tenure_process::{Image, Jvm, Live};

use self::guard::Guard;
pub use self::guard::reserve;
use super::memory::JvmMemory;
use super::reading::{self, Circumstances};
use super::stall::watching;
use super::{Method, Stacks};
use crate::{Error, Fork, Job, Outcome, Output, Result};

/// Beyond the fork itself, for a collection that is under way and for another snapshot.
const SAFEPOINT_PATIENCE: Duration = Duration::from_secs(10);
/// The copy is given up when the output takes nothing for this long.
const STALL_SECONDS: u64 = 60;
const SHARED_HEAP: &str = "its heap is shared memory, so a copy of it would not stand still";

/// Fails where a snapshot is known to be unsafe. Nothing is sent to the process.
pub fn check(jvm: &Jvm) -> Result<()> {
    // Without the right to read the JVM, only its copy can tell.
    let shared_heap = || {
        let live = Live::open(jvm.pid()).ok()?;
        let memory = JvmMemory::find(&live).ok()?;
        shares_heap(&live, &Vm::open(&memory).ok()?).then_some(SHARED_HEAP)
    };
    match jvm.obstacle_to_fork()?.or_else(shared_heap) {
        Some(obstacle) => Err(Error::NoSnapshot(obstacle.to_owned())),
        None => Guard::admit(jvm).map(drop),
    }
}

pub fn dump(jvm: &Jvm, estimate: Duration, job: &Job, out: &mut Output) -> Result<Outcome> {
    let written = out.fill(job.gzip, |out| {
        with_copy(jvm, estimate, job, |fork, vm| {
            let circumstances = Circumstances::of(Method::Snapshot.name());
            let stalled = format!("the output took nothing for {STALL_SECONDS} seconds");
            watching(STALL_SECONDS, &|| drop(fork.end()), out, |out| {
                reading::hprof(vm, circumstances, job, out)
            })
            .unwrap_or(Err(Error::SnapshotCut(stalled)))
        })
    });
    match written {
        Ok((outcome, pause)) => Ok(Outcome { pause, ..outcome }),
        Err(Error::NoSnapshot(reason)) if !out.start_over() => Err(Error::SnapshotCut(reason)),
        Err(error) => Err(error),
    }
}

pub fn stacks(jvm: &Jvm, estimate: Duration, job: &Job) -> Result<Stacks> {
    let circumstances = Circumstances::of(Method::Snapshot.name());
    with_copy(jvm, estimate, job, |_, vm| reading::stacks(vm, circumstances))
        .map(|(stacks, pause)| Stacks { pause, ..stacks })
}

/// Gives the result of `read`, and how long the JVM stood still for it.
fn with_copy<T>(
    jvm: &Jvm,
    estimate: Duration,
    job: &Job,
    read: impl FnOnce(&dyn Fork, &Vm) -> Result<T>,
) -> Result<(T, Duration)> {
    let agent = job.agent.ok_or_else(|| Error::NoSnapshot("no agent was given".to_owned()))?;
    if jvm.is_stopped() || !agent.is_loaded() {
        jvm.greet(&|| true)?;
    }
    let guard = Guard::admit(jvm)?;
    let fork = &*agent.fork(SAFEPOINT_PATIENCE + 4 * estimate).map_err(Error::NoSnapshot)?;
    let (value, given_up) = guard.watch(fork, || read_whole(jvm, fork, read));
    // The memory of a process that has ended reads as an empty file.
    let is_gone = fork.memory().read_at(&mut [0], 0).is_ok_and(|count| count == 0);
    let ended = fork.end();
    match value {
        Ok(value) => Ok((value, fork.pause())),
        Err(Error::Unreadable(unreadable)) => Err(match given_up.or(ended) {
            Some(reason) => Error::NoSnapshot(reason),
            None if is_gone => tenure_process::Error::Ended(jvm.pid()).into(),
            // The JVM's own dumper may manage what we cannot read.
            None => Error::NoSnapshot(unreadable),
        }),
        Err(error) => Err(error),
    }
}

fn read_whole<T>(
    jvm: &Jvm,
    fork: &dyn Fork,
    read: impl FnOnce(&dyn Fork, &Vm) -> Result<T>,
) -> Result<T> {
    let copy = Live::of_copy(jvm.pid(), fork.memory(), fork.maps())?;
    let memory = JvmMemory::of_copy(&copy, fork)?;
    let vm = Vm::open(&memory).map_err(reading::refusal)?;
    if shares_heap(&copy, &vm) {
        return Err(Error::Unreadable(SHARED_HEAP.to_owned()));
    }
    vm.discard_unused();
    // A mapping keeps its file's disk space and locks after the JVM has let go of it.
    let files = copy.mappings().iter().filter(|mapping| mapping.shared);
    files.for_each(|mapping| fork.discard(mapping.start..mapping.end));
    read(fork, &vm)
}

/// As under `-XX:AllocateHeapAt`.
fn shares_heap(process: &Live, vm: &Vm) -> bool {
    let heap = vm.extent();
    let mut shared = process.mappings().iter().filter(|mapping| mapping.shared);
    shared.any(|mapping| mapping.start < heap.end.0 && heap.start.0 < mapping.end)
}
