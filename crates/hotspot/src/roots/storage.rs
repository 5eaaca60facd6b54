//! `OopStorage`, which holds the VM's handles from JDK 11 on.
//!
//! None of its fields is exported, nor is the list of storages. A storage starts with pointers to
//! its name and to its array of blocks, and the list is found as the place in libjvm's data that
//! repeats the pointer to JNI's storage.

use tenure_vmstructs::{Address, Memory, Result};

use crate::memory::Reader;
use crate::trace::set_bits;

// Words of the array of blocks.
const CAPACITY: i64 = 0;
const COUNT: i64 = 1;
const BLOCKS: i64 = 3;
/// A block is this many slots, then a word with a bit for each that is in use.
const SLOTS: i64 = 64;
const MAX_STORAGES: i64 = 64;

pub(super) struct Storage {
    pub name: String,
    array: Address,
}

impl Storage {
    fn at(reader: &Reader, storage: Address) -> Option<Storage> {
        let name = reader.c_string(reader.pointer(storage).ok()?).ok()?;
        let array = reader.pointer(storage + 8).ok()?;
        let word = |index| reader.u64(array.words(index)).ok();
        let is_name = name.contains(' ') && name.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let is_array = word(CAPACITY)?.is_power_of_two() && word(COUNT)? <= word(CAPACITY)?;
        (is_name && is_array).then_some(Storage { name, array })
    }

    pub fn slots(&self, reader: &Reader) -> Result<Vec<Address>> {
        let count = reader.u64(self.array.words(COUNT))?;
        let mut slots = Vec::new();
        for block in reader.words(self.array.words(BLOCKS), count)?.into_iter().map(Address) {
            slots.extend(
                set_bits(reader.u64(block.words(SLOTS))?).map(|slot| block.words(slot as i64)),
            );
        }
        Ok(slots)
    }
}

/// The storages whose handles keep objects alive, given that of JNI's global references.
pub(super) fn strong(reader: &Reader, jni: Address) -> Vec<Storage> {
    let data = reader.target.library_data().into_iter().flat_map(|segment| reader.scan(segment));
    let mut storages = Vec::from_iter(Storage::at(reader, jni));
    for (mention, _) in data.filter(|&(_, word)| word == jni.0) {
        for direction in [-1, 1] {
            let neighbours = (1..MAX_STORAGES).map(|distance| mention.words(direction * distance));
            storages.extend(
                neighbours.map_while(|slot| Storage::at(reader, reader.pointer(slot).ok()?)),
            );
        }
    }
    storages.retain(|storage| !storage.name.to_lowercase().contains("weak"));
    storages.sort_by_key(|storage| storage.array);
    storages.dedup_by_key(|storage| storage.array);
    storages
}
