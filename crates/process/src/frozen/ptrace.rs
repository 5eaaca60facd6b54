//! The ptrace calls. All of them must come from one thread.

#![allow(unsafe_code, reason = "no safe wrapper of ptrace is among our dependencies")]

use std::io;
use std::ptr::null_mut;

use libc::{c_int, c_void};

use crate::x86_64::REGISTER_BYTES;
use crate::{Pid, Registers};

/// What has become of a traced thread.
pub enum State {
    Running,
    /// `signal` is one that the thread was about to take, or 0.
    Stopped {
        signal: c_int,
    },
    Gone,
}

/// Traces a thread and asks it to stop. Neither step sends a signal, so nothing outlasts the tracer.
pub fn seize(thread: Pid) -> io::Result<()> {
    // SAFETY: these requests take no pointers.
    unsafe {
        check(libc::ptrace(libc::PTRACE_SEIZE, thread.0, null_mut::<c_void>(), 0usize))?;
        check(libc::ptrace(libc::PTRACE_INTERRUPT, thread.0, null_mut::<c_void>(), 0usize))
    }
}

/// Looks without consuming the stop: the kernel then still delivers the thread's signal if we die.
pub fn state(thread: Pid) -> State {
    let options = libc::WSTOPPED | libc::WEXITED | libc::__WALL | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: siginfo_t is plain integers, and waitid fills the fields of a child's status.
    let (result, waited, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let result = libc::waitid(libc::P_PID, thread.0, &mut info, options);
        (result, info.si_pid(), info.si_code, info.si_status())
    };
    match code {
        _ if result != 0 => State::Gone,
        _ if waited == 0 => State::Running,
        libc::CLD_TRAPPED if status >> 8 == 0 => State::Stopped { signal: status },
        libc::CLD_TRAPPED | libc::CLD_STOPPED => State::Stopped { signal: 0 },
        _ => State::Gone,
    }
}

pub fn registers(thread: Pid) -> io::Result<Registers> {
    let mut bytes = [0; REGISTER_BYTES];
    let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let set = libc::NT_PRSTATUS as usize;
    // SAFETY: the kernel writes at most iov_len bytes, into an array that outlives the call.
    check(unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread.0, set, &raw mut buffer) })?;
    Ok(Registers::from_kernel(&bytes))
}

pub fn detach(thread: Pid, signal: c_int) {
    // SAFETY: this request takes no pointers.
    unsafe { libc::ptrace(libc::PTRACE_DETACH, thread.0, null_mut::<c_void>(), signal as usize) };
}

fn check(result: libc::c_long) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
