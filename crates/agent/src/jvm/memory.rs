//! The memory of this process.
#![allow(unsafe_code, reason = "reads the JVM's structures in place")]

use std::ffi::CString;

use tenure_vmstructs::{Address, Error, Memory, Result};

/// Reads without a check. Give it only what the JVM itself would follow: its tables, the frames of
/// the current thread, and the code and classes that those frames keep loaded.
pub struct Own;

impl Memory for Own {
    #[inline(always)]
    fn read(&self, at: Address, into: &mut [u8]) -> Result<()> {
        // A field of a null pointer.
        if at.0 < 4096 {
            return Err(Error::Unreadable(at));
        }
        // SAFETY: see the type.
        unsafe { into.as_mut_ptr().copy_from_nonoverlapping(at.0 as *const u8, into.len()) };
        Ok(())
    }
}

/// An exported symbol of the library that holds `landmark`.
pub fn export(landmark: u64, name: &str) -> Option<Address> {
    let name = CString::new(name).ok()?;
    // SAFETY: Dl_info is plain data, and RTLD_NOLOAD runs no code.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(landmark as *const _, &mut library) != 0).then_some(())?;
        let handle = libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        Address(libc::dlsym(handle, name.as_ptr()) as u64).non_null()
    }
}
