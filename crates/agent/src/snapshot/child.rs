//! All that the copy of the JVM ever runs.
//!
//! It has one thread, and the locks of the others are held for good. So it makes system calls and
//! nothing else: no allocation, and no function that another library may have hooked. The calls
//! are old and common ones, since a seccomp filter may kill for one that it does not know.
#![allow(unsafe_code, reason = "raw system calls")]

use std::ffi::{CStr, c_long};
use std::os::fd::RawFd;

use tenure_recording::{SNAPSHOT_NAME, SnapshotReply};

/// Gives the call's result, or ends the process with its error number as the status.
macro_rules! must {
    ($call:ident $(, $argument:expr)*) => {
        match libc::syscall(libc::$call $(, $argument as usize)*) {
            -1 => exit(*libc::__errno_location()),
            result => result,
        }
    };
}

/// Makes a call whose failure changes nothing.
macro_rules! attempt {
    ($call:ident $(, $argument:expr)*) => {
        libc::syscall(libc::$call $(, $argument as usize)*)
    };
}

/// # Safety
/// This is a child that was just forked, with every signal blocked.
pub unsafe fn live(parent: u32, client: RawFd, is_killed_first: bool) -> ! {
    // SAFETY: each pointer is to a constant or a local, and no descriptor has another user here.
    unsafe {
        must!(SYS_prctl, libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if must!(SYS_getppid) != c_long::from(parent) {
            exit(libc::ESRCH);
        }
        attempt!(SYS_prctl, libc::PR_SET_NAME, SNAPSHOT_NAME.as_ptr());
        close_all_but(client);
        attempt!(SYS_chdir, c"/".as_ptr());

        if is_killed_first {
            let score = open(c"/proc/self/oom_score_adj", libc::O_WRONLY);
            must!(SYS_write, score, c"1000".as_ptr(), 4);
            attempt!(SYS_close, score);
        }

        // With this the command line needs neither the right to trace us nor our pid.
        let memory = open(c"/proc/self/mem", libc::O_RDONLY);
        let maps = open(c"/proc/self/maps", libc::O_RDONLY);
        let mut pipe: [RawFd; 2] = [0; 2];
        must!(SYS_pipe2, pipe.as_mut_ptr(), 0);
        send(client, SnapshotReply::MEMORY_LINE.as_bytes(), [memory, maps, pipe[1]]);
        for descriptor in [memory, maps, pipe[1], client] {
            attempt!(SYS_close, descriptor);
        }

        // What we unmap is the JVM's alone again, and it writes there without a copy.
        let mut range = [0u64; 2];
        while must!(SYS_read, pipe[0], range.as_mut_ptr(), 16) == 16 {
            attempt!(SYS_munmap, range[0], range[1]);
        }
        exit(libc::EPIPE)
    }
}

fn exit(status: i32) -> ! {
    loop {
        // SAFETY: takes no pointer.
        unsafe { attempt!(SYS_exit_group, status) };
    }
}

fn open(path: &CStr, flags: i32) -> RawFd {
    // SAFETY: the path is a C string.
    unsafe { must!(SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags) as RawFd }
}

/// # Safety
/// Nothing uses the descriptors afterwards.
unsafe fn close_all_but(kept: RawFd) {
    // Offsets in a `linux_dirent64`.
    const LENGTH_AT: usize = 16;
    const NAME_AT: usize = 19;
    // SAFETY: the caller's promise; the kernel fills no more than the buffer.
    unsafe {
        // Makes room, should the table be full.
        attempt!(SYS_close, RawFd::from(kept == 0));
        let folder = open(c"/proc/self/fd", libc::O_RDONLY);
        let mut buffer = [0u8; 4096];
        while let filled @ 1.. = must!(SYS_getdents64, folder, buffer.as_mut_ptr(), buffer.len()) {
            let mut entries = buffer.get(..filled as usize).unwrap_or_default();
            while let Some(&length) = entries.get(LENGTH_AT..).and_then(<[u8]>::first_chunk) {
                let name = entries.get(NAME_AT..).and_then(number);
                if let Some(descriptor) = name.filter(|&it| it != kept && it != folder) {
                    attempt!(SYS_close, descriptor);
                }
                entries = entries.get(u16::from_ne_bytes(length).into()..).unwrap_or_default();
            }
        }
        attempt!(SYS_close, folder);
    }
}

fn number(name: &[u8]) -> Option<RawFd> {
    CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?.parse().ok()
}

fn send(socket: RawFd, text: &[u8], descriptors: [RawFd; 3]) {
    #[repr(C)]
    struct Rights(libc::cmsghdr, [RawFd; 3]);
    let mut part = libc::iovec { iov_base: text.as_ptr().cast_mut().cast(), iov_len: text.len() };
    // SAFETY: both headers are plain data, and the kernel only reads what they point to.
    unsafe {
        let mut rights = Rights(std::mem::zeroed(), descriptors);
        rights.0.cmsg_len = libc::CMSG_LEN(size_of_val(&descriptors) as u32) as _;
        (rights.0.cmsg_level, rights.0.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&mut part, 1);
        message.msg_control = (&raw mut rights).cast();
        message.msg_controllen = size_of::<Rights>() as _;
        must!(SYS_sendmsg, socket, &raw const message, libc::MSG_NOSIGNAL);
    }
}
