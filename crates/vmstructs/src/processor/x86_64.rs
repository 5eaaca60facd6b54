//! HotSpot on x86-64.

use super::Processor;

pub(super) const PROCESSOR: Processor = Processor {
    locals_slots: (-6, -7),
    call_wrapper_slot: -6,
    // This is rbp, and each register has two numbers.
    frame_register: 2 * 5,
    red_zone: 128,
    signal_slots: (-1, -6),
    return_address_mask: u64::MAX,
    zgc_address_shift: None,
    zgc_inverted_bits: 0,
};
