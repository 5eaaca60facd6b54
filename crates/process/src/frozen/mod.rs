//! A process stopped from outside.
//!
//! A thread of our own is the tracer. However that thread ends, by SIGKILL too, the kernel lets the
//! process run again.

mod one_thread;
mod overlap;
mod ptrace;
mod tracer;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub(crate) use self::one_thread::{Delivery, seccomp_filters, signal_if_handled_by};
pub(crate) use self::overlap::await_release;
pub use self::overlap::is_frozen_by_tenure;
use self::tracer::Tracer;
use crate::error::Doing;
use crate::procfs::Status;
use crate::{Error, Image, Live, Mapping, Pid, Result, Thread, Unreadable};

const MAX_REFUSALS: u32 = 10;
const RETRY_DELAY: Duration = Duration::from_millis(30);

/// The process runs again when this is dropped.
pub struct Frozen {
    memory: Live,
    threads: Vec<Thread>,
    since: Instant,
    hold: Mutex<Option<Hold>>,
    released: AtomicBool,
}

/// Keeps the tracer thread waiting.
struct Hold {
    release: mpsc::Sender<()>,
    tracer: Option<JoinHandle<()>>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let _ = self.release.send(());
        let _ = self.tracer.take().map(JoinHandle::join);
    }
}

impl Frozen {
    /// Waits for its turn if another tenure command has frozen the process.
    pub fn stop(pid: Pid) -> Result<Frozen> {
        let mut refusals = 0;
        loop {
            await_release(pid);
            match Frozen::try_stop(pid) {
                Err(Error::PtraceDenied { .. }) if is_frozen_by_tenure(pid) => {}
                // The other command may have let go of the first thread, but not yet of the last.
                Err(Error::PtraceDenied { .. }) if refusals < MAX_REFUSALS => {
                    refusals += 1;
                    std::thread::sleep(RETRY_DELAY);
                }
                outcome => return outcome,
            }
        }
    }

    fn try_stop(pid: Pid) -> Result<Frozen> {
        Status::of(pid)?;
        let since = Instant::now();
        let (report, outcome) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let tracer = tracer_thread().spawn(move || {
            let mut tracer = Tracer::default();
            let _ = report.send(tracer.stop_all(pid).map(|()| tracer.threads()));
            let _ = released.recv();
        });
        let tracer = tracer.doing(|| "start a thread".to_owned())?;
        let hold = Hold { release, tracer: Some(tracer) };
        let threads = outcome.recv().map_err(|_| Error::Ended(pid))??;
        let memory = Live::open(pid)?;
        Ok(Frozen { memory, threads, since, hold: Mutex::new(Some(hold)), released: false.into() })
    }

    /// When the first thread was asked to stop.
    pub fn since(&self) -> Instant {
        self.since
    }

    pub(crate) fn is_released(&self) -> bool {
        self.released.load(Ordering::SeqCst)
    }

    /// Lets the process run now. Every read from here on fails.
    pub fn release(&self) {
        self.released.store(true, Ordering::SeqCst);
        self.hold.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

fn tracer_thread() -> std::thread::Builder {
    std::thread::Builder::new().name(overlap::TRACER_NAME.to_owned())
}

impl Image for Frozen {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Unreadable> {
        self.memory.read(address, into)?;
        if self.released.load(Ordering::SeqCst) { Err(Unreadable { address }) } else { Ok(()) }
    }

    fn mappings(&self) -> &[Mapping] {
        self.memory.mappings()
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn locate(&self, mapping: &Mapping) -> Option<PathBuf> {
        self.memory.locate(mapping)
    }
}
