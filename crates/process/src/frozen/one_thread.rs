//! What only a tracer can learn, from one thread that stands still for microseconds.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use libc::c_int;

use super::ptrace::{self, State};
use super::{await_release, tracer_thread};
use crate::procfs::Status;
use crate::{Pid, processor};

const POLL: Duration = Duration::from_micros(100);

pub enum Delivery {
    Delivered,
    /// The handler did not run.
    Withheld,
}

/// The thread's seccomp filters, the oldest first.
pub fn seccomp_filters(thread: Pid) -> io::Result<Vec<Vec<libc::sock_filter>>> {
    tracing(thread, || {
        ptrace::interrupt(thread)?;
        let signal = await_stop(thread)?;
        let filters = (0..).map_while(|index| ptrace::seccomp_filter(thread, index).transpose());
        let filters = filters.collect();
        ptrace::detach(thread, signal);
        filters
    })
}

/// Sends a signal that the process catches to one of its threads, and stops that thread at the first
/// instruction of the handler. The handler runs only if `is_wanted` says so of its address.
pub fn signal_if_handled_by(
    process: Pid,
    thread: Pid,
    signal: c_int,
    is_wanted: &(dyn Fn(u64) -> bool + Sync),
) -> io::Result<Delivery> {
    let memory = std::fs::File::open(process.entry("mem"))?;
    if Status::of(thread).map_err(io::Error::other)?.blocks(signal) {
        return Ok(Delivery::Withheld);
    }
    tracing(thread, || {
        ptrace::signal_thread(process, thread, signal)?;
        loop {
            match await_stop(thread)? {
                arrived if arrived == signal => break,
                other => ptrace::resume(thread, other)?,
            }
        }
        ptrace::step(thread, signal)?;
        await_stop(thread)?;
        let mut registers = ptrace::register_words(thread)?;
        let at_entry = processor::host()?.registers(&registers);
        let delivery = if is_wanted(at_entry.pc) {
            Delivery::Delivered
        } else {
            // The handler's return leads to `sigreturn`, which restores all that the kernel saved.
            let mut top_of_stack = [0; 8];
            memory.read_exact_at(&mut top_of_stack, at_entry.sp)?;
            processor::host()?.return_at_once(&mut registers, u64::from_le_bytes(top_of_stack));
            ptrace::set_register_words(thread, &mut registers)?;
            Delivery::Withheld
        };
        ptrace::detach(thread, 0);
        Ok(delivery)
    })
}

/// After a failure of `work`, the kernel lets the thread go as the tracer thread ends.
fn tracing<T: Send>(thread: Pid, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    await_release(thread);
    std::thread::scope(|scope| {
        let trace = || ptrace::trace(thread).and_then(|()| work());
        let tracer = tracer_thread().spawn_scoped(scope, trace)?;
        tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Returns the signal that the thread was about to take, or 0.
fn await_stop(thread: Pid) -> io::Result<c_int> {
    loop {
        match ptrace::state(thread) {
            State::Running => std::thread::sleep(POLL),
            State::Stopped { signal } => return Ok(signal),
            State::Gone => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
        }
    }
}
