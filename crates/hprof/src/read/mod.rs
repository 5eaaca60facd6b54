//! Reads HPROF: an [`Input`] gives the bytes, an [`Outline`] the top-level records, and
//! [`Records`] the contents of a heap segment. Damage is reported beside what is whole.

mod blocks;
mod cursor;
mod foreign;
mod framing;
mod input;
mod kept;
mod outline;
mod records;
mod sink;
mod split;
mod spool;

use std::fmt;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use input::Input;
pub use outline::{Dump, LoadedClass, Outline};
pub use records::{Record, Records, read_id, read_value};
pub use split::split_segments;
pub use spool::Spool;
// How the heap's index reads quickly. These change with it.
pub use {input::Shortcuts, sink::Sink, sink::id_at};

/// Told a phase's name, the work done and the total.
pub type Progress<'a> = &'a (dyn Fn(&str, u64, u64) + Sync);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write a working copy in {}; free space there, or name another folder with --cache-dir", folder.display())]
    Spool { folder: PathBuf, source: io::Error },
    #[error("{} is not an HPROF heap dump: {what}", path.display())]
    Foreign { path: PathBuf, what: String },
}

/// A place where data was lost. The offset counts inflated bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    pub offset: u64,
    pub kind: LossKind,
    pub what: String,
}

/// What a loss takes from a dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LossKind {
    /// Roots, objects or the references between them may be missing.
    References,
    /// The names of classes and fields, or stack traces.
    Names,
    /// Primitive values.
    Values,
    /// Nothing that the heap needs: bytes after its end, or a record that repeats an id.
    Surplus,
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "at offset {}: {}", self.offset, self.what)
    }
}
