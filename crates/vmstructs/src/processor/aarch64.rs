//! HotSpot on AArch64.

use super::Processor;

pub(super) const PROCESSOR: Processor = Processor {
    // The mirror came with a second word, which keeps the stack aligned.
    locals_slots: (-6, -8),
    call_wrapper_slot: -8,
    // This is x29, and each register has two numbers.
    frame_register: 2 * 29,
    red_zone: 0,
    signal_slots: (-1, -3),
    // Linux maps nothing above 48 bits unless it is asked to, and pointer authentication signs there.
    return_address_mask: (1 << 48) - 1,
    zgc_address_shift: Some(16),
    zgc_inverted_bits: 0b1111 << 12,
};
