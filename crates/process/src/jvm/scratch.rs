//! A private folder in the JVM's own filesystem, for files that it reads or writes.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FallocateFlags, StatVfsMountFlags, fallocate, fstatvfs};
use tempfile::TempDir;
use tenure_files::DiskReserve;

use super::Jvm;
use super::folder::Folder;
use super::owner::Owner;
use crate::error::Doing;
use crate::{Error, Result};

const PREFIX: &str = ".tenure-scratch-";
/// An unlocked folder of this age was left by a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// Filesystems of the volumes that a container with a read-only root may have.
const VOLUME_TYPES: [&str; 7] = ["ext4", "ext3", "xfs", "btrfs", "zfs", "overlay", "tmpfs"];

/// What a scratch folder must allow.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// Loading a library from it.
    Executable,
    /// This much room, on a disk: files in memory count against a container's limit.
    Disk { bytes: u64 },
}

/// Removed with its files when dropped.
pub struct Scratch {
    // In the order of dropping: the folder's path goes through its parent's handle.
    folder: TempDir,
    parent: Folder,
    owner: Owner,
    _lock: File,
}

impl Jvm {
    pub fn scratch(&self, need: Need) -> Result<Scratch> {
        self.scratch_near(None, need)
    }

    /// As `scratch`, but in `ours`, a folder of this process, if the JVM has it too and can write there.
    pub fn scratch_near(&self, ours: Option<&Path>, need: Need) -> Result<Scratch> {
        let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        let shared = (ours.and_then(|path| path.canonicalize().ok()))
            .filter(|path| identity(path) == identity(&self.outside(path)));
        let usual = ["/tmp", "/var/tmp"].map(PathBuf::from);
        let current = self.pid.entry("cwd").read_link().ok();
        let mut rejected = Vec::new();
        let mut tried = HashSet::new();
        for path in shared.into_iter().chain(usual).chain(current).chain(self.volumes()) {
            if !tried.insert(path.clone()) {
                continue;
            }
            match Folder::open(self, &path).and_then(|it| Scratch::create_in(it, &self.owner, need))
            {
                Ok(scratch) => return Ok(scratch),
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {}
                Err(reason) => rejected.push(format!("{}: {reason}", path.display())),
            }
        }
        let purpose = match need {
            Need::Executable => "a library".to_owned(),
            Need::Disk { bytes } => format!("a file of {} MiB", bytes.div_ceil(1 << 20)),
        };
        Err(Error::NoFolder { pid: self.pid, purpose, rejected })
    }

    /// The mounts of a JVM in a container. On the host, the usual folders are enough.
    fn volumes(&self) -> Vec<PathBuf> {
        if self.pid.entry("ns/mnt").read_link().ok() == fs::read_link("/proc/self/ns/mnt").ok() {
            return Vec::new();
        }
        let volume = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, path, kind, options, ..] if options.starts_with("rw") => {
                let system =
                    ["/dev", "/proc", "/sys"].iter().any(|it| Path::new(path).starts_with(it));
                (VOLUME_TYPES.contains(&kind) && !system).then(|| path.replace(r"\040", " ").into())
            }
            _ => None,
        };
        let mounts = self.pid.read("mounts").unwrap_or_default();
        String::from_utf8_lossy(&mounts).lines().filter_map(volume).collect()
    }
}

impl Scratch {
    fn create_in(parent: Folder, owner: &Owner, need: Need) -> io::Result<Scratch> {
        let (folder, lock) = owner.act(|| {
            remove_abandoned(&parent.path());
            check(&parent, need)?;
            let mut builder = tempfile::Builder::new();
            let folder = (builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700)))
                .tempdir_in(parent.path())
                .map_err(|error| error.kind())?;
            let lock = open_folder(folder.path())?;
            let _ = lock.try_lock();
            Ok((folder, lock))
        })?;
        Ok(Scratch { folder, parent, owner: owner.clone(), _lock: lock })
    }

    /// The path of a file here, as the JVM sees it.
    pub fn inside(&self, name: &str) -> PathBuf {
        self.parent.inside.join(self.folder.path().file_name().unwrap_or_default()).join(name)
    }

    /// A new file of the JVM's user, open for reading and writing.
    fn create(&self, name: &str) -> Result<File> {
        self.open_with(name, File::options().read(true).write(true).create_new(true).mode(0o600))
    }

    /// Opens a file for reading.
    pub fn open(&self, name: &str) -> Result<File> {
        self.open_with(name, File::options().read(true))
    }

    /// Writes a file, and gives its path as the JVM sees it.
    pub fn place(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.inside(name);
        self.create(name)?.write_all(bytes).doing(|| format!("write {}", path.display()))?;
        Ok(path)
    }

    /// The total length of the files here.
    pub fn bytes(&self) -> u64 {
        let files = fs::read_dir(self.folder.path()).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    pub fn disk_reserve(&self) -> DiskReserve {
        DiskReserve::on(self.folder.path())
    }

    /// Frees the disk space of the files here, while the JVM may still write to them.
    pub fn discard_contents(&self) {
        for entry in fs::read_dir(self.folder.path()).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Ok(file) = self.open_with(&name.to_string_lossy(), File::options().write(true))
            else {
                continue;
            };
            // The length stays, since the dumper loops for ever over a part that it finds shorter.
            let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&file, flags, 0, file.metadata().map_or(0, |it| it.len()));
        }
    }

    /// Moves a file of our own user to a path of ours, when that takes no copy.
    pub fn move_out(&self, name: &str, to: &Path) -> bool {
        self.owner.user == rustix::process::geteuid()
            && fs::rename(self.folder.path().join(name), to).is_ok()
    }

    fn open_with(&self, name: &str, options: &mut OpenOptions) -> Result<File> {
        let options = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        (self.owner.act(|| options.open(self.folder.path().join(name))))
            .doing(|| format!("open {} in the JVM's filesystem", self.inside(name).display()))
    }
}

fn check(folder: &Folder, need: Need) -> io::Result<()> {
    let volume = fstatvfs(&folder.handle)?;
    let free = DiskReserve::on(&folder.path()).spare_bytes();
    Err(io::Error::other(match need {
        Need::Executable if volume.f_flag.contains(StatVfsMountFlags::NOEXEC) => {
            "mounted noexec".to_owned()
        }
        Need::Disk { .. } if crate::is_in_memory(&folder.handle) => {
            "tmpfs, which counts as the JVM's memory".to_owned()
        }
        Need::Disk { bytes } if free < bytes => format!("only {} MiB free to use", free >> 20),
        _ => return Ok(()),
    }))
}

fn open_folder(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path)
}

fn remove_abandoned(parent: &Path) {
    let is_abandoned = |path: &Path| {
        let folder = open_folder(path).ok()?;
        let age = folder.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        Some(age > ABANDONED_AFTER && folder.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_scratch = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_scratch && is_abandoned(&entry.path()) == Some(true) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
