//! The memory or the file that takes a copy.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use memmap2::{Advice, MmapMut};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};

use super::CopyPlan;
use crate::error::Doing;
use crate::{Frozen, Image, Pid, Result};

/// Its pages are fewer than the 1,024 ranges that one system call takes.
const PIECE_BYTES: usize = 2 << 20;
const FLUSH_BYTES: u64 = 8 << 20;
/// More threads than this only wait for the memory bus.
const MAX_THREADS: usize = 16;

pub struct CopyStore {
    place: Place,
    capacity: u64,
}

enum Place {
    Memory(MmapMut),
    Disk(File, DiskWrites),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DiskWrites {
    Cached,
    /// For where memory is short: under cgroup v1, pages that are not yet written can fill a limit.
    Flushed,
}

impl CopyStore {
    /// The first `expected` bytes are made resident now, since page faults would double the pause.
    pub fn in_memory(expected: u64, capacity: u64) -> Result<CopyStore> {
        let mut memory = MmapMut::map_anon(capacity as usize)
            .doing(|| "reserve memory for a copy".to_owned())?;
        let _ = memory.advise(Advice::HugePage);
        let page = rustix::param::page_size();
        memory[..expected.min(capacity) as usize]
            .iter_mut()
            .step_by(page)
            .for_each(|byte| *byte = 1);
        Ok(CopyStore { place: Place::Memory(memory), capacity })
    }

    /// The file has no name, so nothing is left however this process ends.
    pub fn on_disk(folder: &Path, capacity: u64, writing: DiskWrites) -> Result<CopyStore> {
        let file = tempfile::tempfile_in(folder)
            .doing(|| format!("create a file in {}", folder.display()))?;
        Ok(CopyStore { place: Place::Disk(file, writing), capacity })
    }

    /// How many threads copy at once.
    pub fn threads() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
    }

    pub fn fits(&self, plan: &CopyPlan) -> bool {
        plan.bytes() <= self.capacity
    }

    pub(super) fn fill(&mut self, pid: Pid, frozen: &Frozen, plan: &CopyPlan) -> Result<()> {
        let copy = |offset: u64, piece: &mut [u8]| {
            gather(pid, frozen, plan.sources(offset..offset + piece.len() as u64), piece)
        };
        let offsets = (0..plan.bytes()).step_by(PIECE_BYTES);
        let filled = match &mut self.place {
            Place::Memory(memory) => {
                let pieces = offsets.zip(memory[..plan.bytes() as usize].chunks_mut(PIECE_BYTES));
                in_parallel(pieces, |(offset, piece), _| copy(offset, piece))
            }
            Place::Disk(file, writing) => in_parallel(offsets, |offset, buffer| {
                buffer.resize(PIECE_BYTES.min((plan.bytes() - offset) as usize), 0);
                copy(offset, buffer)?;
                file.write_all_at(buffer, offset)?;
                let is_due = *writing == DiskWrites::Flushed && offset.is_multiple_of(FLUSH_BYTES);
                if is_due { file.sync_data() } else { Ok(()) }
            }),
        };
        filled.doing(|| format!("copy the memory of process {pid}"))
    }

    pub(super) fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        match &self.place {
            Place::Memory(memory) => into.copy_from_slice(&memory[offset as usize..][..into.len()]),
            Place::Disk(file, _) => file.read_exact_at(into, offset)?,
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> Option<&[u8]> {
        match &self.place {
            Place::Memory(memory) => Some(memory),
            Place::Disk(..) => None,
        }
    }
}

/// Each thread has a buffer of its own for `work`.
fn in_parallel<T>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let items = Mutex::new(items);
    let worker = || {
        let mut buffer = Vec::new();
        let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
        std::iter::from_fn(next).try_for_each(|item| work(item, &mut buffer))
    };
    std::thread::scope(|scope| {
        // Under a limit on threads, fewer do the work.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..CopyStore::threads()).filter_map(start).collect();
        worker()?;
        others
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn gather(
    pid: Pid,
    frozen: &Frozen,
    sources: impl Iterator<Item = Range<u64>>,
    into: &mut [u8],
) -> io::Result<()> {
    let remote = |range: Range<u64>| RemoteIoVec {
        base: range.start as usize,
        len: (range.end - range.start) as usize,
    };
    let (sources, wanted): (Vec<_>, _) = (sources.map(remote).collect(), into.len());
    if frozen.is_released() {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let process = nix::unistd::Pid::from_raw(pid.0 as i32);
    if process_vm_readv(process, &mut [IoSliceMut::new(into)], &sources) == Ok(wanted) {
        return Ok(());
    }
    // A seccomp filter may refuse that call, and it stops at a protected page. `/proc/PID/mem` is slower.
    let mut done = 0;
    for source in sources {
        frozen
            .read(source.base as u64, &mut into[done..][..source.len])
            .map_err(io::Error::other)?;
        done += source.len;
    }
    Ok(())
}
