//! The agent on AArch64.
#![allow(unsafe_code, reason = "reads registers and changes machine code")]

mod unwind;

use std::arch::asm;

use tenure_vmstructs::{Address, Frame, Processor};

pub use unwind::{UnwindCache, Unwinder};

pub const PROCESSOR: &Processor = Processor::AARCH64;
/// Its hooks on JDK 8 depend on code that was written anew for each processor.
pub const SAMPLES_JDK8: bool = false;

/// The frame of the caller, which must stay on the stack for as long as the result is used.
#[inline(always)]
pub fn this_frame() -> Frame {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe {
        asm!(
            "adr {}, .", "mov {}, sp", "mov {}, x29",
            out(reg) pc, out(reg) sp, out(reg) fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Frame { pc: Address(pc), sp: Address(sp), fp: Address(fp) }
}

/// The relocations that put a function's address in a slot: in data, in the GOT, and for the PLT.
pub const IN_DATA: u32 = 257;
pub const IN_GOT: u32 = 1025;
pub const FOR_PLT: u32 = 1026;

/// The address of the thread's control block, without the call that thread-local storage takes.
#[inline(always)]
pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: only reads a register.
    unsafe {
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, nomem, nostack, preserves_flags))
    };
    pointer
}

// `hint #34` marks the target of an indirect call, and older processors skip it.

/// Defines a function of three arguments that passes its return address to `$target` as a fourth.
macro_rules! with_return_address {
    ($name:ident => $target:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            std::arch::naked_asm!("hint #34", "mov x3, x30", "b {}", sym $target)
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
                "hint #34",
                "stp x29, x30, [sp, #-32]!", "mov x29, sp", "stp x0, x1, [sp, #16]",
                "bl {first}",
                "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32",
                "dmb ishld",
                "adrp x16, {slot}", "ldr x16, [x16, :lo12:{slot}]", "br x16",
                first = sym $first, slot = sym $slot,
            )
        }
    };
}

pub(crate) use {preceded_by, with_return_address};

/// The part of a call that is changed to send it elsewhere. It is the whole instruction, which the
/// architecture allows to be replaced with another branch while threads run it.
pub type CallPart = u32;

/// A trampoline lies a multiple of this from its function, and at most so many away. A branch reaches 128 MiB.
pub const TRAMPOLINE_STEPS: (isize, i8) = (1 << 20, 96);

const OFFSET_BITS: u32 = 26;
const OFFSET_MASK: u32 = (1 << OFFSET_BITS) - 1;

/// In instructions.
fn offset_of(branch: u32) -> isize {
    ((branch << (32 - OFFSET_BITS)) as i32 >> (32 - OFFSET_BITS)) as isize
}

/// The parts of the direct calls of `function` and of the jumps to it, each with its address.
pub fn calls(code: &[u8], function: usize) -> Vec<(usize, CallPart)> {
    // SAFETY: any four bytes are a valid number.
    let (_, instructions, _) = unsafe { code.align_to::<u32>() };
    let is_call = |&(at, instruction): &(usize, u32)| {
        // `b` and `bl` differ in the highest bit.
        instruction >> OFFSET_BITS & 0b1_1111 == 0b0_0101
            && at.wrapping_add_signed(4 * offset_of(instruction)) == function
    };
    let addresses = (instructions.as_ptr() as usize..).step_by(4);
    addresses.zip(instructions.iter().copied()).filter(is_call).collect()
}

/// The same call with its target moved by so many steps, if it can reach that far.
pub fn moved(call: CallPart, steps: i8) -> Option<CallPart> {
    let offset = offset_of(call) + isize::from(steps) * TRAMPOLINE_STEPS.0 / 4;
    let moved = call & !OFFSET_MASK | offset as u32 & OFFSET_MASK;
    (offset_of(moved) == offset).then_some(moved)
}

/// Code that goes on at `target` with every argument as it was.
pub fn jump_to(target: usize) -> Vec<u8> {
    // `ldr x16, .+8` and `br x16`.
    const JUMP_TO_NEXT_WORD: [u32; 2] = [0x5800_0050, 0xd61f_0200];
    JUMP_TO_NEXT_WORD.into_iter().flat_map(u32::to_le_bytes).chain(target.to_le_bytes()).collect()
}

/// Makes every processor fetch the instructions that were just written.
///
/// # Safety
/// The range is mapped.
pub unsafe fn publish_code(range: std::ops::Range<usize>) {
    for at in range.step_by(4) {
        // SAFETY: the caller's promise, and these change no contents.
        unsafe {
            asm!("dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb", in(reg) at, options(nostack));
        }
    }
}
