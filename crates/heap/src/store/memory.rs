//! Keeps the resident set within a budget by moving arrays to disk.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bytemuck::Pod;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use super::mapping::{Buffer, Mapping};
use crate::{Options, lock};

const WATCH_INTERVAL: Duration = Duration::from_millis(2);

pub(crate) struct Memory {
    budget: u64,
    folder: PathBuf,
    /// The work does not fit the budget.
    tight: bool,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Default)]
struct Ledger {
    in_memory: Vec<(Weak<Mapping>, u64)>,
    in_files: Vec<Weak<Mapping>>,
}

impl Ledger {
    fn release_files(&self) {
        self.in_files.iter().filter_map(Weak::upgrade).for_each(|mapping| mapping.release());
    }
}

impl Memory {
    pub fn new(options: &Options) -> Memory {
        let budget = options.max_memory.unwrap_or_else(|| available() / 10 * 6);
        Memory { budget, folder: options.folder.clone(), tight: false, ledger: Arc::default() }
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_tight(&self) -> bool {
        self.tight
    }

    pub fn fits(&self, bytes: u64) -> bool {
        bytes <= self.budget
    }

    /// Says how much the work would take in memory. Past the budget, mapped pages are released as needed.
    pub fn expect(&mut self, bytes: u64) {
        if !self.fits(bytes) && !std::mem::replace(&mut self.tight, true) {
            let (ledger, budget) = (Arc::downgrade(&self.ledger), self.budget);
            std::thread::spawn(move || watch(&ledger, budget));
        }
    }

    /// For an array that is used whole and at random: it gets memory first.
    pub fn array<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        Ok(self.in_memory_if_it_fits(len)?.prepared())
    }

    fn in_memory_if_it_fits<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        let bytes = (len * size_of::<T>()) as u64;
        let mut ledger = lock(&self.ledger);
        ledger.in_memory.retain(|(mapping, _)| mapping.strong_count() > 0);
        let taken: u64 = ledger.in_memory.iter().map(|(_, bytes)| bytes).sum();
        if self.tight && taken + bytes > self.budget / 4 * 3 {
            drop(ledger);
            return self.on_disk(len);
        }
        if self.tight {
            ledger.release_files();
        }
        let mapping = Arc::new(Mapping::anonymous(bytes as usize)?);
        ledger.in_memory.push((Arc::downgrade(&mapping), bytes));
        Ok(Buffer::new(mapping, len))
    }

    /// For an array that is used in order, and perhaps only in part: it goes to disk first.
    pub fn stream<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        if self.tight { self.on_disk(len) } else { self.in_memory_if_it_fits(len) }
    }

    /// Makes room by moving an array to disk, if room is short.
    pub fn set_aside<T: Pod>(&self, array: Buffer<T>) -> io::Result<Buffer<T>> {
        if !self.tight || array.is_in_file() {
            return Ok(array);
        }
        let mut file = tempfile::tempfile_in(&self.folder)?;
        file.write_all(bytemuck::cast_slice(&array))?;
        Ok(Buffer::new(self.watched(Mapping::scratch(&file)?), array.len()))
    }

    pub(super) fn section(&self, file: &File, range: Range<u64>) -> io::Result<Arc<Mapping>> {
        Ok(self.watched(Mapping::section(file, range)?))
    }

    fn on_disk<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        let file = tempfile::tempfile_in(&self.folder)?;
        // Reserved now, because a full disk under a mapping is a SIGBUS.
        fs4::FileExt::allocate(&file, (len * size_of::<T>()).max(1) as u64)?;
        Ok(Buffer::new(self.watched(Mapping::scratch(&file)?), len))
    }

    fn watched(&self, mapping: Mapping) -> Arc<Mapping> {
        let mapping = Arc::new(mapping);
        lock(&self.ledger).in_files.push(Arc::downgrade(&mapping));
        mapping
    }
}

/// The host's available memory, or what is left under a container's limit.
fn available() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let in_container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(in_container.unwrap_or(u64::MAX))
}

/// Releases mapped pages whenever the process nears its budget, until the ledger is dropped.
fn watch(ledger: &Weak<Mutex<Ledger>>, budget: u64) {
    let (mut system, Ok(pid)) = (System::new(), sysinfo::get_current_pid()) else { return };
    let mut resident = || {
        let memory_only = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory_only);
        system.process(pid).map_or(0, sysinfo::Process::memory)
    };
    // What could not be released last time: releasing again gains nothing until more is mapped.
    let mut floor = 0;
    while let Some(ledger) = ledger.upgrade() {
        let now = resident();
        floor = now.min(floor);
        if now > (budget / 8 * 7).max(floor + budget / 16) {
            lock(&ledger).release_files();
            floor = resident();
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}
