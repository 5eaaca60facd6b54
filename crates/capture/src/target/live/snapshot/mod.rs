//! A dump of a copy of the JVM, which the agent forks at a safepoint while the JVM runs on.

mod guard;
mod pacer;
mod pauses;

use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use tenure_hotspot::Vm;
use tenure_process::{Image, Jvm, Live};

use self::guard::Guard;
pub use self::guard::reserve;
pub use self::pacer::Pacer;
use super::memory::JvmMemory;
use super::reading::{self, Circumstances};
use super::stall::watching;
use super::{Method, Stacks};
use crate::{Error, Fork, ForkTerms, Job, Outcome, Output, Result, SnapshotCost};

/// Beyond the fork itself, for a collection that is under way and for another snapshot.
const SAFEPOINT_TIMEOUT: Duration = Duration::from_secs(10);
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
        Ok((outcome, pause, cost)) => Ok(Outcome { pause, cost: Some(cost), ..outcome }),
        Err(Error::NoSnapshot(reason)) if !out.start_over() => Err(Error::SnapshotCut(reason)),
        Err(error) => Err(error),
    }
}

pub fn stacks(jvm: &Jvm, estimate: Duration, job: &Job) -> Result<Stacks> {
    let circumstances = Circumstances::of(Method::Snapshot.name());
    with_copy(jvm, estimate, job, |_, vm| reading::stacks(vm, circumstances))
        .map(|(stacks, pause, _)| Stacks { pause, ..stacks })
}

/// Gives the result of `read`, how long the JVM stood still for it, and what else it cost.
fn with_copy<T: Send>(
    jvm: &Jvm,
    estimate: Duration,
    job: &Job,
    read: impl FnOnce(&dyn Fork, &Vm) -> Result<T> + Send,
) -> Result<(T, Duration, SnapshotCost)> {
    let agent = job.agent.ok_or_else(|| Error::NoSnapshot("no agent was given".to_owned()))?;
    if jvm.is_stopped() || !agent.is_loaded() {
        jvm.greet(&|| true)?;
    }
    let huge_pages = jvm.huge_pages();
    let guard = Guard::admit(jvm)?;
    let terms = ForkTerms {
        timeout: SAFEPOINT_TIMEOUT + 4 * estimate,
        is_killed_first: guard.wants_copy_killed_first(),
        obstacle: &|| guard.obstacle(),
    };
    let fork = &*agent.fork(&terms).map_err(Error::NoSnapshot)?;
    let (start, pacer) = (Instant::now(), Pacer::default());
    let (((value, processor_wait), later_pauses), given_up) = guard.watch(fork, || {
        pauses::during(jvm, || pacer.run(jvm, || read_whole(jvm, fork, &pacer, read)))
    });
    let reading = start.elapsed();
    // The memory of a process that has ended reads as an empty file.
    let is_gone = fork.memory().read_at(&mut [0], 0).is_ok_and(|count| count == 0);
    let ended = fork.end();
    let mut huge_page_bytes_lost = huge_pages.lost_by(&jvm.huge_pages());
    if huge_page_bytes_lost > 0 && super::attach::has_room_for_request(jvm) {
        agent.collapse(&jvm.full_huge_page_ranges(&huge_pages));
        huge_page_bytes_lost = huge_pages.lost_by(&jvm.huge_pages());
    }
    let (later_pauses, longest_later_pause) = later_pauses.map(|it| (it.total, it.longest)).unzip();
    let cost = SnapshotCost {
        reading,
        processor_wait,
        later_pauses,
        longest_later_pause,
        huge_page_bytes_lost,
    };
    match value {
        Ok(value) => Ok((value, fork.pause(), cost)),
        Err(Error::Unreadable(unreadable)) => Err(match given_up.or(ended) {
            Some(reason) => Error::NoSnapshot(reason),
            None if is_gone && is_ending(jvm) => tenure_process::Error::Ended(jvm.pid()).into(),
            // A killed process loses its memory before its parent learns of that, so the agent may
            // have had nothing to tell. The copy blocks every other signal.
            None if is_gone => {
                Error::NoSnapshot("the JVM's copy was killed by signal 9".to_owned())
            }
            // The JVM's own dumper may manage what we cannot read.
            None => Error::NoSnapshot(unreadable),
        }),
        Err(error) => Err(error),
    }
}

/// The copy dies with the JVM, which may take a moment longer.
fn is_ending(jvm: &Jvm) -> bool {
    (0..100).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        !jvm.is_alive()
    })
}

fn read_whole<T>(
    jvm: &Jvm,
    fork: &dyn Fork,
    pacer: &Pacer,
    read: impl FnOnce(&dyn Fork, &Vm) -> Result<T>,
) -> Result<T> {
    let copy = Live::of_copy(jvm.pid(), fork.memory(), fork.maps())?;
    let pace = || pacer.pass();
    let memory = JvmMemory::of_copy(&copy, fork, &pace)?;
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
