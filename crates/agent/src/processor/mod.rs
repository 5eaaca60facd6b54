//! What depends on the processor: registers, relocations and call instructions.
//!
//! The two modules define the same names, and all that uses those is shared.
#![allow(unsafe_code, reason = "asks for the size of a page")]

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod host;

pub(crate) use host::*;

/// It is 4, 16 or 64 KiB on AArch64.
pub fn page_size() -> u64 {
    // SAFETY: this only reads what the kernel gave the process at its start.
    unsafe { libc::getauxval(libc::AT_PAGESZ) }
}

pub fn page_of(at: usize) -> *mut libc::c_void {
    (at - at % page_size() as usize) as _
}
