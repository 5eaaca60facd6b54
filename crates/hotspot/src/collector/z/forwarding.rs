//! ZGC's record of where the objects of emptied pages went.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tenure_vmstructs::{Address, Memory, Result};

use super::{GRANULE_SHIFT, Variant};
use crate::Vm;
use crate::memory::Reader;

// An entry is a bit for "in use", the new offset in the heap, and the object's index in its page.
const NEW_OFFSET_BITS: u32 = 45;
const INDEX_SHIFT: u32 = 1 + NEW_OFFSET_BITS;

struct ZPage {
    start: u64,
    alignment_shift: u32,
    table: Address,
    length: u64,
    /// Sorted when first needed, which spares us knowing the table's hash function.
    entries: OnceLock<Vec<u64>>,
}

pub(crate) struct Forwardings {
    pages: Vec<ZPage>,
    by_granule: FxHashMap<u64, usize>,
}

impl Forwardings {
    pub(super) fn read(
        z: Variant,
        vm: &Vm,
        reader: &Reader,
        table: Address,
    ) -> Result<Forwardings> {
        let start =
            z.offset(vm, "#Forwarding::_virtual")? + z.offset(vm, "#VirtualMemory::_start")?;
        let shift = z.offset(vm, "#Forwarding::_object_alignment_shift")?;
        let length = z.offset(vm, "#Forwarding::_entries")?;
        let size = vm.tables.size(&z.name("#Forwarding"))?;
        let mut pages: Vec<ZPage> = Vec::new();
        let mut by_granule = FxHashMap::default();
        for (granule, forwarding) in z.granules(vm, reader, table)? {
            if pages.last().is_none_or(|last| last.table != forwarding + size) {
                pages.push(ZPage {
                    start: reader.u64(forwarding + start)?,
                    alignment_shift: reader.u32(forwarding + shift)? % 64,
                    table: forwarding + size,
                    length: reader.u64(forwarding + length)?,
                    entries: OnceLock::new(),
                });
            }
            by_granule.insert(granule, pages.len() - 1);
        }
        Ok(Forwardings { pages, by_granule })
    }

    pub fn covers(&self, offset: u64) -> bool {
        self.by_granule.contains_key(&(offset >> GRANULE_SHIFT))
    }

    /// The present offset of the object that was at `offset`.
    pub fn find(&self, reader: &Reader, offset: u64) -> u64 {
        let Some(&page) = self.by_granule.get(&(offset >> GRANULE_SHIFT)) else { return offset };
        let page = &self.pages[page];
        let entries = page.entries.get_or_init(|| {
            let table = reader.words(page.table, page.length).unwrap_or_default();
            let mut used: Vec<u64> = table.iter().copied().filter(|entry| entry & 1 != 0).collect();
            used.sort_unstable();
            used
        });
        let index = offset.wrapping_sub(page.start) >> page.alignment_shift;
        entries
            .binary_search_by_key(&index, |entry| entry >> INDEX_SHIFT)
            .map_or(offset, |found| entries[found] >> 1 & ((1 << NEW_OFFSET_BITS) - 1))
    }
}
