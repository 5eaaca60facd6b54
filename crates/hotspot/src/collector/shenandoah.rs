//! Shenandoah: regions, some of which it empties while the application runs.

use std::ops::Range;

use tenure_vmstructs::{Address, Memory, Result};

use super::Space;
use crate::Vm;
use crate::memory::Reader;
use crate::vm::offsets;

offsets!(Layout {
    count: "ShenandoahHeap::_num_regions",
    regions: "ShenandoahHeap::_regions",
    state: "ShenandoahHeapRegion::_state",
    bottom: "ShenandoahHeapRegion::_bottom",
    top: "ShenandoahHeapRegion::_top",
});

pub(super) fn spaces(vm: &Vm, reader: &Reader) -> Result<Vec<Space>> {
    let (trash, continuation) = (state(vm, "_trash")?, state(vm, "_humongous_cont")?);
    let mut spaces: Vec<Space> = Vec::new();
    // Weak references lead into trash until they are cleared, and there regions have no types.
    for (state, space) in regions(vm, reader)? {
        let adjoins = spaces.last().is_some_and(|last| last.end == space.start);
        space.append_to(&mut spaces, state == continuation || state == trash && adjoins);
    }
    Ok(spaces)
}

/// The regions that are being emptied, or have been.
pub(super) fn collection_set(vm: &Vm, reader: &Reader) -> Result<Vec<Range<Address>>> {
    let emptied = [state(vm, "_cset")?, state(vm, "_pinned_cset")?, state(vm, "_trash")?];
    let regions = regions(vm, reader)?.into_iter().filter(|(state, _)| emptied.contains(state));
    Ok(regions.map(|(_, space)| space.start..space.end).collect())
}

fn state(vm: &Vm, name: &str) -> Result<i64> {
    vm.tables.constant(&format!("ShenandoahHeapRegion::{name}"))
}

fn regions(vm: &Vm, reader: &Reader) -> Result<Vec<(i64, Space)>> {
    let layout = Layout::read(&vm.tables)?;
    let count = reader.u64(vm.heap + layout.count)?;
    let regions = reader.words(reader.pointer(vm.heap + layout.regions)?, count)?;
    let read = |region: Address| {
        let (bottom, top) = (region + layout.bottom, region + layout.top);
        let space = Space::new(reader.pointer(bottom)?, reader.pointer(top)?);
        Ok((reader.u32(region + layout.state)?.into(), space))
    };
    regions.into_iter().map(Address).map(read).collect()
}
