//! A file that gets its name only once it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{Builder, NamedTempFile, TempPath};

use crate::remover::Remover;

const PREFIX: &str = ".tenure-";
const SUFFIX: &str = ".unfinished";
/// A named draft that is younger than this may be about to be locked.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);

/// Who may read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Mode 0600, for every file with a heap's values.
    Private,
    /// As the user's umask says.
    Shared,
}

pub struct Draft {
    pub file: File,
    /// Where the system allows it there is none, so that even SIGKILL leaves nothing.
    /// A draft with a name is locked, which tells it from one that a killed command left.
    name: Option<TempPath>,
    folder: PathBuf,
    _remover: Option<Remover>,
}

impl Draft {
    pub fn create_in(folder: &Path, access: Access) -> io::Result<Draft> {
        remove_abandoned(folder);
        let (file, name) = match nameless::create(folder, access) {
            Ok(file) => (file, None),
            Err(_) => {
                let (file, name) = named(folder, access)?.into_parts();
                (file, Some(name))
            }
        };
        let _remover = name.as_deref().and_then(Remover::start);
        Ok(Draft { file, name, folder: folder.to_owned(), _remover })
    }

    /// A private draft of `path`, which is a file of our own such as one in the cache.
    pub fn private_for(path: &Path) -> io::Result<Draft> {
        Draft::create_in(folder_of(path), Access::Private)
    }

    /// A path by which this process can read the draft, for as long as it lasts.
    pub fn path_for_reading(&self) -> PathBuf {
        self.unlock_for_readers();
        self.name.as_deref().map_or_else(|| nameless::by_descriptor(&self.file), Path::to_owned)
    }

    /// On Windows a lock keeps out every reader but its own handle.
    fn unlock_for_readers(&self) {
        if cfg!(windows) {
            let _ = self.file.unlock();
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Becomes `file`, and private, if `move_to` can move that to the path it is given.
    pub fn replace_with(&mut self, file: &File, move_to: impl FnOnce(&Path) -> bool) -> bool {
        let (Ok(file), Ok(spare)) = (file.try_clone(), named(&self.folder, Access::Private)) else {
            return false;
        };
        let _ = file.try_lock();
        let private =
            spare.as_file().metadata().and_then(|it| file.set_permissions(it.permissions()));
        let moved = private.is_ok() && move_to(spare.path());
        if moved {
            (self.file, self.name) = (file, Some(spare.into_temp_path()));
        }
        moved
    }

    /// Takes the name `path`, in place of any file that has it.
    pub fn publish(mut self, path: &Path) -> io::Result<()> {
        self.publish_and_keep_open(path)
    }

    /// As `publish`, for a file that is still being read.
    pub fn publish_and_keep_open(&mut self, path: &Path) -> io::Result<()> {
        self.unlock_for_readers();
        if self.name.is_none() && nameless::link(&self.file, path).is_ok() {
            return Ok(());
        }
        // Some filesystems report a full disk only now, and the old file must outlive that.
        if path.exists() {
            self.file.sync_data()?;
        }
        let link = |spare: &Path| nameless::link(&self.file, spare);
        let name = match self.name.take() {
            Some(name) => name,
            None => builder().make_in(&self.folder, link)?.into_temp_path(),
        };
        Ok(name.persist(path)?)
    }

    /// Takes the name `path`, or fails with `AlreadyExists`.
    pub fn publish_new(self, path: &Path) -> io::Result<()> {
        match self.name {
            Some(name) => Ok(name.persist_noclobber(path)?),
            None => nameless::link(&self.file, path),
        }
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).suffix(SUFFIX);
    builder
}

#[cfg(unix)]
fn mode(access: Access) -> u32 {
    match access {
        Access::Private => 0o600,
        Access::Shared => 0o666,
    }
}

#[cfg_attr(not(unix), allow(unused))]
fn named(folder: &Path, access: Access) -> io::Result<NamedTempFile> {
    let mut builder = builder();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode(access)));
    let file = builder.tempfile_in(folder)?;
    // Where locks do not work, `remove_abandoned` cannot get one either, and removes nothing.
    let _ = file.as_file().try_lock();
    Ok(file)
}

/// Removes the named drafts that outlived both their command and its `Remover`.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_draft = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
        let is_old = |metadata: fs::Metadata| {
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            metadata.is_file() && age > Some(MIN_ABANDONED_AGE)
        };
        // NFS locks only a file that is open for writing.
        let open = || File::options().write(true).open(entry.path());
        if entry.file_name().to_str().is_some_and(is_draft)
            && entry.metadata().is_ok_and(is_old)
            && open().is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{Access, File, Path, PathBuf, io, mode};

    pub fn create(folder: &Path, access: Access) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = open(folder, flags, Mode::from_raw_mode(mode(access)))?.into();
        // Without /proc it could never be named.
        std::fs::metadata(by_descriptor(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, by_descriptor(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    pub fn by_descriptor(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{Access, File, Path, PathBuf, io};

    pub fn by_descriptor(_file: &File) -> PathBuf {
        unreachable!("every draft has a name here")
    }

    pub fn create(_folder: &Path, _access: Access) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
