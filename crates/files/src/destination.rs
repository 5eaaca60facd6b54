//! The one rule for what an output may replace.
//!
//! An input is never changed, under any of its names. Another file is replaced only if it is what
//! an earlier run could have written, or plain text that is no log.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::draft::folder_of;
use crate::{Access, Draft, Kind};

/// Linux gives up after as many.
const MAX_LINKS: usize = 40;
/// These name a file that the shell has opened for us, which must be written and not replaced.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

/// What is about to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A report, a page, a picture or collapsed stacks.
    Text,
    Pprof,
    Parquet,
    Library,
    /// Without `force`, a dump replaces nothing.
    Dump {
        force: bool,
    },
    /// The caller keeps an earlier recording under another name.
    Recording,
    /// The caller appends to an earlier series.
    Series,
}

impl Content {
    fn may_take_the_place_of(self, existing: Kind) -> bool {
        match existing {
            Kind::Empty | Kind::Text => true,
            Kind::Core | Kind::Jfr | Kind::Log | Kind::Zip | Kind::Tar | Kind::Phd => false,
            Kind::Dump | Kind::Unknown => self == Content::Dump { force: true },
            Kind::Recording => self == Content::Recording,
            Kind::Series => self == Content::Series,
            Kind::Elf => self == Content::Library,
            Kind::Parquet => self == Content::Parquet,
            Kind::Pprof => self == Content::Pprof,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is an input, and an input is never changed; name another file", .0.display())]
    IsInput(PathBuf),
    #[error("{} is {kind}, which this command never writes over; name another file", .path.display())]
    Protected { path: PathBuf, kind: Kind },
    #[error("{} exists; pass --force to replace it", .0.display())]
    Exists(PathBuf),
    #[error("cannot write {}", .path.display())]
    Write { path: PathBuf, source: io::Error },
}

/// A path that has passed the rule.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As the user gave it.
    path: PathBuf,
    /// The file that a symbolic link names is replaced, and the link stays. `None` for a stream.
    target: Option<PathBuf>,
    content: Content,
}

impl Destination {
    /// Call this before the work, so that a mistake costs no time and no pause of a JVM.
    /// Among `inputs`, `-` is standard input.
    pub fn check(path: &Path, content: Content, inputs: &[&Path]) -> Result<Destination, Error> {
        let mut destination = Destination { path: path.to_owned(), target: None, content };
        let is_stream = match path.metadata() {
            Ok(metadata) if metadata.is_dir() => {
                return Err(destination.failure(ErrorKind::IsADirectory.into()));
            }
            Ok(metadata) => !metadata.is_file(),
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            Err(error) => return Err(destination.failure(error)),
        };
        if handle(path).is_some_and(|output| is_among(&output, inputs)) {
            return Err(Error::IsInput(path.to_owned()));
        }
        if !is_stream && !DESCRIPTORS.iter().any(|name| path.starts_with(name)) {
            destination.target = Some(follow_links(path));
            destination.check_existing()?;
        }
        Ok(destination)
    }

    /// Fails now if no file can be made there.
    pub fn writable(self) -> Result<Destination, Error> {
        self.draft(Access::Private)?;
        Ok(self)
    }

    /// As the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path at the end of any symbolic links.
    pub fn real_path(&self) -> &Path {
        self.target.as_deref().unwrap_or(&self.path)
    }

    /// Writes the whole file, or leaves the old one as it was.
    pub fn write(
        &self,
        access: Access,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            fill(&mut out).and_then(|()| out.flush()).map_err(|error| self.failure(error))
        };
        match self.draft(access)? {
            Some(draft) => fill(&draft.file).and_then(|()| self.publish(draft)),
            None => fill(&self.append()?),
        }
    }

    /// `None` for a pipe or a device, which `append` opens.
    pub fn draft(&self, access: Access) -> Result<Option<Draft>, Error> {
        let Some(target) = &self.target else { return Ok(None) };
        let create = || {
            let draft = Draft::create_in(&std::path::absolute(folder_of(target))?, access)?;
            // A file that the user has closed to others stays closed.
            if let (Access::Shared, Ok(old)) = (access, target.metadata()) {
                let _ = draft.file.set_permissions(old.permissions());
            }
            Ok(Some(draft))
        };
        create().map_err(|error| self.failure(error))
    }

    pub fn append(&self) -> Result<File, Error> {
        let file = File::options().create(true).append(true).open(&self.path);
        file.map_err(|error| self.failure(error))
    }

    /// Applies the rule once more, since a file may have appeared while we worked.
    pub fn publish(&self, draft: Draft) -> Result<(), Error> {
        self.check_existing()?;
        let published = match self.content {
            Content::Dump { force: false } => draft.publish_new(self.real_path()),
            _ => draft.publish(self.real_path()),
        };
        published.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::Exists(self.path.clone()),
            _ => self.failure(error),
        })
    }

    pub fn failure(&self, source: io::Error) -> Error {
        Error::Write { path: self.path.clone(), source }
    }

    fn check_existing(&self) -> Result<(), Error> {
        let Ok(metadata) = self.real_path().metadata() else { return Ok(()) };
        let (path, kind) = (self.path.clone(), Kind::of(self.real_path()).unwrap_or(Kind::Unknown));
        match self.content {
            Content::Dump { force: false }
                if Content::Dump { force: true }.may_take_the_place_of(kind) =>
            {
                Err(Error::Exists(path))
            }
            content if !content.may_take_the_place_of(kind) => Err(Error::Protected { path, kind }),
            Content::Dump { .. } | Content::Library => Ok(()),
            // A rename would get past the file's own protection.
            _ if metadata.permissions().readonly() => {
                Err(self.failure(ErrorKind::PermissionDenied.into()))
            }
            _ => Ok(()),
        }
    }
}

/// Refuses standard output that the shell has pointed at an input, as `>>` does.
pub fn check_standard_output(inputs: &[&Path]) -> Result<(), Error> {
    match Handle::stdout() {
        Ok(output) if is_regular(&output) && is_among(&output, inputs) => {
            Err(Error::IsInput("standard output".into()))
        }
        _ => Ok(()),
    }
}

fn is_among(output: &Handle, inputs: &[&Path]) -> bool {
    let open = |input: &&Path| match *input == Path::new("-") {
        true => Handle::stdin().ok(),
        false => handle(input),
    };
    inputs.iter().filter_map(open).any(|input| input == *output)
}

/// Only a regular file is opened, because opening a pipe can block.
fn handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

fn is_regular(handle: &Handle) -> bool {
    handle.as_file().metadata().is_ok_and(|metadata| metadata.is_file())
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(next) = path.read_link() else { break };
        path = folder_of(&path).join(next);
    }
    path
}
