//! What depends on the processor: registers, frame slots and call instructions.
#![allow(unsafe_code, reason = "reads registers and changes machine code")]

use std::io;
use std::ops::Range;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use tenure_vmstructs::{Address, Frame};

use crate::Result;

pub type Unwinder = UnwinderX86_64<&'static [u8]>;
pub type UnwindCache = CacheX86_64;

pub const PAGE: u64 = 4096;

/// Words from the last Java frame's stack pointer to its return address.
pub const RETURN_ADDRESS_SLOT: i64 = -1;

/// Words from an interpreted frame's pointer to its bytecode pointer.
pub fn bytecode_pointer_slot(java: u32) -> i64 {
    if java == 8 { -7 } else { -8 }
}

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

pub fn unwind_registers(frame: Frame) -> UnwindRegsX86_64 {
    UnwindRegsX86_64::new(frame.pc.0, frame.sp.0, frame.fp.0)
}

pub fn page_of(at: usize) -> *mut libc::c_void {
    (at - at % PAGE as usize) as _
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

/// The unit of the highest byte of a 32-bit displacement.
const HIGH_BYTE: isize = 1 << 24;

/// Sends the direct calls of a function through another.
///
/// The trampoline lies a multiple of 16 MiB from the function, so that only the highest byte of
/// each displacement changes: a running thread sees the old call or the new one, never a mix.
pub struct Detour {
    /// The address and the original value of each such byte.
    sites: Vec<(usize, u8)>,
    distance: i8,
}

impl Detour {
    /// # Safety
    /// `code` is mapped for good and holds `function`; `hook` takes the same arguments.
    pub unsafe fn prepare(code: Range<usize>, function: usize, hook: usize) -> Result<Detour> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts(code.start as *const u8, code.len()) };
        let sites: Vec<_> = (code.start..)
            .zip(bytes.windows(5))
            .filter_map(|(at, instruction)| {
                let &[0xe8 | 0xe9, a, b, c, high] = instruction else { return None };
                let displacement = i32::from_le_bytes([a, b, c, high]) as isize;
                ((at + 5).wrapping_add_signed(displacement) == function).then_some((at + 4, high))
            })
            .collect();
        if sites.is_empty() {
            return Err("another profiler has hooked the allocations of this JVM; stop it".into());
        }
        let distance = (1..=100)
            .chain(-100..0)
            .find(|&steps| {
                trampoline(function.wrapping_add_signed(steps as isize * HIGH_BYTE), hook)
            })
            .ok_or("no executable memory can be mapped near libjvm.so")?;
        Ok(Detour { sites, distance })
    }

    pub fn switch(&self, on: bool) -> io::Result<()> {
        const CODE: i32 = libc::PROT_READ | libc::PROT_EXEC;
        for &(at, original) in &self.sites {
            let byte = if on { original.wrapping_add_signed(self.distance) } else { original };
            let page = page_of(at);
            // SAFETY: the page stays executable throughout, and both values make a valid call.
            unsafe {
                if libc::mprotect(page, PAGE as usize, CODE | libc::PROT_WRITE) != 0 {
                    return Err(io::Error::last_os_error());
                }
                (at as *mut u8).write_volatile(byte);
                libc::mprotect(page, PAGE as usize, CODE);
            }
        }
        Ok(())
    }
}

/// Puts a jump to `target` at `at`, if nothing is mapped there.
fn trampoline(at: usize, target: usize) -> bool {
    const JUMP_TO_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    let code = [&JUMP_TO_NEXT_WORD[..], &target.to_le_bytes()].concat();
    let (wanted, length) = (page_of(at), 2 * PAGE as usize);
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: without MAP_FIXED nothing is replaced, and we write only into the new mapping.
    unsafe {
        let given = libc::mmap(wanted, length, libc::PROT_READ | libc::PROT_WRITE, private, -1, 0);
        if given == wanted {
            (at as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len());
            if libc::mprotect(given, length, libc::PROT_READ | libc::PROT_EXEC) == 0 {
                return true;
            }
        }
        if given != libc::MAP_FAILED {
            libc::munmap(given, length);
        }
    }
    false
}
