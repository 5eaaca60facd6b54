//! Chains of `JNIHandleBlock`: local references, and in JDK 8 the global ones.

use rustc_hash::FxHashSet;
use tenure_vmstructs::{Address, Memory, Result, Tables};

use crate::memory::Reader;

pub(crate) struct HandleBlocks {
    handles: u64,
    used: u64,
    next: u64,
    capacity: u32,
}

impl HandleBlocks {
    pub fn read(tables: &Tables) -> Result<HandleBlocks> {
        Ok(HandleBlocks {
            handles: tables.offset("JNIHandleBlock::_handles")?,
            used: tables.offset("JNIHandleBlock::_top")?,
            next: tables.offset("JNIHandleBlock::_next")?,
            capacity: tables.constant("JNIHandleBlock::block_size_in_oops")? as u8 as u32,
        })
    }

    /// Each slot in use, with its contents.
    pub fn slots(&self, reader: &Reader, first: Address) -> Vec<(Address, u64)> {
        // Two words after the link within a chain is the one to the chain that PushLocalFrame hid.
        let chains = reader.list(first, self.next + 16).map_while(Result::ok);
        let mut seen = FxHashSet::default();
        let mut slots = Vec::new();
        for chain in chains {
            for block in reader.list(chain, self.next).map_while(Result::ok) {
                let used = reader.u32(block + self.used).unwrap_or(0);
                if used > self.capacity || !seen.insert(block) {
                    break;
                }
                let start = block + self.handles;
                slots.extend(reader.scan(start..start.words(used.into())));
                // Blocks after one that is not full are left from earlier calls.
                if used < self.capacity {
                    break;
                }
            }
        }
        slots
    }
}
