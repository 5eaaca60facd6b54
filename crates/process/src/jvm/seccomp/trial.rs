//! Tries the agent's kind of fork in our own process.

#![allow(unsafe_code, reason = "the C library has no wrapper for a clone without flags")]

pub fn can_fork() -> bool {
    // SAFETY: the child only exits, and the parent passes no pointers.
    unsafe {
        match libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) {
            0 => libc::_exit(0),
            -1 => false,
            child => libc::waitpid(child as libc::pid_t, std::ptr::null_mut(), libc::__WALL) > 0,
        }
    }
}
