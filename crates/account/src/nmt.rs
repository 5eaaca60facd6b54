//! The malloc totals of Native Memory Tracking, read from the JVM's own counters.
//!
//! `jcmd VM.native_memory` would need a signal and a thread in the JVM.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_process::Image;
use tenure_symbols::{Module, Search};
use tenure_vmstructs::{Address, Memory};

const SNAPSHOT: &str = "_ZN19MallocMemorySummary9_snapshotE";
/// The tables of names, with the words in a row. The last word is the name that jcmd prints.
const NAMES: [(&str, u64); 2] =
    [("_ZN7NMTUtil8_stringsE", 2), ("_ZN7NMTUtil18_memory_type_namesE", 1)];
/// This category includes the chunks that the arenas of the others hold.
const CHUNKS: &str = "Arena Chunk";
const MAX_CATEGORIES: u64 = 256;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Nmt {
    /// What the JVM has from malloc, resident or not; the largest first.
    pub malloc: Vec<NmtCategory>,
    /// What else is allocated: by native libraries, and for headers. `None` without glibc.
    pub untracked: Option<u64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NmtCategory {
    pub name: String,
    pub bytes: u64,
}

impl Nmt {
    /// `None` without libjvm's symbol table.
    pub(crate) fn read(image: &dyn Image, memory: &impl Memory) -> Option<Nmt> {
        let library = image.library("libjvm.so")?;
        let module = Module::open(&image.locate(library)?, None, &Search::default()).ok()?;
        let find = |name| {
            let symbol = module.symbol(name)?;
            Some((Address(library.start) + symbol.address.0, symbol.size / 8))
        };
        let (snapshot, words) = find(SNAPSHOT)?;
        let ((names, name_words), row) =
            NAMES.into_iter().find_map(|(name, row)| Some((find(name)?, row)))?;
        let count = Some(name_words / row).filter(|&count| count <= MAX_CATEGORIES)?;
        // Two counters a category and one for the whole; each a count, a size and perhaps peaks.
        let counter = [2, 4].into_iter().find(|counter| counter * (2 * count + 1) == words)?;
        let size = |index: u64| memory.u64(snapshot + 8 * (index * counter + 1)).ok();

        let (mut malloc, mut in_arenas) = (Vec::new(), 0u64);
        for index in 0..count {
            let name = memory.pointer(names + 8 * (index * row + row - 1)).ok()?;
            let (plain, arena) = (size(2 * index)?, size(2 * index + 1)?);
            in_arenas = in_arenas.checked_add(arena)?;
            let (name, bytes) = (memory.c_string(name).ok()?, plain.checked_add(arena)?);
            malloc.push(NmtCategory { name, bytes });
        }
        for chunks in malloc.iter_mut().filter(|category| category.name == CHUNKS) {
            chunks.bytes = chunks.bytes.saturating_sub(in_arenas);
        }
        malloc.retain(|category| category.bytes > 0);
        malloc.sort_by_key(|category| Reverse(category.bytes));
        Some(Nmt { malloc, untracked: None })
    }

    /// `allocated` is what malloc has handed out in all.
    pub(crate) fn beside(self, allocated: Option<u64>) -> Nmt {
        let rest =
            |all| self.malloc.iter().fold(all, |rest: u64, it| rest.saturating_sub(it.bytes));
        Nmt { untracked: allocated.map(rest), ..self }
    }
}
