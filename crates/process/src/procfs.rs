//! What `/proc` says of a process.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::{Error, Mapping, Result};

/// A process or thread id in our own pid namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub u32);

impl fmt::Display for Pid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::str::FromStr for Pid {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Pid, Self::Err> {
        text.parse().map(Pid)
    }
}

impl Pid {
    /// Every process that we can see.
    pub fn all() -> Vec<Pid> {
        numbered_entries(Path::new("/proc"))
    }

    pub(crate) fn threads(self) -> Vec<Pid> {
        numbered_entries(&self.entry("task"))
    }

    pub(crate) fn entry(self, name: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{self}/{name}"))
    }

    /// Our way to a path that this process names.
    pub(crate) fn outside(self, path: &Path) -> PathBuf {
        self.entry("root").join(path.strip_prefix("/").unwrap_or(path))
    }

    pub(crate) fn read(self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.entry(name)).map_err(|error| self.explain(name, error))
    }

    pub(crate) fn explain(self, name: &str, source: io::Error) -> Error {
        match source.kind() {
            ErrorKind::PermissionDenied => Error::Denied(self),
            ErrorKind::NotFound => Error::NoProcess(self),
            _ if source.raw_os_error() == Some(libc::ESRCH) => Error::NoProcess(self),
            _ => Error::Io { action: format!("read {}", self.entry(name).display()), source },
        }
    }
}

fn numbered_entries(folder: &Path) -> Vec<Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// `/proc/PID/status` at one moment.
pub(crate) struct Status(String);

impl Status {
    pub fn of(pid: Pid) -> Result<Status> {
        Ok(Status(String::from_utf8_lossy(&pid.read("status")?).into_owned()))
    }

    fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        let line = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        line.unwrap_or_default().split_whitespace()
    }

    pub fn numbers(&self, key: &str) -> impl Iterator<Item = u32> {
        self.words(key).filter_map(|word| word.parse().ok())
    }

    /// The id in the process's own pid namespace.
    pub fn inner_id(&self) -> Option<u32> {
        self.numbers("NSpid").last()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.words("State").next(), Some("Z" | "X"))
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.words("State").next(), Some("T" | "t"))
    }

    pub fn catches(&self, signal: libc::c_int) -> bool {
        let mask = self.words("SigCgt").next().and_then(|mask| u64::from_str_radix(mask, 16).ok());
        mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
    }
}

/// The mappings of a process, in address order.
pub fn mappings(pid: Pid) -> Result<Vec<Mapping>> {
    Ok(parse_mappings(&pid.read("maps")?))
}

pub(crate) fn parse_mappings(text: &[u8]) -> Vec<Mapping> {
    text.split(|&byte| byte == b'\n').filter_map(parse_mapping).collect()
}

fn parse_mapping(line: &[u8]) -> Option<Mapping> {
    let mut columns = line.splitn(6, |&byte| byte == b' ');
    let mut text = || std::str::from_utf8(columns.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let ((start, end), access, offset) = (text()?.split_once('-')?, text()?, text()?);
    let mut mapping = Mapping {
        start: hex(start)?,
        end: hex(end)?,
        writable: access.contains('w'),
        executable: access.contains('x'),
        shared: access.contains('s'),
        offset: hex(offset)?,
        ..Mapping::default()
    };
    let name = columns.nth(2).unwrap_or_default().trim_ascii_start();
    if name.starts_with(b"/") {
        mapping.name_file(name);
    }
    Some(mapping)
}
