//! What depends on the processor: registers, relocations and call instructions.
//!
//! The two modules define the same names, and all that uses those is shared.
#![allow(unsafe_code, reason = "asks for the size of a page")]

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod host;

pub(crate) use host::*;

/// `.eh_frame_hdr` and `.eh_frame`, each with its address as the file counts it.
#[derive(Clone, Copy)]
pub struct UnwindTables {
    pub index: (u64, &'static [u8]),
    pub rules: (u64, &'static [u8]),
}

/// It is 4, 16 or 64 KiB on AArch64.
pub fn page_size() -> u64 {
    // SAFETY: this only reads what the kernel gave the process at its start.
    unsafe { libc::getauxval(libc::AT_PAGESZ) }
}

pub fn page_of(at: usize) -> *mut libc::c_void {
    (at - at % page_size() as usize) as _
}
