//! An indexed heap: opening it, and what it knows apart from the graph and the tree.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use tenure_hprof::read::{Input, Progress, Shortcuts};
use tenure_hprof::{Id, RootKind};

use crate::field_table::FieldTable;
use crate::graph::{Node, Wraps};
use crate::interrupt::{self, Cancel};
use crate::lookup::{Entry, Trie};
use crate::rank::{self, Rank, RankWord};
use crate::store::{Column, Fingerprint, Memory, Section, Slot, read_meta};
use crate::tree::{Shape, ShapeIndex};
use crate::{
    Carried, Census, ClassIndex, ClassUse, Classes, Error, Frame, InferredRoot, Object, Options,
    Reach, Thread, build,
};

/// All of the index that is small enough to load whole.
#[derive(Serialize, Deserialize)]
pub(crate) struct Meta {
    pub fingerprint: Fingerprint,
    pub shortcuts: Shortcuts,
    pub census: Census,
    pub reach: Reach,
    pub class_use: Vec<ClassUse>,
    pub shapes: Vec<Shape>,
    /// Stretches of the dump, each with the node of its first object.
    pub chunks: Vec<(Node, Range<u64>)>,
    /// Sorted by node.
    pub roots: Vec<(Node, RootKind)>,
    /// Sorted by node.
    pub inferred_roots: Vec<(Node, InferredRoot)>,
    pub threads: Vec<Thread>,
    pub frames: Vec<Frame>,
    pub carried: Option<Carried>,
    pub trie: Trie,
    pub wraps: Wraps,
    pub sections: Sections,
}

/// Declares each column once, for the file and for its mapping.
macro_rules! columns {
    ($($(#[$doc:meta])* $name:ident: $item:ty,)*) => {
        #[derive(Default, Serialize, Deserialize)]
        pub(crate) struct Sections { $(pub $name: Section,)* }

        pub(crate) struct Columns { $($(#[$doc])* pub $name: Column<$item>,)* }

        impl Columns {
            fn release(&self) {
                $(self.$name.release();)*
            }

            fn is_damaged(&self) -> bool {
                $(self.$name.is_damaged())||*
            }

            fn map(file: &File, sections: &Sections, memory: &Memory) -> io::Result<Columns> {
                Ok(Columns { $($name: Column::map(file, &sections.$name, memory)?,)* })
            }
        }
    };
}

columns! {
    /// The trie from ids to nodes.
    entries: Entry,
    scattered: Node,
    /// The offset in the dump of every so many nodes.
    anchors: u64,
    /// By node: the low bits of where its edges start.
    starts: u32,
    edges: Node,
    /// By node, a bit: strongly reachable.
    strong: u64,
    /// By node, a bit: strongly reachable, and with one strong referrer.
    inner: u64,
    /// By node. Garbage is numbered by its rank here, and needs no row in most columns.
    reachable: RankWord,
    /// By rank among the reachable nodes.
    objects: Object,
    /// By reachable object.
    nodes: Node,
    /// By reachable object: the one before it on a shortest path.
    holders: Object,
    /// By reachable object: how many it retains, itself included.
    counts: u32,
    /// By object.
    shapes: ShapeIndex,
    /// By stride of objects: the size of all before it.
    sums: u64,
    /// By stride of objects: where the furthest of their subtrees ends.
    ends: u32,
}

/// A dump with its index. Clones share both, and any thread may use one.
///
/// Read it inside [`Heap::ask`], which turns a failed read or a cancellation into an error.
#[derive(Clone)]
pub struct Heap {
    indexed: Arc<Indexed>,
    cancel: Cancel,
    /// By reachable object, in place of the index's holders. See [`Heap::avoiding`].
    pub(crate) other_holders: Option<Arc<[Option<Object>]>>,
}

/// What the clones of a [`Heap`] share.
pub struct Indexed {
    /// No other heap that this process opens has the same.
    pub(crate) serial: u64,
    pub(crate) meta: Meta,
    pub(crate) columns: Columns,
    pub(crate) input: Input,
    /// By class.
    pub(crate) field_tables: Vec<OnceLock<FieldTable>>,
    memory: Memory,
}

impl Deref for Heap {
    type Target = Indexed;

    #[inline(always)]
    fn deref(&self) -> &Indexed {
        &self.indexed
    }
}

impl Heap {
    /// Opens a dump, with its cached index or a new one.
    pub fn open(path: &Path, options: &Options, progress: Progress) -> Result<Heap, Error> {
        let slot = Slot::of(path, options);
        let cached = slot.as_ref().and_then(|slot| Heap::from_cache(path, slot, options, progress));
        cached.map_or_else(|| Heap::from_dump(path, slot.as_ref(), options, progress), Ok)
    }

    /// Opens a dump with a new index, in place of one that [is damaged](Heap::is_damaged).
    pub fn rebuild(path: &Path, options: &Options, progress: Progress) -> Result<Heap, Error> {
        Heap::from_dump(path, Slot::of(path, options).as_ref(), options, progress)
    }

    /// Runs a question until it is answered, a read fails, or `cancel` is set.
    pub fn ask<T>(&self, cancel: &Cancel, question: impl FnOnce(&Heap) -> T) -> Result<T, Error> {
        let heap = Heap { cancel: cancel.clone(), ..self.clone() };
        interrupt::catch(|| question(&heap))
    }

    /// Whether a block of the index has failed its checksum.
    pub fn is_damaged(&self) -> bool {
        self.columns.is_damaged()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_set()
    }

    /// Every pass over the heap calls this, so no question has to.
    #[inline]
    pub(crate) fn check_cancel(&self) {
        if self.is_cancelled() {
            interrupt::with(Error::Cancelled);
        }
    }

    fn from_cache(path: &Path, slot: &Slot, options: &Options, progress: Progress) -> Option<Heap> {
        let file = slot.open_index()?;
        let meta: Meta =
            read_meta(&file).filter(|meta: &Meta| meta.fingerprint == slot.fingerprint)?;
        let path = if slot.inflated.exists() { &slot.inflated } else { path };
        let input = Input::reopen(path, &meta.shortcuts, &options.spool(), progress).ok()?;
        let whole = meta.chunks.last().is_none_or(|(_, chunk)| chunk.end <= input.end());
        Heap::assemble(&file, meta, input, Memory::new(options)).ok().filter(|_| whole)
    }

    fn from_dump(
        path: &Path,
        slot: Option<&Slot>,
        options: &Options,
        progress: Progress,
    ) -> Result<Heap, Error> {
        slot.inspect(|slot| slot.clear());
        let mut input = Input::open(path, &options.spool(), progress)?;
        let mut memory = Memory::new(options);
        let (index, mut meta) = build::index(&input, path, options, &mut memory, progress)?;
        meta.fingerprint = slot.map(|slot| slot.fingerprint).unwrap_or_default();
        let finish = || {
            let mut draft = index.finish(&meta)?;
            if let Some(slot) = slot {
                let kept = input.keep_inflated_copy(&slot.inflated);
                match kept.and_then(|()| draft.publish_and_keep_open(&slot.index)) {
                    // Windows replaces no file that another command has mapped.
                    Err(error)
                        if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => {}
                    outcome => outcome?,
                }
            }
            Heap::assemble(&draft.file, meta, input, memory)
        };
        finish().map_err(|error| options.index_error(error))
    }

    fn assemble(file: &File, meta: Meta, input: Input, memory: Memory) -> io::Result<Heap> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let serial = OPENED.fetch_add(1, Ordering::Relaxed);
        let columns = Columns::map(file, &meta.sections, &memory)?;
        let field_tables = meta.census.classes.iter().map(|_| OnceLock::new()).collect();
        let indexed = Arc::new(Indexed { serial, meta, columns, input, field_tables, memory });
        Ok(Heap { indexed, cancel: Cancel::default(), other_holders: None })
    }

    /// Gives back the pages that earlier questions touched.
    pub fn release_memory(&self) {
        self.columns.release();
    }

    /// The bound on the process's memory, in bytes.
    pub fn max_memory(&self) -> u64 {
        self.memory.budget()
    }

    /// Where to keep what does not fit in memory.
    pub fn work_folder(&self) -> &Path {
        self.memory.folder()
    }

    pub fn census(&self) -> &Census {
        &self.meta.census
    }

    #[inline]
    pub fn classes(&self) -> &Classes {
        &self.meta.census.classes
    }

    pub fn reach(&self) -> &Reach {
        &self.meta.reach
    }

    pub fn class_use(&self, class: ClassIndex) -> ClassUse {
        self.meta.class_use[class.get()]
    }

    pub fn threads(&self) -> &[Thread] {
        &self.meta.threads
    }

    /// A thread's stack, the innermost frame first.
    pub fn frames<'a>(&'a self, thread: &'a Thread) -> impl ExactSizeIterator<Item = &'a Frame> {
        thread.frames.iter().map(|&frame| &self.meta.frames[frame as usize])
    }

    /// Whether the JVM wrote the dump for this thread's `OutOfMemoryError`.
    pub fn is_out_of_memory(&self, thread: &Thread) -> bool {
        thread.is_out_of_memory(&self.meta.frames)
    }

    /// The GC roots, but for those that are locals of a thread.
    pub fn roots(&self) -> impl Iterator<Item = (Object, RootKind)> {
        self.meta.roots.iter().map(|&(node, kind)| (self.object(node), kind))
    }

    /// Why an object is a GC root, if it is one. Being a local of a thread does not count.
    pub fn root_kinds(&self, object: Object) -> impl Iterator<Item = RootKind> {
        let node = self.node(object);
        let roots = &self.meta.roots[self.meta.roots.partition_point(|&(root, _)| root < node)..];
        roots.iter().take_while(move |&&(root, _)| root == node).map(|&(_, kind)| kind)
    }

    #[inline]
    pub fn find(&self, id: Id) -> Option<Object> {
        self.find_node(id).map(|node| self.object(node))
    }

    #[inline]
    pub(crate) fn find_node(&self, id: Id) -> Option<Node> {
        let node = self.meta.trie.find(
            id,
            |place| self.columns.entries.get(place),
            |place| self.columns.scattered.get(place),
        );
        node.filter(|_| id != Id::NULL)
    }

    #[inline]
    pub(crate) fn node(&self, object: Object) -> Node {
        let Columns { nodes, reachable, .. } = &self.columns;
        match object.get().checked_sub(nodes.len()) {
            None => nodes.get(object.get()),
            Some(rank) => rank::other_at(rank, reachable.len(), |word| reachable.get(word)),
        }
    }

    #[inline]
    pub(crate) fn object(&self, node: Node) -> Object {
        let Columns { objects, reachable, .. } = &self.columns;
        match reachable.get(node.get() / 64).rank(node) {
            Rank::Member(rank) => objects.get(rank),
            Rank::Other(rank) => Object((objects.len() + rank) as u32),
        }
    }
}
