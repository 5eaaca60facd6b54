//! The copy of the JVM, as its parent knows it.
#![allow(unsafe_code, reason = "forks without the C library, and waits for such a child")]

use std::io;
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::null_mut;

use super::child;
use crate::Result;

/// Who asks for a copy, and how.
pub struct Terms {
    pub client: UnixStream,
    /// Whether the kernel should kill the copy before any other process.
    pub is_killed_first: bool,
}

/// Killed and reaped when dropped.
pub struct Child {
    /// None once reaped, when the number may be another's.
    pid: Option<libc::pid_t>,
}

impl Child {
    /// The child sends `client` its descriptors, and ends when those are closed.
    pub fn fork(Terms { client, is_killed_first }: &Terms) -> Result<Child> {
        // The safepoint may have been long in coming.
        if has_left(client) {
            return Err("the command line has left".into());
        }
        let parent = std::process::id();
        // SAFETY: the sets are plain data. The child takes no signal, and never returns.
        let pid = unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            // Unlike `fork`, this runs no handlers and takes none of malloc's locks. With no exit
            // signal, the application gets no SIGCHLD and its own `wait` does not see the child.
            let pid = libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize);
            if pid == 0 {
                child::live(parent, client.as_raw_fd(), *is_killed_first);
            }
            let pid = if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(pid) };
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            pid
        };
        let pid = pid.map_err(|error| format!("the JVM cannot fork: {error}"))?;
        Ok(Child { pid: Some(pid as libc::pid_t) })
    }

    /// Fails once the child has ended, and says how.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.wait(libc::WNOHANG) else { return Ok(()) };
        Err(match (status.signal(), status.code()) {
            (Some(signal), _) => format!("the JVM's copy was killed by signal {signal}"),
            (_, code) => {
                let error = io::Error::from_raw_os_error(code.unwrap_or_default());
                format!("the JVM's copy cannot use its /proc/self: {error}")
            }
        })?
    }

    /// None while it lives.
    fn wait(&mut self, options: i32) -> Option<ExitStatus> {
        let mut status = libc::SIGKILL;
        while let Some(pid) = self.pid {
            // SAFETY: `status` is a valid place.
            match unsafe { libc::waitpid(pid, &mut status, options | libc::__WALL) } {
                0 => return None,
                -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                _ => self.pid = None,
            }
        }
        Some(ExitStatus::from_raw(status))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (None, Some(pid)) = (self.wait(libc::WNOHANG), self.pid) {
            // SAFETY: the number is our child's until we reap it.
            unsafe { libc::kill(pid, libc::SIGKILL) };
            self.wait(0);
        }
    }
}

fn has_left(client: &UnixStream) -> bool {
    let mut watched = libc::pollfd { fd: client.as_raw_fd(), events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: one valid entry.
    unsafe { libc::poll(&mut watched, 1, 0) > 0 }
}
