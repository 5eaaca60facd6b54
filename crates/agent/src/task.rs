//! The current thread as the kernel knows it, for hooks that may not ask the JVM.
#![allow(unsafe_code, reason = "system calls, and errno")]

use std::ffi::CStr;

use tenure_recording::{Thread, ThreadId};

use crate::context::Context;
use crate::journal::Fingerprint;

pub fn id() -> u32 {
    // SAFETY: it takes no argument and cannot fail. glibc has gettid only since 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The kernel keeps 15 bytes of a name.
#[derive(Clone, Copy, Default)]
pub struct Task {
    id: u32,
    name: [u8; 16],
}

impl Task {
    pub fn current() -> Task {
        let mut name = [0; 16];
        // SAFETY: the kernel writes 16 bytes at most.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        Task { id: id(), name }
    }

    pub fn define(self, context: &Context) -> ThreadId {
        let record = |id| {
            let name = CStr::from_bytes_until_nul(&self.name).unwrap_or_default();
            Thread { id: ThreadId(id), name: name.to_string_lossy().into(), tid: Some(self.id) }
        };
        ThreadId(context.journal().define(Fingerprint::of(("task", self.id, self.name)), record))
    }
}

/// The caller of a hooked function may be about to read `errno`.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the place is this thread's own, for as long as it runs.
    unsafe {
        let place = libc::__errno_location();
        let before = place.read();
        let result = work();
        place.write(before);
        result
    }
}
