//! Finds journals, and reads what is whole of them.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Header, Line, VERSION};

const MAX_HEADER_BYTES: u64 = 16 << 10;
/// `watch` keeps a journal far smaller.
const MAX_BYTES: u64 = 256 << 20;

pub struct Journal {
    pub header: Header,
    pub lines: Vec<Line>,
    /// Those that make no sense, apart from a last one that a kill cut short.
    pub damaged_lines: usize,
}

/// A journal that was found, and not yet read.
pub struct Found {
    pub path: PathBuf,
    pub header: Header,
    /// A watch is writing to it.
    pub is_open: bool,
}

/// The journals in a folder, the oldest first; or the file itself, if it is one.
pub fn journals_at(path: &Path) -> Vec<Found> {
    let in_folder = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let found =
        in_folder.chain([path.to_owned()]).filter(|path| path.is_file()).filter_map(|path| {
            let (file, mut first) = (File::open(&path).ok()?, Vec::new());
            BufReader::new((&file).take(MAX_HEADER_BYTES)).read_until(b'\n', &mut first).ok()?;
            let header = serde_json::from_slice(&first).ok()?;
            Some(Found {
                header,
                is_open: matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
                path,
            })
        });
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|it| it.header.started_unix_ms);
    found
}

#[cfg(target_os = "linux")]
impl Found {
    /// The dumps that it names and that still lie beside it, the oldest first.
    pub fn dumps(&self) -> Vec<(String, super::DumpReason)> {
        let lines = Journal::read(&self.path).into_iter().flat_map(|it| it.lines);
        let dumps = lines.filter_map(|line| match line.entry {
            super::Entry::Dump { file, reason } => Some((file, reason)),
            _ => None,
        });
        let is_here = |file: &str| {
            let is_own = file.starts_with(super::FILE_PREFIX) && !file.contains('/');
            is_own && self.path.with_file_name(file).is_file()
        };
        dumps.filter(|(file, _)| is_here(file)).collect()
    }
}

impl Journal {
    pub fn read(path: &Path) -> Result<Journal> {
        let (name, mut text) = (path.display(), Vec::new());
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut text))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(
            (text.len() as u64) < MAX_BYTES,
            "{name} is larger than any series that `tenure watch` writes"
        );
        let mut lines = text.split_inclusive(|&byte| byte == b'\n');
        let header: Header = serde_json::from_slice(lines.next().unwrap_or_default())
            .with_context(|| format!("{name} is no series of `tenure watch`"))?;
        ensure!(
            header.tenure_watch <= VERSION,
            "{name} was written by a later version of tenure; read it with that one"
        );
        let mut journal = Journal { header, lines: Vec::new(), damaged_lines: 0 };
        for line in lines.filter(|line| !line.trim_ascii().is_empty()) {
            match serde_json::from_slice(line) {
                Ok(line) => journal.lines.push(line),
                Err(_) => journal.damaged_lines += usize::from(line.ends_with(b"\n")),
            }
        }
        Ok(journal)
    }
}
