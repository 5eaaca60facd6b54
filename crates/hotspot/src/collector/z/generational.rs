//! Generational ZGC's references : the colour is in the low 16 bits.

use tenure_vmstructs::{Address, Error, Processor, Result};

use super::{Colour, Forwardings, MAX_GRANULES, Variant};
use crate::Vm;
use crate::memory::Reader;

/// One of the four bits from here is set, once those that the processor inverts are put back.
const REMAP_SHIFT: u32 = 12;
/// Both set: the field is not remembered, so it does not point to a young object.
const REMEMBERED: u64 = 0b11 << 4;
// A generation flips its bit of the remap bit's index whenever it starts to move objects.
const YOUNG: u32 = 1;
const OLD: u32 = 2;

pub(crate) struct Generations {
    processor: &'static Processor,
    offset_mask: u64,
    /// The index of the remap bit in a reference that is up to date.
    good: u32,
    young: Forwardings,
    old: Forwardings,
}

impl Generations {
    pub(super) fn read(z: Variant, vm: &Vm, reader: &Reader) -> Result<Generations> {
        let forwardings =
            |id| Forwardings::read(z, vm, reader, forwarding_table(z, vm, reader, id)?);
        let processor = vm.target.processor();
        Ok(Generations {
            processor,
            offset_mask: z.global(vm, reader, "AddressOffsetMask")?,
            good: remap_index(processor, z.global(vm, reader, "PointerLoadGoodMask")?),
            young: forwardings(0)?,
            old: forwardings(1)?,
        })
    }

    #[inline]
    pub fn resolve(&self, reader: &Reader, reference: u64) -> Address {
        let above_remap_bit = || REMAP_SHIFT + remap_index(self.processor, reference) + 1;
        let shift = self.processor.zgc_address_shift.unwrap_or_else(above_remap_bit);
        self.remap(reader, reference >> shift, reference)
    }

    pub fn resolve_on_stack(&self, reader: &Reader, reference: u64, colour: Colour) -> Address {
        match reference >> self.offset_mask.count_ones().min(63) {
            0 => Address::NULL,
            1 if colour == Colour::default() => Address(reference),
            1 => self.remap(reader, reference, colour.0),
            // The collector colours the frames of a stack chunk that it has visited.
            _ => self.resolve(reader, reference),
        }
    }

    #[inline]
    fn remap(&self, reader: &Reader, address: u64, colour: u64) -> Address {
        let offset = address & self.offset_mask;
        let forwardings = match remap_index(self.processor, colour) ^ self.good {
            _ if address == 0 => return Address::NULL,
            0 => return Address(address),
            YOUNG => &self.young,
            OLD => &self.old,
            _ if colour & REMEMBERED != REMEMBERED && self.young.covers(offset) => &self.young,
            _ => &self.old,
        };
        Address(address - offset + forwardings.find(reader, offset))
    }
}

#[inline]
fn remap_index(processor: &Processor, colour: u64) -> u32 {
    ((colour ^ processor.zgc_inverted_bits) >> REMAP_SHIFT | 0b1000).trailing_zeros()
}

/// Whether a word has the shape of a colour.
pub(super) fn is_colour(processor: &Processor, word: u64) -> bool {
    matches!((word ^ processor.zgc_inverted_bits) >> REMAP_SHIFT, 1 | 2 | 4 | 8) && word & 0xf == 0
}

/// The generations are not exported. Each lies within the heap's own structure, and starts with
/// its id, pointers to the page allocator and the page table, and its forwarding table.
fn forwarding_table(z: Variant, vm: &Vm, reader: &Reader, id: u8) -> Result<Address> {
    let heap = z.heap(vm)?;
    let allocator = heap + z.offset(vm, "#Heap::_page_allocator")?;
    let page_table = heap + z.offset(vm, "#Heap::_page_table")?;
    let is_generation = |words: &[u64]| {
        words[0] as u8 == id
            && words[1..3] == [allocator.0, page_table.0]
            && (1..=MAX_GRANULES).contains(&words[3])
    };
    let words = reader.words(heap, vm.tables.size("ZHeap")? / 8)?;
    let found = words.windows(4).position(is_generation);
    found
        .map(|start| heap.words(start as i64 + 3))
        .ok_or_else(|| Error::Missing("ZGeneration::_forwarding_table".to_owned()))
}
