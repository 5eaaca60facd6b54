//! Where compiled code keeps references at a call.

use tenure_vmstructs::{Address, Memory, Result};

use crate::Vm;
use crate::memory::Reader;
use crate::vm::offsets;

/// More than a frame has slots.
const MAX_ENTRIES: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Bytes above the frame's sp.
    Stack(u64),
    /// In HotSpot's numbering.
    Register(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub place: Place,
    pub is_narrow: bool,
}

#[derive(Default)]
pub(super) struct OopMap {
    pub references: Vec<Slot>,
    /// A register of the caller, and where this frame saved it.
    pub saved: Vec<(Place, Place)>,
}

offsets!(Linked {
    count: "OopMapSet::_om_count",
    maps: "OopMapSet::_om_data",
    pc: "OopMap::_pc_offset",
    entries: "OopMap::_omv_count",
    data: "OopMap::_omv_data",
});

offsets!(Packed {
    count: "ImmutableOopMapSet::_count",
    pc: "ImmutableOopMapPair::_pc_offset",
    map: "ImmutableOopMapPair::_oopmap_offset",
    entries: "ImmutableOopMap::_count",
});

enum Form {
    Linked(Linked),
    /// With the sizes of a set's header, a pair and a map's header.
    Packed(Packed, [u64; 3]),
}

pub(super) struct OopMapLayout {
    form: Form,
    first_stack_slot: u32,
    type_bits: u32,
    /// The types of a reference, a narrow one, a saved register and a pointer into an object.
    types: [u32; 4],
}

/// The first of `count` rows, sorted by `key`, whose key is `wanted` or more.
pub(super) fn first_from(count: u64, wanted: i64, key: impl Fn(u64) -> Result<i32>) -> Result<u64> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if i64::from(key(middle)?) < wanted { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

impl OopMapLayout {
    pub fn read(vm: &Vm) -> Result<OopMapLayout> {
        let tables = &vm.tables;
        let constant =
            |name| tables.constant(&format!("OopMapValue::{name}")).map(|value| value as u32);
        let form = if tables.has("ImmutableOopMapSet::_count") {
            let size = |part| tables.size(&format!("ImmutableOopMap{part}"));
            Form::Packed(Packed::read(tables)?, [size("Set")?, size("Pair")?, size("")?])
        } else {
            Form::Linked(Linked::read(tables)?)
        };
        // Newer releases make `stack0` a real pointer, which no longer tells its number.
        let registers = tables.constant("ConcreteRegisterImpl::number_of_registers")? as u16;
        let stack0 = u16::try_from(vm.global("VMRegImpl::stack0")?.0).map(u32::from);
        Ok(OopMapLayout {
            form,
            first_stack_slot: stack0.unwrap_or(u32::from(registers).next_multiple_of(8)),
            type_bits: constant("type_bits")? % 16,
            types: [
                constant("oop_value")?,
                constant("narrowoop_value")?,
                constant("callee_saved_value")?,
                constant("derived_oop_value")?,
            ],
        })
    }

    /// The map of a blob's `set` for the instruction `pc` bytes into its code.
    pub fn find(&self, vm: &Vm, reader: &Reader, set: Address, pc: i64) -> Result<Option<OopMap>> {
        let Some((count, data)) = self.locate(reader, set, pc)? else { return Ok(None) };
        let mut stream = vm.stream(reader, data);
        let mut map = OopMap::default();
        let [wide, narrow, saved, derived] = self.types;
        for _ in 0..count.min(MAX_ENTRIES) {
            let entry = stream.unsigned()?;
            let (kind, place) =
                (entry % (1 << self.type_bits), self.place(entry >> self.type_bits));
            if kind == wide || kind == narrow {
                map.references.push(Slot { place, is_narrow: kind == narrow });
            } else if kind == saved {
                map.saved.push((self.place(stream.unsigned()?), place));
            } else if kind == derived {
                // Its base has an entry of its own.
                stream.unsigned()?;
            }
        }
        Ok(Some(map))
    }

    /// How many entries the map has, and where they start.
    fn locate(&self, reader: &Reader, set: Address, pc: i64) -> Result<Option<(u32, Address)>> {
        let exact = |count, key: &dyn Fn(u64) -> Result<i32>| {
            let row = first_from(count, pc, key)?;
            Ok((row < count && i64::from(key(row)?) == pc).then_some(row))
        };
        match &self.form {
            Form::Linked(at) => {
                let maps = reader.pointer(set + at.maps)?;
                let map = |row| reader.pointer(maps + 8 * row);
                let count = reader.u32(set + at.count)?.into();
                let Some(row) = exact(count, &|row| reader.i32(map(row)? + at.pc))? else {
                    return Ok(None);
                };
                Ok(Some((
                    reader.u32(map(row)? + at.entries)?,
                    reader.pointer(map(row)? + at.data)?,
                )))
            }
            Form::Packed(at, [set_size, pair_size, map_size]) => {
                let pair = |row| set + *set_size + row * pair_size;
                let count = reader.u32(set + at.count)?.into();
                let Some(row) = exact(count, &|row| reader.i32(pair(row) + at.pc))? else {
                    return Ok(None);
                };
                let map = pair(count) + reader.u32(pair(row) + at.map)?.into();
                Ok(Some((reader.u32(map + at.entries)?, map + *map_size)))
            }
        }
    }

    fn place(&self, register: u32) -> Place {
        match register.checked_sub(self.first_stack_slot) {
            Some(slot) => Place::Stack(4 * u64::from(slot)),
            None => Place::Register(register),
        }
    }
}
