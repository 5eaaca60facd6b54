//! Linux on x86-64.

use super::{Kernel, Registers};

// Words of `user_regs_struct`.
const FP: usize = 4;
const PC: usize = 16;
const SP: usize = 19;
/// These are rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, and r8 to r15.
const GENERAL: [usize; 16] = [10, 12, 11, 5, 13, 14, FP, SP, 9, 8, 7, 6, 3, 2, 1, 0];

pub(super) struct X86_64;

impl Kernel for X86_64 {
    fn register_words(&self) -> usize {
        27
    }

    fn registers(&self, words: &[u64]) -> Registers {
        let general = GENERAL.iter().map(|&index| words[index]).collect();
        Registers { pc: words[PC], sp: words[SP], fp: words[FP], link: None, general }
    }

    #[cfg(target_os = "linux")]
    fn return_at_once(&self, words: &mut [u64], top_of_stack: u64) {
        (words[PC], words[SP]) = (top_of_stack, words[SP].wrapping_add(8));
    }

    #[cfg(target_os = "linux")]
    fn audit_arch(&self) -> u32 {
        0xc000_003e
    }

    /// The frame has a `ucontext`, and then a `siginfo`.
    fn handled_signal(&self, address: u64, words: &[u64]) -> Option<i32> {
        const USER_CODE_SEGMENT: u16 = 0x33;
        let words = words.first_chunk::<39>()?;
        let (flags, link, segments, vector_state, signal) =
            (words[0], words[1], words[23], words[28], words[38] as i32);
        // The vector registers are saved just above the frame.
        let is_frame = flags < 8
            && link == 0
            && segments as u16 == USER_CODE_SEGMENT
            && vector_state.wrapping_sub(address) < 4096;
        is_frame.then_some(signal)
    }
}
