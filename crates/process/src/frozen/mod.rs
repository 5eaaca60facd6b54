//! A process stopped from outside.
//!
//! A thread of our own is the tracer. However that thread ends, by SIGKILL too, the kernel lets the
//! process run again.

mod ptrace;
mod tracer;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use self::tracer::Tracer;
use crate::procfs::Status;
use crate::{Error, Image, Live, Mapping, Pid, Result, Thread, Unreadable};

/// The process runs again when this is dropped.
pub struct Frozen {
    memory: Live,
    threads: Vec<Thread>,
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
    pub fn stop(pid: Pid) -> Result<Frozen> {
        Status::of(pid)?;
        let (report, outcome) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let tracer = std::thread::spawn(move || {
            let mut tracer = Tracer::default();
            let _ = report.send(tracer.stop_all(pid).map(|()| tracer.threads()));
            let _ = released.recv();
        });
        let hold = Hold { release, tracer: Some(tracer) };
        let threads = outcome.recv().map_err(|_| Error::Ended(pid))??;
        let memory = Live::open(pid)?;
        Ok(Frozen { memory, threads, hold: Mutex::new(Some(hold)), released: false.into() })
    }

    /// Lets the process run now. Every read from here on fails.
    pub fn release(&self) {
        self.released.store(true, Ordering::SeqCst);
        self.hold.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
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
