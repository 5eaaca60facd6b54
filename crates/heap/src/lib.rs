//! The object graph of a heap dump, its dominators, and their index on disk.
//!
//! [`Census::take`] counts every class in one pass. [`Heap::open`] builds or reuses the index.

mod build;
mod carried;
mod class;
mod contents;
mod field_table;
mod graph;
mod heap;
mod id_table;
mod inferred;
mod instances;
mod interrupt;
mod layout;
mod lookup;
mod processor;
mod rank;
mod read_ahead;
mod scan;
mod sets;
mod store;
mod tree;
mod tree_reader;
mod visit;
mod what_if;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use carried::{Carried, Sample};
pub use class::{Class, ClassIndex, ClassKind, Classes, Field};
pub use contents::{Array, Contents, Instance};
pub use field_table::FieldSlot;
pub use graph::{Link, Strength};
pub use heap::Heap;
pub use inferred::{InferredRoot, Unrooted};
pub use instances::ClassSet;
pub use interrupt::Cancel;
pub use layout::{Evidence, LayoutOverride, Sizes};
pub use scan::{Amount, Census, Frame, Loss, Thread};
pub use store::{
    OutOfMemory, SpillingAllocator, available_memory, enforce_memory_bound, on_out_of_memory,
    report_out_of_memory,
};
pub use tenure_hprof::read::Progress;
use tenure_hprof::read::Spool;
pub use tenure_hprof::{Id, IdSize, RootKind, Type, Value, facts};
pub use tenure_recording::StackId;
pub use tree::{ClassUse, Object, Reach};
pub use tree_reader::{SetSizes, TreeReader};
pub use visit::{Pieces, Visit};

/// Objects and classes are numbered in 32 bits, less a few markers.
const MAX_OBJECTS: u64 = 4_294_000_000;

pub type CensusListener = Arc<dyn Fn(&Census) + Send + Sync>;

/// How to read a dump.
#[derive(Clone, Default)]
pub struct Options {
    /// Which of the file's dumps, from 0.
    pub dump: usize,
    /// Use Eclipse MAT's edges and size formula.
    pub like_mat: bool,
    pub layout: LayoutOverride,
    /// The bytes of memory to plan the work for, if there is a bound. [`enforce_memory_bound`] holds to it.
    pub max_memory: Option<u64>,
    /// Where the index and working files go.
    pub folder: PathBuf,
    /// Reuse an index in `folder`, and leave one there.
    pub keep_index: bool,
    /// Is shown the first pass's counts, long before the index is built.
    pub on_census: Option<CensusListener>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] tenure_hprof::read::Error),
    #[error("{} holds no heap: it ends at offset {end}, before the first heap record; take the dump again", path.display())]
    NoHeap { path: PathBuf, end: u64 },
    #[error("there is no dump {wanted} in this file: it has {count}, counted from 1")]
    NoSuchDump { wanted: usize, count: usize },
    #[error(
        "the dump has more than {MAX_OBJECTS} objects, which is the limit; `tenure histo` without --live has none"
    )]
    TooManyObjects,
    #[error(
        "the dump has flattened value objects, and does not tell the sizes of what holds them; \
         take it from a JVM that runs without --enable-preview, or use `jcmd PID GC.class_histogram`"
    )]
    FlattenedObjects,
    #[error("the dump changed while it was being read; wait until it is written whole")]
    Changed,
    #[error("the index of the dump is damaged; `tenure cache clear` removes it")]
    DamagedIndex,
    #[error("the work was cancelled")]
    Cancelled,
    #[error("the index needs about {} MiB in {}, which has {} MiB free; free space there, or name another folder with --cache-dir", needed >> 20, folder.display(), free >> 20)]
    NoSpace { folder: PathBuf, needed: u64, free: u64 },
    #[error("cannot build the index in {}; check the space there and the memory, or name another folder with --cache-dir", folder.display())]
    Index { folder: PathBuf, source: io::Error },
}

impl Options {
    /// What is kept inflated should stay in the page cache, beside the work's own memory.
    fn spool(&self) -> Spool {
        let max_kept_bytes = self.max_memory.map_or(0, |bound| bound / 2);
        Spool { folder: self.folder.clone(), max_kept_bytes }
    }

    fn index_error(&self, source: io::Error) -> Error {
        Error::Index { folder: self.folder.clone(), source }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
