//! One view of a live process, a frozen one and a core.

use std::path::{Path, PathBuf};

use crate::{Machine, Registers};

/// A range of the address space.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub writable: bool,
    pub executable: bool,
    /// Cores do not record this.
    pub shared: bool,
    /// The mapped file, as the target names it.
    pub path: Option<PathBuf>,
    /// The file was removed or replaced after it was mapped.
    pub deleted: bool,
    pub offset: u64,
}

impl Mapping {
    /// Takes the file's name as the kernel prints it.
    pub(crate) fn name_file(&mut self, name: &[u8]) {
        let kept = name.strip_suffix(b" (deleted)");
        self.deleted = kept.is_some();
        #[cfg(unix)]
        let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(kept.unwrap_or(name));
        #[cfg(not(unix))]
        let path = String::from_utf8_lossy(kept.unwrap_or(name)).into_owned();
        self.path = Some(path.into());
    }

    pub(crate) fn is_of(&self, file_name: &str) -> bool {
        self.path.as_deref().and_then(Path::file_name).is_some_and(|name| name == file_name)
    }
}

/// A stopped thread.
#[derive(Clone, Debug)]
pub struct Thread {
    /// In the target's own pid namespace, but for a gcore taken from outside it.
    pub tid: u32,
    pub registers: Registers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no memory at {address:#x}")]
pub struct Unreadable {
    pub address: u64,
}

/// The memory, mappings and threads of a process.
pub trait Image: Sync {
    /// `None` for a processor whose JVMs we cannot read.
    fn machine(&self) -> Option<Machine> {
        Machine::HOST
    }

    /// Fills all of `into`, or fails.
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Unreadable>;

    /// The bytes from `address` on, as far as they can be had without a copy.
    fn borrow(&self, _address: u64) -> Option<&[u8]> {
        None
    }

    /// In address order.
    fn mappings(&self) -> &[Mapping];

    /// Empty while the process runs.
    fn threads(&self) -> &[Thread] {
        &[]
    }

    /// Where this process can open the file of a mapping.
    fn locate(&self, mapping: &Mapping) -> Option<PathBuf>;

    /// The mapping at a library's load address.
    fn library(&self, file_name: &str) -> Option<&Mapping> {
        let mappings = self.mappings();
        // The JVM also maps libraries whole, to read their symbols; such a copy has no code.
        let code = mappings.iter().position(|it| it.executable && it.is_of(file_name));
        let mut candidates = mappings[..code.map_or(mappings.len(), |code| code + 1)].iter();
        candidates.rfind(|mapping| mapping.offset == 0 && mapping.is_of(file_name))
    }
}
