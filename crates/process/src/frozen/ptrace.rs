//! The ptrace calls. All of them must come from one thread.

#![allow(unsafe_code, reason = "no safe wrapper of ptrace is among our dependencies")]

use std::io;
use std::ptr::null_mut;

use libc::{c_int, c_void};

use crate::{Pid, Registers, processor};

/// The C libraries differ in the type of a request.
#[cfg(target_env = "musl")]
type Request = c_int;
#[cfg(not(target_env = "musl"))]
type Request = libc::c_uint;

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
    trace(thread).and_then(|()| interrupt(thread))
}

/// The thread runs on.
pub fn trace(thread: Pid) -> io::Result<()> {
    request(libc::PTRACE_SEIZE, thread, 0)
}

pub fn interrupt(thread: Pid) -> io::Result<()> {
    request(libc::PTRACE_INTERRUPT, thread, 0)
}

/// Lets a stopped thread run, and take `signal` unless that is 0.
pub fn resume(thread: Pid, signal: c_int) -> io::Result<()> {
    request(libc::PTRACE_CONT, thread, signal)
}

/// Lets a stopped thread take `signal`, and stops it again on entry to the handler.
pub fn step(thread: Pid, signal: c_int) -> io::Result<()> {
    request(libc::PTRACE_SINGLESTEP, thread, signal)
}

pub fn signal_thread(process: Pid, thread: Pid, signal: c_int) -> io::Result<()> {
    // SAFETY: this call takes no pointers.
    check(unsafe { libc::syscall(libc::SYS_tgkill, process.0, thread.0, signal) })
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
    Ok(processor::host()?.registers(&register_words(thread)?))
}

pub fn register_words(thread: Pid) -> io::Result<Vec<u64>> {
    let mut words = vec![0; processor::host()?.register_words()];
    transfer_registers(libc::PTRACE_GETREGSET, thread, &mut words).map(|()| words)
}

pub fn set_register_words(thread: Pid, words: &mut [u64]) -> io::Result<()> {
    transfer_registers(libc::PTRACE_SETREGSET, thread, words)
}

fn transfer_registers(direction: Request, thread: Pid, words: &mut [u64]) -> io::Result<()> {
    let mut buffer =
        libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
    let set = libc::NT_PRSTATUS as usize;
    // SAFETY: the kernel touches at most iov_len bytes, of a slice that outlives the call.
    check(unsafe { libc::ptrace(direction, thread.0, set, &raw mut buffer) })
}

/// `None` past the last filter of a stopped thread.
pub fn seccomp_filter(thread: Pid, index: usize) -> io::Result<Option<Vec<libc::sock_filter>>> {
    const PTRACE_SECCOMP_GET_FILTER: Request = 0x420c;
    let blank = libc::sock_filter { code: 0, jt: 0, jf: 0, k: 0 };
    let mut program = vec![blank; libc::BPF_MAXINSNS as usize];
    // SAFETY: no filter has more instructions than the buffer holds.
    let length =
        unsafe { libc::ptrace(PTRACE_SECCOMP_GET_FILTER, thread.0, index, program.as_mut_ptr()) };
    match check(length) {
        Ok(()) => Ok(Some(program[..length as usize].to_vec())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn detach(thread: Pid, signal: c_int) {
    let _ = request(libc::PTRACE_DETACH, thread, signal);
}

/// For the requests whose data is a number.
fn request(kind: Request, thread: Pid, data: c_int) -> io::Result<()> {
    // SAFETY: these requests take no pointers.
    check(unsafe { libc::ptrace(kind, thread.0, null_mut::<c_void>(), data as usize) })
}

fn check(result: libc::c_long) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
