//! Serial and CMS, which share their young generation.

use tenure_vmstructs::{Address, Memory, Result};

use super::Space;
use crate::Vm;
use crate::memory::Reader;

pub(super) fn spaces(vm: &Vm, reader: &Reader) -> Result<Vec<Space>> {
    let (mut spaces, old) = young_spaces_and_old_generation(vm, reader)?;
    let tenured = vm.follow(reader, old, "TenuredGeneration::_the_space")?;
    spaces.push(Space::read(vm, reader, tenured, "ContiguousSpace")?);
    Ok(spaces)
}

pub(super) fn cms_spaces(vm: &Vm, reader: &Reader) -> Result<Vec<Space>> {
    let (mut spaces, old) = young_spaces_and_old_generation(vm, reader)?;
    let free_list = vm.follow(reader, old, "ConcurrentMarkSweepGeneration::_cmsSpace")?;
    spaces.push(Space {
        start: vm.follow(reader, free_list, "Space::_bottom")?,
        end: vm.follow(reader, free_list, "Space::_end")?,
        has_free_chunks: true,
    });
    Ok(spaces)
}

/// The young generation and the old one.
pub(super) fn generations(vm: &Vm, reader: &Reader) -> Result<(Address, Address)> {
    let tables = &vm.tables;
    let (young, old) = match tables.offset("GenCollectedHeap::_gens") {
        Ok(both) => (both, both + 8),
        Err(_) => {
            (tables.offset("SerialHeap::_young_gen")?, tables.offset("SerialHeap::_old_gen")?)
        }
    };
    Ok((reader.pointer(vm.heap + young)?, reader.pointer(vm.heap + old)?))
}

fn young_spaces_and_old_generation(vm: &Vm, reader: &Reader) -> Result<(Vec<Space>, Address)> {
    let (young, old) = generations(vm, reader)?;
    let spaces = ["_eden_space", "_from_space", "_to_space"].into_iter().map(|name| {
        let space = vm.follow(reader, young, &format!("DefNewGeneration::{name}"))?;
        Space::read(vm, reader, space, "ContiguousSpace")
    });
    Ok((spaces.collect::<Result<_>>()?, old))
}
