//! How much can be allocated without a collection.

use tenure_vmstructs::{Address, Memory, Result};

use super::{Collector, parallel, serial};
use crate::Vm;
use crate::memory::Reader;

/// The concurrent collectors keep a reserve for moving objects, and waste the ends of pages.
const CONCURRENT_OVERHEAD_DIVISOR: u64 = 8;

impl Collector {
    pub fn free_bytes(self, vm: &Vm, reader: &Reader) -> Result<u64> {
        let free_in = |space: Address, kind: &str| {
            let field = |name| vm.follow(reader, space, &format!("{kind}::{name}"));
            Ok(field("_end")?.0.saturating_sub(field("_top")?.0))
        };
        match self {
            Collector::Serial | Collector::Cms => {
                let (young, _) = serial::generations(vm, reader)?;
                let eden = vm.follow(reader, young, "DefNewGeneration::_eden_space")?;
                free_in(eden, "ContiguousSpace")
            }
            Collector::Parallel => {
                let young = parallel::generation(vm, reader, "ParallelScavengeHeap::_young_gen")?;
                free_in(vm.follow(reader, young, "PSYoungGen::_eden_space")?, "MutableSpace")
            }
            // New objects go only into a region that is wholly free.
            Collector::G1 => {
                let names = ["G1HeapRegion::GrainBytes", "HeapRegion::GrainBytes"];
                let region = reader.u64(vm.tables.address_of_any(&names)?)?.max(1);
                let spaces = self.spaces(vm, reader)?;
                Ok(spaces.gaps().map(|gap| gap.end.since(gap.start) / region * region).sum())
            }
            Collector::Shenandoah | Collector::Z(_) | Collector::Epsilon => {
                let max = reader.u64(vm.flag("MaxHeapSize")?)?;
                let usable = max - max / CONCURRENT_OVERHEAD_DIVISOR;
                Ok(usable.saturating_sub(self.spaces(vm, reader)?.bytes()))
            }
        }
    }
}
