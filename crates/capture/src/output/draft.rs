//! A file of mode 0600 that gets its name only once it is whole.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

pub struct Draft {
    pub file: File,
    /// Where the system allows it there is none, so that even SIGKILL leaves nothing.
    name: Option<TempPath>,
    folder: PathBuf,
}

fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".tenure-").suffix(".unfinished");
    builder
}

impl Draft {
    pub fn create_in(folder: &Path) -> io::Result<Draft> {
        let (file, name) = match nameless::create(folder) {
            Ok(file) => (file, None),
            Err(_) => {
                let (file, name) = builder().tempfile_in(folder)?.into_parts();
                (file, Some(name))
            }
        };
        Ok(Draft { file, name, folder: folder.to_owned() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Becomes `file`, if `move_to` can move that to the path it is given.
    pub fn replace_with(&mut self, file: &File, move_to: impl FnOnce(&Path) -> bool) -> bool {
        let (Ok(file), Ok(spare)) = (file.try_clone(), builder().tempfile_in(&self.folder)) else {
            return false;
        };
        let private =
            spare.as_file().metadata().and_then(|it| file.set_permissions(it.permissions()));
        let moved = private.is_ok() && move_to(spare.path());
        if moved {
            (self.file, self.name) = (file, Some(spare.into_temp_path()));
        }
        moved
    }

    pub fn publish(self, path: &Path, replace: bool) -> io::Result<()> {
        let link = |spare: &Path| nameless::link(&self.file, spare);
        let name = match self.name {
            Some(name) => name,
            None => builder().make_in(&self.folder, link)?.into_temp_path(),
        };
        Ok(if replace { name.persist(path) } else { name.persist_noclobber(path) }?)
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, io};

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = open(folder, flags, Mode::RUSR | Mode::WUSR)?.into();
        // Without /proc it could never be named.
        std::fs::metadata(by_descriptor(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, by_descriptor(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn by_descriptor(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, io};

    pub fn create(_folder: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
