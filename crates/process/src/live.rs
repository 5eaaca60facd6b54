//! A running process.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::procfs::parse_mappings;
use crate::{Image, Mapping, Pid, Result, Unreadable, mappings};

/// The memory of a process, which may change between two reads.
pub struct Live {
    pid: Pid,
    /// Not `process_vm_readv`, which unshares every page that it reads from a forked child.
    memory: File,
    mappings: Vec<Mapping>,
}

impl Live {
    pub fn open(pid: Pid) -> Result<Live> {
        let memory = File::open(pid.entry("mem")).map_err(|error| pid.explain("mem", error))?;
        Ok(Live { pid, memory, mappings: mappings(pid)? })
    }

    /// A child that `parent` has just forked, through the child's `mem` and `maps`.
    pub fn of_copy(parent: Pid, memory: &File, mut maps: &File) -> Result<Live> {
        let memory = memory.try_clone().map_err(|error| parent.explain("mem", error))?;
        let mut text = Vec::new();
        // This fails once the child has ended, as will every read of its memory.
        let _ = maps.read_to_end(&mut text);
        Ok(Live { pid: parent, memory, mappings: parse_mappings(&text) })
    }
}

impl Image for Live {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Unreadable> {
        self.memory.read_exact_at(into, address).map_err(|_| Unreadable { address })
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn locate(&self, mapping: &Mapping) -> Option<PathBuf> {
        let by_name = self.pid.outside(mapping.path.as_ref()?);
        // This one survives the file's removal, but only a privileged user may open it.
        let by_range = self.pid.entry(&format!("map_files/{:x}-{:x}", mapping.start, mapping.end));
        let candidates = (!mapping.deleted).then_some(by_name).into_iter().chain([by_range]);
        candidates.into_iter().find(|path| path.is_file() && File::open(path).is_ok())
    }
}
