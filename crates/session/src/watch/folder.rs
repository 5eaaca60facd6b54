//! The folder of dumps, which never holds more than its bound.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::steps::Failure;
use super::{WatchRequest, now};
use crate::journal::{DumpReason, Entry, Journal, journals_at};

const PREFIX: &str = "watch-";
/// So many dumps from incidents stay, and so many others beside those that are needed for a comparison.
const KEPT_INCIDENTS: usize = 3;
const KEPT_OTHERS: usize = 1;

pub struct DumpFolder {
    pub path: PathBuf,
    bound: u64,
    latest_size: u64,
    /// The dumps of this watch and of those that it succeeds, the oldest first. No other is ever removed.
    own: Vec<(String, DumpReason)>,
    /// With those that have been removed.
    pub count: u32,
}

impl DumpFolder {
    pub fn open(request: &WatchRequest) -> Result<DumpFolder> {
        let path = request.output.clone();
        let free = std::fs::create_dir_all(&path)
            .and_then(|()| Ok(rustix::fs::statvfs(&path)?))
            .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
            .with_context(|| format!("cannot keep dumps in {}", path.display()))?;
        let bound = request.max_disk.unwrap_or_else(|| (free + held(&path)) / 2);
        Ok(DumpFolder {
            own: left_by_earlier_watches(&path),
            path,
            bound,
            latest_size: 0,
            count: 0,
        })
    }

    pub fn name(pid: u32, ending: &str) -> String {
        format!("{PREFIX}{pid}-{}.{ending}", now().replace([':', '-'], ""))
    }

    /// The most that the next dump may take. The JVM is not troubled for one that is all but sure to be thrown away.
    pub fn room(&self) -> Result<u64, Failure> {
        let room = self.bound.saturating_sub(held(&self.path));
        if room > self.latest_size { Ok(room) } else { Err(Failure::Full(room)) }
    }

    pub fn add(&mut self, file: String, reason: DumpReason, bytes: u64) {
        self.own.push((file, reason));
        (self.latest_size, self.count) = (bytes, self.count + 1);
    }

    /// Removes the oldest dumps that are not `needed`, and more of them if the next would not fit.
    pub fn remove_old(&mut self, needed: &[&String]) {
        loop {
            let spare = |is_incident: bool| {
                let of_kind = move |it: &&(String, DumpReason)| {
                    (it.1 == DumpReason::Incident) == is_incident && !needed.contains(&&it.0)
                };
                self.own.iter().filter(of_kind).map(|(file, _)| file.clone()).collect::<Vec<_>>()
            };
            let (kept_others, kept_incidents) =
                if self.room().is_ok() { (KEPT_OTHERS, KEPT_INCIDENTS) } else { (0, 1) };
            let oldest = |files: Vec<String>, kept| (files.len() > kept).then(|| files[0].clone());
            let Some(file) =
                oldest(spare(false), kept_others).or(oldest(spare(true), kept_incidents))
            else {
                return;
            };
            let _ = std::fs::remove_file(self.path.join(&file));
            self.own.retain(|(other, _)| *other != file);
        }
    }
}

/// Otherwise a sidecar that restarts often would fill its bound with baselines.
fn left_by_earlier_watches(folder: &Path) -> Vec<(String, DumpReason)> {
    let ended = journals_at(folder).into_iter().filter(|it| !it.is_open && !it.header.keeps_dumps);
    let lines = ended.filter_map(|it| Journal::read(&it.path).ok()).flat_map(|it| it.lines);
    let dumps = lines.filter_map(|line| match line.entry {
        Entry::Dump { file, reason } => Some((file, reason)),
        _ => None,
    });
    let is_here =
        |file: &str| file.starts_with(PREFIX) && !file.contains('/') && folder.join(file).is_file();
    dumps.filter(|(file, _)| is_here(file)).collect()
}

/// Earlier watches' files count too, so that one in a restart loop cannot fill the disk.
fn held(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let dumps = entries.filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with(PREFIX) && (name.contains(".hprof") || name.ends_with(".tenure"))
    });
    dumps.filter_map(|dump| Some(dump.metadata().ok()?.len())).sum()
}
