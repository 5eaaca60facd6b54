//! A folder in the JVM's filesystem.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat2};
use rustix::io::Errno;

use crate::Pid;

/// Held open, so that it can be cleaned after the JVM and its mounts are gone.
pub struct Folder {
    pub handle: OwnedFd,
    /// As the JVM names it.
    pub inside: PathBuf,
}

impl Folder {
    pub fn open(pid: Pid, inside: &Path) -> io::Result<Folder> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = open(pid.entry("root"), flags, Mode::empty())?;
        // A container's absolute links must be followed from its root, not from ours.
        let handle = match openat2(root, inside, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
            // Before Linux 5.6, or under an old seccomp profile.
            Err(Errno::NOSYS | Errno::PERM) => open(pid.outside(inside), flags, Mode::empty()),
            opened => opened,
        }?;
        Ok(Folder { handle, inside: inside.to_owned() })
    }

    /// The JVM's working folder.
    pub fn current(pid: Pid) -> io::Result<Folder> {
        Folder::open(pid, &pid.entry("cwd").read_link()?)
    }

    /// Our way to it, short enough for a socket's address.
    pub fn path(&self) -> PathBuf {
        PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()))
    }
}
