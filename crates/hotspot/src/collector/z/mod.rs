//! ZGC: pages, and references whose colour tells whether their object may have moved.

mod forwarding;
mod generational;
mod watermark;

use forwarding::Forwardings;
use generational::Generations;
use tenure_vmstructs::{Address, Error, Memory, Result, Tables};
pub(crate) use watermark::StackColours;

use super::{Space, Spaces};
use crate::Vm;
use crate::memory::Reader;

/// ZGC's tables have an entry for every 2 MiB of its address space.
const GRANULE_SHIFT: u32 = 21;
const MAX_GRANULES: u64 = 1 << 23;

/// The colour bits that a reference on a stack would have, were it stored in the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Colour(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variant {
    /// JDK 21 has both variants, and there the older one's names start with `X`.
    prefix: char,
    is_generational: bool,
}

pub(crate) enum Colours {
    Single { offset_mask: u64, good: u64, stale: u64, forwardings: Forwardings },
    Generational(Generations),
}

impl Variant {
    pub fn choose(tables: &Tables, generational_flag: bool) -> Variant {
        if tables.has("XHeap::_page_table") && !generational_flag {
            return Variant { prefix: 'X', is_generational: false };
        }
        let is_generational = tables.has("ZGlobalsForVMStructs::_ZPointerLoadGoodMask");
        Variant { prefix: 'Z', is_generational }
    }

    pub fn spaces(self, vm: &Vm, reader: &Reader) -> Result<Spaces> {
        let table = self.heap(vm)? + self.offset(vm, "#Heap::_page_table")?;
        let offset_mask = self.global(vm, reader, "AddressOffsetMask")?;
        let base = Address(match self.is_generational {
            true => offset_mask.wrapping_add(1),
            false => self.global(vm, reader, "AddressGoodMask")?,
        });
        let start =
            self.offset(vm, "#Page::_virtual")? + self.offset(vm, "#VirtualMemory::_start")?;
        let top = self.offset(vm, "#Page::_top")?;
        let mut pages = self.granules(vm, reader, table)?;
        pages.dedup_by_key(|(_, page)| *page);
        let spaces = pages.into_iter().map(|(_, page)| {
            Ok(Space::new(base + reader.u64(page + start)?, base + reader.u64(page + top)?))
        });
        let spaces = Spaces::within(base..base + offset_mask + 1, spaces.collect::<Result<_>>()?)?;
        // ZGC reserves many times what it may use, so its bounds alone let much damage through.
        if spaces.bytes() / 2 > reader.u64(vm.flag("MaxHeapSize")?)? {
            return Err(Error::Damaged { what: "page table", at: table });
        }
        Ok(spaces)
    }

    pub fn colours(self, vm: &Vm, reader: &Reader) -> Result<Colours> {
        if self.is_generational {
            return Generations::read(self, vm, reader).map(Colours::Generational);
        }
        let table = self.heap(vm)? + self.offset(vm, "#Heap::_forwarding_table")?;
        Ok(Colours::Single {
            offset_mask: self.global(vm, reader, "AddressOffsetMask")?,
            good: self.global(vm, reader, "AddressGoodMask")?,
            stale: self.global(vm, reader, "AddressWeakBadMask")?,
            forwardings: Forwardings::read(self, vm, reader, table)?,
        })
    }

    /// A `#` in a name stands for this variant's prefix.
    fn name(self, pattern: &str) -> String {
        pattern.replace('#', self.prefix.encode_utf8(&mut [0; 4]))
    }

    fn offset(self, vm: &Vm, pattern: &str) -> Result<u64> {
        vm.tables.offset(&self.name(pattern))
    }

    fn heap(self, vm: &Vm) -> Result<Address> {
        Ok(vm.heap + self.offset(vm, "#CollectedHeap::_heap")?)
    }

    fn global(self, vm: &Vm, reader: &Reader, name: &str) -> Result<u64> {
        let globals = vm.global(&self.name("#GlobalsForVMStructs::_instance_p"))?;
        let field = self.offset(vm, &format!("#GlobalsForVMStructs::_#{name}"))?;
        reader.u64(reader.pointer(globals + field)?)
    }

    /// The entries of a table that are not null, with their indexes.
    fn granules(self, vm: &Vm, reader: &Reader, table: Address) -> Result<Vec<(u64, Address)>> {
        const BATCH: u64 = 1 << 15;
        let map = reader.pointer(table + self.offset(vm, "#GranuleMapForPageTable::_map")?)?;
        // The number of entries comes first.
        let count = reader.u64(table)?.min(MAX_GRANULES);
        let mut entries = Vec::new();
        for first in (0..count).step_by(BATCH as usize) {
            let words = reader.words(map + first * 8, BATCH.min(count - first))?;
            let batch = (first..).zip(words.into_iter().map(Address));
            entries.extend(batch.filter(|(_, entry)| !entry.is_null()));
        }
        Ok(entries)
    }
}

impl Colours {
    /// The present address of the object that a coloured reference names.
    #[inline]
    pub fn resolve(&self, reader: &Reader, reference: u64) -> Address {
        match self {
            Colours::Single { .. } if reference == 0 => Address::NULL,
            Colours::Single { offset_mask, good, stale, forwardings } => {
                let offset = reference & offset_mask;
                let may_have_moved = reference & stale != 0;
                Address(
                    good | if may_have_moved { forwardings.find(reader, offset) } else { offset },
                )
            }
            Colours::Generational(generations) => generations.resolve(reader, reference),
        }
    }

    /// The same for a reference in a frame, which the generational variant stores without colour.
    pub fn resolve_on_stack(&self, reader: &Reader, reference: u64, colour: Colour) -> Address {
        match self {
            // Any number can be on a stack, and one without a colour is no reference.
            Colours::Single { offset_mask, .. } => {
                let bits = reference >> offset_mask.count_ones().min(63);
                if (1..16).contains(&bits) {
                    self.resolve(reader, reference)
                } else {
                    Address::NULL
                }
            }
            Colours::Generational(generations) => {
                generations.resolve_on_stack(reader, reference, colour)
            }
        }
    }
}
