//! G1's table of regions.

use tenure_vmstructs::{Address, Error, Memory, Result};

use super::{Probed, STRUCTURES, Vm};

pub struct Regions {
    pub region_size: u64,
    table: Address,
    table_base: u64,
    table_length: u64,
    bottom: u64,
    top: u64,
    /// The offset of a region's type, and the type of a humongous object's first region. JDK 8
    /// exports neither.
    first_of_humongous: Option<(u64, i64)>,
}

/// A region at whose bottom a humongous object may lie.
pub struct FirstRegion {
    pub bottom: Address,
    /// Given on JDK 8, where any region may be one. The first region of a humongous object there
    /// has just the object's size in use.
    pub used: Option<u64>,
}

impl Regions {
    pub fn read(vm: &Vm) -> Result<Regions> {
        let tables = &vm.tables;
        let field = |name| tables.offset_of_any(&[&format!("G1{name}"), name]);
        let heap = STRUCTURES.pointer(tables.address("Universe::_collectedHeap")?)?;
        let manager = heap + tables.offset("G1CollectedHeap::_hrm")?;
        // These releases could keep the heap on two devices, and point to either kind of manager.
        let manager =
            if (12..=15).contains(&vm.java) { STRUCTURES.pointer(manager)? } else { manager };
        let size =
            tables.address_of_any(&["G1HeapRegion::GrainBytes", "HeapRegion::GrainBytes"])?;
        let first_of_humongous = if vm.java == 8 {
            None
        } else {
            let tag = tables
                .constant("G1HeapRegionType::StartsHumongousTag")
                .or_else(|_| tables.constant("HeapRegionType::StartsHumongousTag"))?;
            Some((field("HeapRegion::_type")?, tag))
        };
        let regions = Regions {
            region_size: STRUCTURES.u64(size)?,
            table: manager + field("HeapRegionManager::_regions")?,
            table_base: tables.offset("G1HeapRegionTable::_base")?,
            table_length: tables.offset("G1HeapRegionTable::_length")?,
            bottom: field("HeapRegion::_bottom")?,
            top: field("HeapRegion::_top")?,
            first_of_humongous,
        };
        // A layout that we misunderstand must fail here, and not crash in a pause.
        let first = regions.first_regions_in(&Probed::default())?;
        match first.iter().find(|it| !it.bottom.0.is_multiple_of(regions.region_size)) {
            Some(misplaced) => Err(Error::Unreadable(misplaced.bottom)),
            None => Ok(regions),
        }
    }

    pub fn is_humongous(&self, size: u64) -> bool {
        size > self.region_size / 2
    }

    /// The answer holds for as long as the JVM is in a pause.
    pub fn first_regions(&self) -> Vec<FirstRegion> {
        self.first_regions_in(&STRUCTURES).unwrap_or_default()
    }

    fn first_regions_in(&self, memory: &impl Memory) -> Result<Vec<FirstRegion>> {
        let base = memory.pointer(self.table + self.table_base)?;
        let mut found = Vec::new();
        for index in 0..memory.u64(self.table + self.table_length)? {
            let Some(region) = memory.pointer(base + 8 * index)?.non_null() else { continue };
            let bottom = memory.pointer(region + self.bottom)?;
            let used = match self.first_of_humongous {
                Some((offset, tag)) if i64::from(memory.u32(region + offset)?) != tag => continue,
                Some(_) => None,
                None => Some(memory.u64(region + self.top)?.saturating_sub(bottom.0)),
            };
            found.push(FirstRegion { bottom, used });
        }
        Ok(found)
    }
}
