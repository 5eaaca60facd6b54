//! A folder in the JVM's filesystem.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat, openat2};
use rustix::io::Errno;

use super::Jvm;

/// Held open, so that it can be cleaned after the JVM and its mounts are gone.
pub struct Folder {
    pub handle: OwnedFd,
    /// As the JVM names it.
    pub inside: PathBuf,
}

impl Folder {
    /// Fails where the JVM's user could not get there.
    pub fn open(jvm: &Jvm, inside: &Path) -> io::Result<Folder> {
        let (flags, mode) = (OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let root = open(jvm.pid.entry("root"), flags, mode)?;
        // A container's absolute links must be followed from its root, not from ours.
        let handle =
            jvm.owner.act(|| match openat2(&root, inside, flags, mode, ResolveFlags::IN_ROOT) {
                // Before Linux 5.6, under an old seccomp profile, or during a mount or a rename.
                Err(Errno::NOSYS | Errno::PERM | Errno::AGAIN) => Ok(openat(
                    &root,
                    Path::new(".").join(inside.strip_prefix("/").unwrap_or(inside)),
                    flags,
                    mode,
                )?),
                opened => Ok(opened?),
            })?;
        Ok(Folder { handle, inside: inside.to_owned() })
    }

    /// The JVM's working folder.
    pub fn current(jvm: &Jvm) -> io::Result<Folder> {
        Folder::open(jvm, &jvm.pid.entry("cwd").read_link()?)
    }

    /// Our way to it, short enough for a socket's address.
    pub fn path(&self) -> PathBuf {
        PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()))
    }
}
