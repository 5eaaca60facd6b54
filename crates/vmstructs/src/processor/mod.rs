//! What HotSpot does differently on each processor. All that uses these facts is shared.
//!
//! They are values and not `cfg`, because a core is read by its own processor's, on any host.

mod aarch64;
mod x86_64;

use crate::{Address, Tables};

#[derive(Debug)]
pub struct Processor {
    /// Words from an interpreted frame's fp to its pointer to the local variables, in JDK 8 and later.
    locals_slots: (i64, i64),
    /// Words from an entry frame's fp to the pointer to its `JavaCallWrapper`.
    pub call_wrapper_slot: i64,
    /// The frame pointer, in HotSpot's numbering of registers. That of a call's result is 0.
    pub frame_register: u32,
    /// The bytes below sp in which a leaf function may keep values.
    pub red_zone: u64,
    /// Words from the pc that the kernel saved for a signal handler to the sp and to the fp.
    pub signal_slots: (i64, i64),
    /// The bits of a saved return address that are not its signature.
    return_address_mask: u64,
    /// Generational ZGC's references have their address from this bit up. Without it, the address
    /// starts just above the remap bit that is set.
    pub zgc_address_shift: Option<u32>,
    /// The bits of a colour that generational ZGC stores inverted.
    pub zgc_inverted_bits: u64,
}

impl Processor {
    pub const X86_64: &Processor = &x86_64::PROCESSOR;
    pub const AARCH64: &Processor = &aarch64::PROCESSOR;

    pub fn locals_slot(&self, tables: &Tables) -> i64 {
        // The release that split the code cache also put the class's mirror into each frame.
        if tables.has("CodeCache::_heaps") { self.locals_slots.1 } else { self.locals_slots.0 }
    }

    /// The instruction that a saved return address leads to.
    #[inline]
    pub fn return_address(&self, saved: Address) -> Address {
        Address(saved.0 & self.return_address_mask)
    }
}
