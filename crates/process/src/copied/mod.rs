//! A copy of a stopped process's memory, which is read after the process runs again.

mod files;
mod plan;
mod store;

use std::path::PathBuf;

pub use self::files::MappedFiles;
pub use self::plan::{CopyPlan, HeapRanges};
pub use self::store::{CopyStore, DiskWrites};
use crate::{Frozen, Image, Live, Mapping, Pid, Result, Thread, Unreadable};

pub struct Copied {
    plan: CopyPlan,
    store: CopyStore,
    files: MappedFiles,
    mappings: Vec<Mapping>,
    threads: Vec<Thread>,
    /// For the read-only pages of files that we cannot open.
    live: Live,
}

impl Copied {
    /// `plan` was made while the process was `frozen`, and fits the store.
    pub fn take(
        pid: Pid,
        frozen: &Frozen,
        plan: CopyPlan,
        mut store: CopyStore,
        files: MappedFiles,
        live: Live,
    ) -> Result<Copied> {
        store.fill(pid, frozen, &plan)?;
        let (mappings, threads) = (frozen.mappings().to_vec(), frozen.threads().to_vec());
        Ok(Copied { plan, store, files, mappings, threads, live })
    }

    /// Fills the start of `into` from one source, and tells how much that was.
    fn read_part(&self, address: u64, into: &mut [u8]) -> Option<usize> {
        let run = self.plan.run_from(address);
        let up_to = |end: u64| into.len().min((end - address) as usize);
        if let Some(run) = run.filter(|run| run.start <= address) {
            let length = up_to(run.end);
            return self
                .store
                .read(run.offset + (address - run.start), &mut into[..length])
                .ok()
                .map(|()| length);
        }
        let place = self.mappings.partition_point(|mapping| mapping.end <= address);
        let mapping = self.mappings.get(place).filter(|mapping| mapping.start <= address)?;
        let length = up_to(run.map_or(mapping.end, |run| run.start.min(mapping.end)));
        let part = &mut into[..length];
        if mapping.path.is_none() || mapping.shared {
            // These pages were never touched, or are a part of the heap without objects.
            part.fill(0);
        } else if !self.files.read(mapping, address, part) {
            self.live.read(address, part).ok()?;
        }
        Some(length)
    }
}

impl Image for Copied {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Unreadable> {
        let mut done = 0;
        while done < into.len() {
            done += self
                .read_part(address + done as u64, &mut into[done..])
                .ok_or(Unreadable { address })?;
        }
        Ok(())
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        let run = self.plan.run_from(address).filter(|run| run.start <= address)?;
        let (start, end) = (run.offset + (address - run.start), run.offset + (run.end - run.start));
        self.store.bytes()?.get(start as usize..end as usize)
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn locate(&self, mapping: &Mapping) -> Option<PathBuf> {
        self.live.locate(mapping)
    }
}
