//! The JVM's `-XX` flags.

use std::collections::HashMap;

use crate::{Address, Error, Memory, Result, Tables};

const MAX_FLAGS: u64 = 20_000;

/// Where each flag keeps its value.
pub struct Flags {
    values: HashMap<String, Address>,
}

impl Flags {
    pub fn read<M: Memory + ?Sized>(memory: &M, tables: &Tables) -> Result<Flags> {
        let flag = if tables.has("Flag::flags") { "Flag" } else { "JVMFlag" };
        let first = memory.pointer(tables.address(&format!("{flag}::flags"))?)?;
        let count = memory.u64(tables.address(&format!("{flag}::numFlags"))?)?;
        if count > MAX_FLAGS {
            return Err(Error::Damaged { what: "flag table", at: first });
        }
        let size = tables.size(flag)?;
        let name = tables.offset(&format!("{flag}::_name"))?;
        let value = tables.offset(&format!("{flag}::_addr"))?;
        let mut values = HashMap::new();
        for row in (0..count).map(|index| first + index * size) {
            if let Some(name) = memory.pointer(row + name)?.non_null() {
                values.insert(memory.c_string(name)?, memory.pointer(row + value)?);
            }
        }
        Ok(Flags { values })
    }

    /// The address of a flag's value; `None` if this JVM has no such flag.
    pub fn address(&self, name: &str) -> Option<Address> {
        self.values.get(name).copied()
    }

    /// Whether a boolean flag exists and is set.
    pub fn is_on<M: Memory + ?Sized>(&self, memory: &M, name: &str) -> bool {
        self.address(name).is_some_and(|value| memory.u8(value).is_ok_and(|value| value != 0))
    }
}
