//! The `gHotSpotVM*` tables, in which libjvm describes its own structures.

use std::collections::{HashMap, HashSet};

use crate::{Address, Error, Memory, Result};

/// No JVM has a tenth as many rows in one table.
const MAX_ROWS: u64 = 20_000;
/// No exported structure is this large.
const MAX_TYPE_SIZE: u64 = 1 << 24;

#[derive(Clone, Copy)]
enum Place {
    Offset(u64),
    Static(Address),
}

struct Type {
    superclass: Option<String>,
    size: u64,
}

/// Fields, types and constants by name. A field is named `Type::_field`.
#[derive(Default)]
pub struct Tables {
    fields: HashMap<String, Place>,
    /// The fields that hold an `OopHandle`: a pointer to a reference.
    handles: HashSet<String>,
    types: HashMap<String, Type>,
    constants: HashMap<String, i64>,
}

impl Tables {
    /// `symbol` gives the address of one of libjvm's dynamic symbols.
    pub fn read<M: Memory + ?Sized>(
        memory: &M,
        symbol: impl Fn(&str) -> Option<Address>,
    ) -> Result<Tables> {
        let source = Source { memory, symbol: &symbol };
        let name = |cell| memory.c_string(memory.pointer(cell)?);
        let mut tables = Tables::default();
        let columns = ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"];
        for [holder, field, declared, is_static, offset, address] in
            source.rows("Struct", columns)?
        {
            let place = match memory.u32(is_static)? {
                0 => Place::Offset(bounded(memory, offset)?),
                _ => Place::Static(memory.pointer(address)?),
            };
            let field = format!("{}::{}", name(holder)?, name(field)?);
            if !memory.pointer(declared)?.is_null() && name(declared)? == "OopHandle" {
                tables.handles.insert(field.clone());
            }
            tables.fields.insert(field, place);
        }
        for [own, parent, size] in source.rows("Type", ["TypeName", "SuperclassName", "Size"])? {
            let superclass =
                memory.pointer(parent)?.non_null().map(|_| name(parent)).transpose()?;
            tables.types.insert(name(own)?, Type { superclass, size: bounded(memory, size)? });
        }
        for [constant, value] in source.rows("IntConstant", ["Name", "Value"])? {
            tables.constants.insert(name(constant)?, memory.i32(value)?.into());
        }
        for [constant, value] in source.rows("LongConstant", ["Name", "Value"])? {
            tables.constants.insert(name(constant)?, memory.u64(value)? as i64);
        }
        Ok(tables)
    }

    /// Value objects change the layout of fields, arrays and compiled frames, even where none is used.
    pub fn refuse_value_objects(&self) -> Result<()> {
        match self.constant("FieldInfo::FieldFlags::_ff_flat") {
            Ok(_) => Err(Error::Unsupported("this JVM has value objects (JDK 28)")),
            Err(_) => Ok(()),
        }
    }

    /// Whether a field is exported, by its type or a superclass.
    pub fn has(&self, field: &str) -> bool {
        self.place(field).is_some()
    }

    /// Whether a field holds a pointer to a reference, where older releases hold the reference.
    pub fn is_handle(&self, field: &str) -> bool {
        self.handles.contains(field)
    }

    /// The offset of an instance field, its type's own or inherited.
    pub fn offset(&self, field: &str) -> Result<u64> {
        match self.place(field) {
            Some(Place::Offset(offset)) => Ok(offset),
            _ => Err(Error::Missing(field.to_owned())),
        }
    }

    /// The address of a static field.
    pub fn address(&self, field: &str) -> Result<Address> {
        match self.place(field) {
            Some(Place::Static(address)) => Ok(address),
            _ => Err(Error::Missing(field.to_owned())),
        }
    }

    /// For an instance field that has had several names.
    pub fn offset_of_any(&self, names: &[&str]) -> Result<u64> {
        first_of(names, |name| self.offset(name))
    }

    /// For a static field that has had several names.
    pub fn address_of_any(&self, names: &[&str]) -> Result<Address> {
        first_of(names, |name| self.address(name))
    }

    pub fn size(&self, type_name: &str) -> Result<u64> {
        let size = self.types.get(type_name).map(|known| known.size).filter(|&size| size > 0);
        size.ok_or_else(|| Error::Missing(type_name.to_owned()))
    }

    pub fn constant(&self, name: &str) -> Result<i64> {
        self.constants.get(name).copied().ok_or_else(|| Error::Missing(name.to_owned()))
    }

    fn place(&self, name: &str) -> Option<Place> {
        self.fields.get(name).copied().or_else(|| {
            let (holder, field) = name.split_once("::")?;
            let parent = |child: &&str| self.types.get(*child)?.superclass.as_deref();
            std::iter::successors(parent(&holder), parent)
                .take(16)
                .find_map(|ancestor| self.fields.get(&format!("{ancestor}::{field}")).copied())
        })
    }
}

fn first_of<T>(names: &[&str], find: impl Fn(&str) -> Result<T>) -> Result<T> {
    names.iter().find_map(|name| find(name).ok()).ok_or_else(|| Error::Missing(names.join(" or ")))
}

fn bounded<M: Memory + ?Sized>(memory: &M, at: Address) -> Result<u64> {
    Some(memory.u64(at)?)
        .filter(|&bytes| bytes < MAX_TYPE_SIZE)
        .ok_or(Error::Damaged { what: "layout table", at })
}

struct Source<'a, M: ?Sized> {
    memory: &'a M,
    symbol: &'a dyn Fn(&str) -> Option<Address>,
}

impl<M: Memory + ?Sized> Source<'_, M> {
    fn variable(&self, name: String) -> Result<u64> {
        self.memory.u64((self.symbol)(&name).ok_or(Error::Missing(name))?)
    }

    /// The addresses of each row's cells. The table ends at a row whose first column is null.
    fn rows<const N: usize>(&self, table: &str, columns: [&str; N]) -> Result<Vec<[Address; N]>> {
        let start = Address(self.variable(format!("gHotSpotVM{table}s"))?);
        let stride = self.variable(format!("gHotSpotVM{table}EntryArrayStride"))?;
        let damaged = Error::Damaged { what: "layout table", at: start };
        if !(8..=256).contains(&stride) {
            return Err(damaged);
        }
        let mut offsets = [0; N];
        for (offset, column) in offsets.iter_mut().zip(columns) {
            *offset = self.variable(format!("gHotSpotVM{table}Entry{column}Offset"))?;
        }
        let mut rows = Vec::new();
        for row in 0..MAX_ROWS {
            let cells = offsets.map(|offset| start + row * stride + offset);
            if self.memory.pointer(cells[0])?.is_null() {
                return Ok(rows);
            }
            rows.push(cells);
        }
        Err(damaged)
    }
}
