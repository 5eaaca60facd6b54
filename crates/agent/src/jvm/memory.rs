//! The memory of this process.
#![allow(unsafe_code, reason = "reads the JVM's structures in place")]

use std::cell::Cell;
use std::ffi::CString;

use tenure_vmstructs::{Address, Error, Memory, Result};

/// The least size of a page.
const PAGE: u64 = 4096;

/// Reads without a check.
pub struct Unchecked(());

impl Unchecked {
    /// # Safety
    /// Every read through it is one that the JVM itself could make at that moment: of its tables,
    /// of the frames of the current thread, or of the code and classes that those frames keep loaded.
    pub const unsafe fn new() -> Unchecked {
        Unchecked(())
    }
}

// SAFETY: the modules of `jvm` read only the JVM's tables, its handles, and the current thread.
pub(super) const STRUCTURES: Unchecked = unsafe { Unchecked::new() };

impl Memory for Unchecked {
    #[inline(always)]
    fn read(&self, at: Address, into: &mut [u8]) -> Result<()> {
        // A field of a null pointer.
        if at.0 < PAGE {
            return Err(Error::Unreadable(at));
        }
        // SAFETY: the promise made to `new`.
        unsafe { into.as_mut_ptr().copy_from_nonoverlapping(at.0 as *const u8, into.len()) };
        Ok(())
    }
}

/// Asks the kernel about each page before it reads there. For one short task: it remembers the answers.
#[derive(Default)]
pub struct Probed {
    readable: [Cell<u64>; 32],
}

impl Memory for Probed {
    fn read(&self, at: Address, into: &mut [u8]) -> Result<()> {
        let end = at.0.checked_add(into.len() as u64).ok_or(Error::Unreadable(at))?;
        for page in at.0 / PAGE..end.div_ceil(PAGE) {
            let known = &self.readable[page as usize % self.readable.len()];
            if known.get() != page && !is_readable(page * PAGE) {
                return Err(Error::Unreadable(at));
            }
            known.set(page);
        }
        // SAFETY: the kernel has just said that these pages can be read.
        unsafe { Unchecked::new() }.read(at, into)
    }
}

/// The kernel copies the new signal mask before it rejects the request.
fn is_readable(at: u64) -> bool {
    const NO_SUCH_REQUEST: i64 = -1;
    // SAFETY: the call fails either way, and changes nothing.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, NO_SUCH_REQUEST, at, 0u64, 8u64) };
    std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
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
