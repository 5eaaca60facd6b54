//! Linux on AArch64.

use super::{Kernel, Registers};

// Words of `user_regs_struct`, which starts with x0 to x30.
const FP: usize = 29;
const LINK: usize = 30;
const SP: usize = 31;
const PC: usize = 32;

pub(super) struct Aarch64;

impl Kernel for Aarch64 {
    fn register_words(&self) -> usize {
        34
    }

    fn registers(&self, words: &[u64]) -> Registers {
        let (link, general) = (Some(words[LINK]), words[..=SP].to_vec());
        Registers { pc: words[PC], sp: words[SP], fp: words[FP], link, general }
    }

    #[cfg(target_os = "linux")]
    fn return_at_once(&self, words: &mut [u64], _: u64) {
        // The kernel enters a handler as a call would, which the return's target need not expect.
        const BRANCH_TYPE: u64 = 0b11 << 10;
        const STATE: usize = 33;
        (words[PC], words[STATE]) = (words[LINK], words[STATE] & !BRANCH_TYPE);
    }

    #[cfg(target_os = "linux")]
    fn audit_arch(&self) -> u32 {
        0xc000_00b7
    }

    /// The frame has a `siginfo`, and then a `ucontext`.
    fn handled_signal(&self, _: u64, words: &[u64]) -> Option<i32> {
        /// The magic number and the size of the record of the vector registers.
        const VECTOR_RECORD: u64 = 528 << 32 | 0x4650_8001;
        let words = words.first_chunk::<75>()?;
        let (signal, flags, link, first_record) =
            (words[0] as i32, words[16], words[17], words[74]);
        (flags == 0 && link == 0 && first_record == VECTOR_RECORD).then_some(signal)
    }
}
