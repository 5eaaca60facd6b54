//! The two ways in which a class lists its fields.

use tenure_vmstructs::{Address, Error, Memory, Result, Tables};

use crate::Vm;
use crate::memory::{Reader, number};

const ACC_STATIC: u32 = 0x8;
/// In the array form, such a field has one more slot at the array's end.
const ACC_HAS_GENERIC_SIGNATURE: u32 = 0x800;
const MAX_FIELDS: u32 = 1 << 17;

#[derive(Debug)]
pub struct Field {
    /// Modified UTF-8.
    pub name: Box<[u8]>,
    /// The first letter of its type's descriptor.
    pub descriptor: u8,
    /// In an instance, or for a static in the class's mirror.
    pub offset: u32,
    pub is_static: bool,
    /// Added by the VM, and unknown to Java.
    pub is_injected: bool,
}

impl Field {
    /// `None` for a reference.
    pub fn primitive_size(&self) -> Option<u32> {
        match self.descriptor {
            b'Z' | b'B' => Some(1),
            b'C' | b'S' => Some(2),
            b'I' | b'F' => Some(4),
            b'J' | b'D' => Some(8),
            _ => None,
        }
    }
}

/// A field whose names are still indexes.
struct Entry {
    name: u32,
    signature: u32,
    offset: u32,
    access: u32,
    is_injected: bool,
}

enum Form {
    /// Six 16-bit numbers a field.
    Array { java_count: u64 },
    /// Compressed numbers, with one more for each of these flags.
    Stream { optional: u32 },
}

pub(super) struct Fields {
    form: Form,
    list: u64,
    data: u64,
    /// Injected fields take their names from here.
    vm_symbols: Address,
}

impl Fields {
    pub fn new(tables: &Tables) -> Result<Fields> {
        let names = ["InstanceKlass::_fieldinfo_stream", "InstanceKlass::_fields"];
        let list = tables.offset_of_any(&names)?;
        let form = if tables.has(names[0]) {
            let flag = |name| {
                let bit = tables.constant(&format!("FieldInfo::FieldFlags::_ff_{name}"));
                bit.map(|bit| 1 << (bit & 31))
            };
            Form::Stream { optional: flag("initialized")? | flag("generic")? | flag("contended")? }
        } else {
            Form::Array { java_count: tables.offset("InstanceKlass::_java_fields_count")? }
        };
        let vm_symbols =
            tables.address_of_any(&["Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]"])?;
        Ok(Fields { form, list, data: tables.offset("Array<u1>::_data")?, vm_symbols })
    }

    pub fn read(
        &self,
        vm: &Vm,
        reader: &Reader,
        klass: Address,
        pool: Address,
    ) -> Result<Vec<Field>> {
        let list = reader.pointer(klass + self.list)?;
        let entries = match self.form {
            Form::Array { java_count } => {
                self.array(reader, list, reader.u16(klass + java_count)?)?
            }
            Form::Stream { optional } => self.stream(vm, reader, list, optional)?,
        };
        let named = |entry: Entry| {
            let symbols = if entry.is_injected { self.vm_symbols } else { vm.constants(pool) };
            let symbol = |index: u32| vm.symbol(reader, symbols.words(index.into()));
            let descriptor = symbol(entry.signature)?.first().copied();
            Ok(Field {
                name: symbol(entry.name)?,
                descriptor: descriptor
                    .filter(|letter| b"L[ZBCSIFJD".contains(letter))
                    .ok_or(Error::Damaged { what: "field of the class", at: klass })?,
                offset: entry.offset,
                is_static: entry.access & ACC_STATIC != 0,
                is_injected: entry.is_injected,
            })
        };
        entries.into_iter().map(named).collect()
    }

    fn array(&self, reader: &Reader, list: Address, java_count: u16) -> Result<Vec<Entry>> {
        let mut slots = reader.u32(list)?.min(7 * MAX_FIELDS) as usize;
        let bytes = reader.bytes(list + self.data, 2 * slots as u64)?;
        let mut entries = Vec::new();
        while 6 * (entries.len() + 1) <= slots {
            let [access, name, signature, _initial, low, high] = std::array::from_fn(|slot| {
                number::<2>(&bytes, 12 * entries.len() + 2 * slot) as u32
            });
            slots -= usize::from(access & ACC_HAS_GENERIC_SIGNATURE != 0);
            let is_injected = entries.len() >= java_count.into();
            entries.push(Entry {
                name,
                signature,
                offset: (high << 16 | low) >> 2,
                access,
                is_injected,
            });
        }
        Ok(entries)
    }

    fn stream(&self, vm: &Vm, reader: &Reader, list: Address, optional: u32) -> Result<Vec<Entry>> {
        let mut stream = vm.stream(reader, list + self.data);
        let java_count = stream.unsigned()?;
        let count = java_count.saturating_add(stream.unsigned()?);
        if count > MAX_FIELDS {
            return Err(Error::Damaged { what: "list of fields", at: list });
        }
        let entry = |index| {
            let mut next = || stream.unsigned();
            let (name, signature, offset, access) = (next()?, next()?, next()?, next()?);
            for _ in 0..(next()? & optional).count_ones() {
                next()?;
            }
            Ok(Entry { name, signature, offset, access, is_injected: index >= java_count })
        };
        (0..count).map(entry).collect()
    }
}
