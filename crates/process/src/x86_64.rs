//! What depends on the processor.

pub(crate) const ELF_MACHINE: object::elf::Machine = object::elf::EM_X86_64;
/// How seccomp names this processor.
pub(crate) const AUDIT_ARCH: u32 = 0xc000_003e;
pub(crate) const PAGE: usize = 4096;

/// The size of the kernel's `user_regs_struct`, which ptrace and cores both give.
pub(crate) const REGISTER_BYTES: usize = size_of::<libc::user_regs_struct>();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    /// In DWARF's order: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15.
    pub general: [u64; 16],
}

impl Registers {
    pub(crate) fn from_kernel(bytes: &[u8; REGISTER_BYTES]) -> Registers {
        use libc::{R8, R9, R10, R11, R12, R13, R14, R15};
        use libc::{RAX, RBP, RBX, RCX, RDI, RDX, RIP, RSI, RSP};
        let word = |index: libc::c_int| u64::from_le_bytes(bytes.as_chunks().0[index as usize]);
        let general =
            [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15];
        Registers { pc: word(RIP), sp: word(RSP), fp: word(RBP), general: general.map(word) }
    }
}

/// Changes the registers of a thread that has just entered a function, as its return would.
pub(crate) fn return_at_once(bytes: &mut [u8; REGISTER_BYTES], return_address: u64) {
    let sp = Registers::from_kernel(bytes).sp;
    let words = bytes.as_chunks_mut().0;
    words[libc::RIP as usize] = return_address.to_le_bytes();
    words[libc::RSP as usize] = sp.wrapping_add(8).to_le_bytes();
}

/// The words of the kernel's signal frame, from its `ucontext` to the start of its `siginfo`.
pub(crate) const SIGNAL_FRAME_WORDS: usize = 39;

/// The signal being handled, if these words, found on a stack at `address`, are a signal frame.
pub(crate) fn handled_signal(address: u64, words: &[u64]) -> Option<i32> {
    const USER_CODE_SEGMENT: u16 = 0x33;
    let (flags, link, segments, vector_state, signal) =
        (words[0], words[1], words[23], words[28], words[38] as i32);
    // The vector registers are saved just above the frame.
    let is_frame = flags < 8
        && link == 0
        && segments as u16 == USER_CODE_SEGMENT
        && vector_state.wrapping_sub(address) < PAGE as u64;
    is_frame.then_some(signal)
}
