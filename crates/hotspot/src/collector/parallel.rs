//! Parallel: three young spaces and an old one.

use tenure_vmstructs::{Address, Result};

use super::Space;
use crate::Vm;
use crate::memory::Reader;

pub(super) fn spaces(vm: &Vm, reader: &Reader) -> Result<Vec<Space>> {
    let young = generation(vm, reader, "ParallelScavengeHeap::_young_gen")?;
    let old = generation(vm, reader, "ParallelScavengeHeap::_old_gen")?;
    [
        (young, "PSYoungGen::_eden_space"),
        (young, "PSYoungGen::_from_space"),
        (young, "PSYoungGen::_to_space"),
        (old, "PSOldGen::_object_space"),
    ]
    .into_iter()
    .map(|(holder, field)| {
        Space::read(vm, reader, vm.follow(reader, holder, field)?, "MutableSpace")
    })
    .collect()
}

/// The field is static before JDK 27.
pub(super) fn generation(vm: &Vm, reader: &Reader, field: &str) -> Result<Address> {
    vm.global(field).or_else(|_| vm.follow(reader, vm.heap, field))
}
