//! The agent on x86-64.
#![allow(unsafe_code, reason = "reads registers and changes machine code")]

mod unwind;

use tenure_vmstructs::{Address, Frame, Processor};

pub use unwind::{UnwindCache, Unwinder};

pub const PROCESSOR: &Processor = Processor::X86_64;
pub const SAMPLES_JDK8: bool = true;

/// The frame of the caller, which must stay on the stack for as long as the result is used.
#[inline(always)]
pub fn this_frame() -> Frame {
    let (pc, sp, fp);
    // SAFETY: only copies registers. The outputs cannot be rsp or rbp, which Rust reserves.
    unsafe {
        std::arch::asm!(
            "mov rdx, rbp", "mov rcx, rsp", "lea rax, [rip]",
            out("rax") pc, out("rcx") sp, out("rdx") fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Frame { pc: Address(pc), sp: Address(sp), fp: Address(fp) }
}

/// The relocations that put a function's address in a slot: in data, in the GOT, and for the PLT.
pub const IN_DATA: u32 = 1;
pub const IN_GOT: u32 = 6;
pub const FOR_PLT: u32 = 7;

/// The address of the thread's control block, without the call that thread-local storage takes.
#[inline(always)]
pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: the ABI has the block begin with its own address.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags));
    }
    pointer
}

/// Defines a function of three arguments that passes its return address to `$target` as a fourth.
macro_rules! with_return_address {
    ($name:ident => $target:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            std::arch::naked_asm!("mov rcx, [rsp]", "jmp {}", sym $target)
        }
    };
}

/// Defines a function of two arguments that calls `$first` and then becomes the function whose
/// address is in `$slot`, which so sees its true caller.
macro_rules! preceded_by {
    ($name:ident => $first:path, $slot:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            std::arch::naked_asm!(
                "push rdi", "push rsi", "push rax",
                "call {}",
                "pop rax", "pop rsi", "pop rdi",
                "jmp [rip + {}]",
                sym $first, sym $slot,
            )
        }
    };
}

pub(crate) use {preceded_by, with_return_address};

/// The part of a call that is changed to send it elsewhere: the highest byte of its displacement.
pub type CallPart = u8;

/// A trampoline lies a multiple of this from its function, and at most so many away.
pub const TRAMPOLINE_STEPS: (isize, i8) = (1 << 24, 100);

/// The parts of the direct calls of `function` and of the jumps to it, each with its address.
pub fn calls(code: &[u8], function: usize) -> Vec<(usize, CallPart)> {
    let call = |(at, instruction): (usize, &[u8])| {
        let &[0xe8 | 0xe9, a, b, c, high] = instruction else { return None };
        let displacement = i32::from_le_bytes([a, b, c, high]) as isize;
        ((at + 5).wrapping_add_signed(displacement) == function).then_some((at + 4, high))
    };
    (code.as_ptr() as usize..).zip(code.windows(5)).filter_map(call).collect()
}

/// The same call with its target moved by so many steps, if it can reach that far.
pub fn moved(call: CallPart, steps: i8) -> Option<CallPart> {
    call.cast_signed().checked_add(steps).map(i8::cast_unsigned)
}

/// Code that goes on at `target` with every argument as it was.
pub fn jump_to(target: usize) -> Vec<u8> {
    const JUMP_TO_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    [&JUMP_TO_NEXT_WORD[..], &target.to_le_bytes()].concat()
}

/// The processor sees changed instructions by itself.
///
/// # Safety
/// The range is mapped.
pub unsafe fn publish_code(_: std::ops::Range<usize>) {}
