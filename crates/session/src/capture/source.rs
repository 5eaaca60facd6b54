//! What a SOURCE names, and the options that go with it.

use std::ffi::OsStr;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tenure_files::{Archive, Draft, Kind};
use tenure_hprof::facts::Facts;

use crate::{Caveats, UsageError, cache};

#[derive(Clone, Default)]
pub struct CaptureOptions {
    /// Naming a method allows its pause.
    pub method: MethodChoice,
    pub allow_pause: bool,
    /// A larger copy of the JVM goes to disk.
    pub max_memory: Option<u64>,
    /// A build of the agent to load in place of the embedded one.
    pub agent: Option<PathBuf>,
    /// A copy of the filesystem that a core's JVM ran in.
    pub sysroot: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum MethodChoice {
    #[default]
    Auto,
    /// As `Auto`, where there is no room for a forked copy.
    WithoutFork,
    Snapshot,
    Copy,
    Freeze,
    Jvm,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Pid(u32),
    Core(&'a Path),
    /// A dump, standard input, or something that the reader will name for what it is.
    Other(&'a Path),
}

impl Source<'_> {
    pub fn of(source: &OsStr) -> Source<'_> {
        let path = Path::new(source);
        let digits = source.to_str().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(pid) if !path.is_file() => Source::Pid(pid),
            _ if Kind::of(path) == Some(Kind::Core) => Source::Core(path),
            _ => Source::Other(path),
        }
    }
}

pub fn is_pid(source: &OsStr) -> bool {
    matches!(Source::of(source), Source::Pid(_))
}

/// A SOURCE as an HPROF file.
#[derive(Default)]
pub struct Resolved {
    /// `-` is standard input.
    pub path: PathBuf,
    /// Thread states, when the file does not carry them.
    pub facts: Option<Facts>,
    /// What the file does not say of itself.
    pub caveats: Caveats,
    /// Under `--no-cache`: `path` works only while this lasts.
    pub(super) draft: Option<Draft>,
}

impl Resolved {
    pub(super) fn at(path: impl Into<PathBuf>) -> Resolved {
        Resolved { path: path.into(), ..Resolved::default() }
    }

    /// Whether `path` is of no use to a later command.
    pub fn is_temporary(&self) -> bool {
        self.draft.is_some()
    }
}

/// Tells whether a source that was opened earlier is still the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceVersion {
    Process(u32),
    /// It changes when the file is written or replaced.
    File(u64),
}

impl SourceVersion {
    /// Fails for a pipe or a device, which can be read only once.
    pub fn of(source: &Path) -> Result<SourceVersion> {
        if let Source::Pid(pid) = Source::of(source.as_os_str()) {
            return Ok(SourceVersion::Process(pid));
        }
        let file = Archive::at(source).map_or(source.to_owned(), |archive| archive.path);
        let message = format!("{} is no file; give the absolute path of one", source.display());
        ensure!(source != Path::new("-") && (file.is_file() || file.is_dir()), UsageError(message));
        Ok(SourceVersion::File(cache::fingerprint(&file, source)?))
    }

    pub fn is_process(self) -> bool {
        matches!(self, SourceVersion::Process(_))
    }
}
