//! What `/proc` says of a process.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Error, Mapping, Pid, Result};

impl Pid {
    pub fn own() -> Pid {
        Pid(std::process::id())
    }

    /// Every process that we can see.
    pub fn all() -> Vec<Pid> {
        numbered_entries(Path::new("/proc"))
    }

    pub(crate) fn threads(self) -> Vec<Pid> {
        numbered_entries(&self.entry("task"))
    }

    /// Whether this is the name of the thread or process.
    pub(crate) fn is_named(self, name: &str) -> bool {
        self.read("comm").is_ok_and(|own| own.strip_suffix(b"\n") == Some(name.as_bytes()))
    }

    /// The time since the process began.
    pub(crate) fn age(self) -> Option<Duration> {
        // The start is the 22nd field. The second is a name in parentheses, which may hold anything.
        let stat = String::from_utf8_lossy(&self.read("stat").ok()?).into_owned();
        let ticks: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(22 - 3)?.parse().ok()?;
        let started = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        // Not /proc/uptime, which some containers replace with their own.
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        Some(Duration::try_from(now).ok()?.saturating_sub(started))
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

    /// `/proc/meminfo` has the same form.
    pub fn of_host_memory() -> Status {
        Status(fs::read_to_string("/proc/meminfo").unwrap_or_default())
    }

    fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        let line = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        line.unwrap_or_default().split_whitespace()
    }

    pub fn numbers(&self, key: &str) -> impl Iterator<Item = u32> {
        self.words(key).filter_map(|word| word.parse().ok())
    }

    /// The value of a line that is in kB.
    pub fn bytes(&self, key: &str) -> Option<u64> {
        self.words(key).next()?.parse::<u64>().ok()?.checked_mul(1024)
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

    pub fn is_stopped_by_tracer(&self) -> bool {
        self.words("State").next() == Some("t")
    }

    /// The thread that traces this one, if we can see it.
    pub fn tracer(&self) -> Option<Pid> {
        self.numbers("TracerPid").find(|&id| id != 0).map(Pid)
    }

    pub fn catches(&self, signal: libc::c_int) -> bool {
        self.has_signal("SigCgt", signal)
    }

    pub fn blocks(&self, signal: libc::c_int) -> bool {
        self.has_signal("SigBlk", signal)
    }

    pub fn ignores(&self, signal: libc::c_int) -> bool {
        self.has_signal("SigIgn", signal)
    }

    fn has_signal(&self, key: &str, signal: libc::c_int) -> bool {
        let mask = self.words(key).next().and_then(|mask| u64::from_str_radix(mask, 16).ok());
        mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
    }
}

/// Whether this process ignores a signal, as under `nohup`. A handler would undo that.
pub fn is_signal_ignored(signal: libc::c_int) -> bool {
    Status::of(Pid::own()).is_ok_and(|status| status.ignores(signal))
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
