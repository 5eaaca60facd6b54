//! G1: a table of regions.

use tenure_vmstructs::{Address, Memory, Result};

use super::Space;
use crate::Vm;
use crate::memory::Reader;
use crate::vm::offsets;

offsets!(Layout {
    manager: "G1CollectedHeap::_hrm",
    table: "G1HeapRegionManager::_regions" | "HeapRegionManager::_regions",
    base: "G1HeapRegionTable::_base",
    length: "G1HeapRegionTable::_length",
    bottom: "G1HeapRegion::_bottom" | "HeapRegion::_bottom",
    top: "G1HeapRegion::_top" | "HeapRegion::_top",
});

pub(super) fn spaces(vm: &Vm, reader: &Reader) -> Result<Vec<Space>> {
    let tables = &vm.tables;
    let layout = Layout::read(tables)?;
    // JDK 8 has no region types: there a huge object's first region covers all of it.
    let region_type = tables.offset_of_any(&["G1HeapRegion::_type", "HeapRegion::_type"]).ok();
    let continuation = tables
        .constant("G1HeapRegionType::ContinuesHumongousTag")
        .or_else(|_| tables.constant("HeapRegionType::ContinuesHumongousTag"));
    let table = vm.heap + layout.manager + layout.table;
    let length = reader.u64(table + layout.length)?;
    let regions = reader.words(reader.pointer(table + layout.base)?, length)?;
    let mut spaces = Vec::new();
    for region in regions.into_iter().filter_map(|region| Address(region).non_null()) {
        let tag = region_type.map(|offset| reader.u32(region + offset)).transpose()?;
        let continues = tag.is_some_and(|tag| continuation == Ok(tag.into()));
        Space::new(reader.pointer(region + layout.bottom)?, reader.pointer(region + layout.top)?)
            .append_to(&mut spaces, continues);
    }
    Ok(spaces)
}
