//! A dump of a process that is stopped from outside, and needs no help from it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tenure_hotspot::Vm;
use tenure_process::{Frozen, Jvm};

use super::memory::JvmMemory;
use super::reading::{self, Circumstances};
use super::{Method, Stacks};
use crate::{Error, Job, Outcome, Output, Result};

/// A collection that takes longer than this is salvaged.
const GC_PATIENCE: Duration = Duration::from_secs(10);
/// The JVM is let go when the output takes nothing for this long.
const STALL_SECONDS: u64 = 10;
/// So that a slow output is not taken for a stalled one.
const LARGEST_WRITE: usize = 1 << 20;

pub fn dump(jvm: &Jvm, job: &Job, out: &mut Output) -> Result<Outcome> {
    let (mut outcome, pause) = out.fill(job.gzip, |out| {
        while_frozen(jvm, |frozen, vm| {
            let circumstances = Circumstances::of(Method::Freeze.name());
            watching(frozen, out, |out| reading::hprof(vm, circumstances, job, out))
        })
    })?;
    outcome.pause = pause;
    Ok(outcome)
}

pub fn stacks(jvm: &Jvm) -> Result<Stacks> {
    let read = |_: &Frozen, vm: &Vm| reading::stacks(vm, Circumstances::of(Method::Freeze.name()));
    while_frozen(jvm, read).map(|(stacks, pause)| Stacks { pause, ..stacks })
}

/// Stops the JVM outside a collection if it can, and tells how long the last stop took.
fn while_frozen<T>(
    jvm: &Jvm,
    read: impl FnOnce(&Frozen, &Vm) -> Result<T>,
) -> Result<(T, Duration)> {
    let deadline = Instant::now() + GC_PATIENCE;
    loop {
        let start = Instant::now();
        let frozen = Frozen::stop(jvm.pid())?;
        let memory = JvmMemory::find(&frozen)?;
        let vm = Vm::open(&memory).map_err(reading::refusal)?;
        let may_retry = start < deadline && !jvm.is_stopped();
        if !(vm.in_gc_pause() && may_retry) {
            let value = read(&frozen, &vm);
            // Reads of a process that was killed meanwhile fail, which would pass for damage.
            let ended = !jvm.is_alive();
            frozen.release();
            return match ended {
                true => Err(tenure_process::Error::Ended(jvm.pid()).into()),
                false => Ok((value?, start.elapsed())),
            };
        }
        frozen.release();
        // Mostly running, so that the collection gets done.
        std::thread::sleep((4 * start.elapsed()).min(Duration::from_millis(200)));
    }
}

/// An output that shows a watchdog whether it is stuck.
struct Watched<'a> {
    out: &'a mut (dyn Write + Send),
    /// Odd during a write.
    steps: &'a AtomicU64,
    stalled: &'a AtomicBool,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.stalled.load(Ordering::SeqCst) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.steps.fetch_add(1, Ordering::Relaxed);
        let written = self.out.write(&bytes[..bytes.len().min(LARGEST_WRITE)]);
        self.steps.fetch_add(1, Ordering::Relaxed);
        written
    }

    /// Left to whoever finishes the output, once the JVM runs again.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps a reader that has stopped reading, such as a pager, from holding the JVM for good.
fn watching<T>(
    frozen: &Frozen,
    out: &mut (dyn Write + Send),
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    let (steps, stalled) = (&AtomicU64::new(0), &AtomicBool::new(false));
    let (working, done) = mpsc::channel::<()>();
    let watchdog = move || {
        let (mut last_step, mut seconds) = (0, 0);
        while done.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            let step = steps.load(Ordering::Relaxed);
            seconds = if step == last_step && step % 2 == 1 { seconds + 1 } else { 0 };
            last_step = step;
            if seconds == STALL_SECONDS {
                stalled.store(true, Ordering::SeqCst);
                frozen.release();
            }
        }
    };
    let value = std::thread::scope(|scope| {
        let _working = working;
        scope.spawn(watchdog);
        write(&mut Watched { out, steps, stalled })
    });
    if stalled.load(Ordering::SeqCst) { Err(Error::Stalled(STALL_SECONDS)) } else { value }
}
