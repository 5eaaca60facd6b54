//! Joins the huge pages that writes during a snapshot have split.
#![allow(unsafe_code, reason = "calls madvise")]

use std::io::Read;
use std::os::unix::net::UnixStream;

/// From Linux 6.1 on. The `libc` crate has it only for glibc.
const MADV_COLLAPSE: libc::c_int = 25;

/// Takes ranges from the client until it has sent all.
pub fn collapse(mut client: &UnixStream) {
    let mut words = [[0; 8]; 2];
    while client.read_exact(words.as_flattened_mut()).is_ok() {
        let [start, length] = words.map(usize::from_ne_bytes);
        // SAFETY: the advice changes no contents, and fails where nothing is mapped.
        unsafe { libc::madvise(start as *mut libc::c_void, length, MADV_COLLAPSE) };
    }
}
