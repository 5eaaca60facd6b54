//! Sends the direct calls of a function through another.
#![allow(unsafe_code, reason = "changes machine code")]

use std::io;
use std::ops::Range;

use crate::Result;
use crate::processor::{self, CallPart, TRAMPOLINE_STEPS, page_of, page_size};

/// Each call changes by one store, so a running thread sees the old call or the new one, never a mix.
pub struct Detour {
    /// The address of each part that changes, with its original value and the one for the detour.
    sites: Vec<(usize, CallPart, CallPart)>,
}

impl Detour {
    /// # Safety
    /// `code` is mapped for good and holds `function`; `hook` takes the same arguments.
    pub unsafe fn prepare(code: Range<usize>, function: usize, hook: usize) -> Result<Detour> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts(code.start as *const u8, code.len()) };
        let calls = processor::calls(bytes, function);
        if calls.is_empty() {
            return Err("another profiler has hooked the allocations of this JVM; stop it".into());
        }
        let (step, most) = TRAMPOLINE_STEPS;
        let through = |steps: i8| {
            let site = |&(at, call)| Some((at, call, processor::moved(call, steps)?));
            let sites = calls.iter().map(site).collect::<Option<_>>()?;
            let at = function.wrapping_add_signed(isize::from(steps) * step);
            trampoline(at, hook).then_some(Detour { sites })
        };
        let detour = (1..=most).chain(-most..0).find_map(through);
        Ok(detour.ok_or("no executable memory can be mapped near libjvm.so")?)
    }

    pub fn switch(&self, on: bool) -> io::Result<()> {
        const CODE: i32 = libc::PROT_READ | libc::PROT_EXEC;
        for &(at, original, redirected) in &self.sites {
            let page = page_of(at);
            // SAFETY: the page stays executable throughout, and both values make a valid call.
            unsafe {
                if libc::mprotect(page, 1, CODE | libc::PROT_WRITE) != 0 {
                    return Err(io::Error::last_os_error());
                }
                (at as *mut CallPart).write_volatile(if on { redirected } else { original });
                processor::publish_code(at..at + size_of::<CallPart>());
                libc::mprotect(page, 1, CODE);
            }
        }
        Ok(())
    }
}

/// Puts a jump to `target` at `at`, if nothing is mapped there.
fn trampoline(at: usize, target: usize) -> bool {
    let code = processor::jump_to(target);
    let (wanted, length) = (page_of(at), 2 * page_size() as usize);
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: without MAP_FIXED nothing is replaced, and we write only into the new mapping.
    unsafe {
        let given = libc::mmap(wanted, length, libc::PROT_READ | libc::PROT_WRITE, private, -1, 0);
        if given == wanted {
            (at as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len());
            processor::publish_code(at..at + code.len());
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
