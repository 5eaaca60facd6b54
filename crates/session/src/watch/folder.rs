//! The folder of dumps, which never holds more than its bound.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::steps::Failure;
use super::upload::failed_upload_mark;
use super::{WatchRequest, now};
use crate::journal::{DumpReason, FILE_PREFIX, journals_at};

/// So many dumps from incidents stay, and so many others beside those that are needed for a comparison.
const KEPT_INCIDENTS: usize = 3;
const KEPT_OTHERS: usize = 1;

pub struct DumpFolder {
    pub path: PathBuf,
    bound: u64,
    latest_size: u64,
    /// The dumps of this watch and of those that it succeeds, the oldest first. No other is ever removed.
    own: Vec<OwnDump>,
    /// The number of the JVM that is being watched.
    jvm: usize,
    /// With those that have been removed.
    pub count: u32,
}

struct OwnDump {
    file: String,
    reason: DumpReason,
    jvm: usize,
}

impl DumpFolder {
    pub fn open(request: &WatchRequest) -> Result<DumpFolder> {
        let path = request.output.clone();
        let free = std::fs::create_dir_all(&path)
            .and_then(|()| Ok(rustix::fs::statvfs(&path)?))
            .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
            .with_context(|| format!("cannot keep dumps in {}", path.display()))?;
        let bound = request.max_disk.unwrap_or_else(|| (free + held(&path)) / 2);
        let own = left_by_earlier_watches(&path);
        let jvm = own.last().map_or(0, |it| it.jvm);
        Ok(DumpFolder { path, bound, latest_size: 0, own, jvm, count: 0 })
    }

    pub fn start_next_jvm(&mut self) {
        self.jvm += 1;
    }

    pub fn name(pid: u32, ending: &str) -> String {
        format!("{FILE_PREFIX}{pid}-{}.{ending}", now().replace([':', '-'], ""))
    }

    /// The most that the next dump may take. The JVM is not troubled for one that is all but sure to be thrown away.
    pub fn room(&self) -> Result<u64, Failure> {
        let room = self.bound.saturating_sub(held(&self.path));
        if room > self.latest_size { Ok(room) } else { Err(Failure::Full(room)) }
    }

    pub fn add(&mut self, file: String, reason: DumpReason, bytes: u64) {
        self.own.push(OwnDump { file, reason, jvm: self.jvm });
        (self.latest_size, self.count) = (bytes, self.count + 1);
    }

    /// Removes the oldest dumps that are not `needed`, and more of them if the next would not fit.
    ///
    /// A dump whose upload failed is removed last, and only to make that room.
    pub fn remove_old(&mut self, needed: &[&String]) {
        loop {
            let has_room = self.room().is_ok();
            let pinned = if has_room { self.of_last_post_mortem() } else { Vec::new() };
            let oldest = |is_incident: bool, kept: usize| {
                let spare = self.own.iter().filter(|it| {
                    (it.reason == DumpReason::Incident) == is_incident
                        && !needed.contains(&&it.file)
                        && !pinned.contains(&&it.file)
                });
                spare.rev().skip(kept).map(|it| &it.file).collect::<Vec<_>>().into_iter().rev()
            };
            let (others, incidents) = if has_room { (KEPT_OTHERS, KEPT_INCIDENTS) } else { (0, 1) };
            let mark = |file: &String| failed_upload_mark(&self.path.join(file));
            let spare = oldest(false, others).chain(oldest(true, incidents));
            let (only_copies, uploaded): (Vec<_>, Vec<_>) = spare.partition(|it| mark(it).exists());
            let next = uploaded.first().or(only_copies.first().filter(|_| !has_room));
            let Some(file) = next.map(|&file| file.clone()) else { return };
            let _ = std::fs::remove_file(self.path.join(&file));
            let _ = std::fs::remove_file(mark(&file));
            self.own.retain(|it| it.file != file);
        }
    }

    /// The first and the last dump of the latest JVM that has ended and has more than a baseline.
    fn of_last_post_mortem(&self) -> Vec<&String> {
        let is_evidence = |it: &&OwnDump| it.jvm < self.jvm && it.reason != DumpReason::Baseline;
        let Some(last) = self.own.iter().rfind(is_evidence) else { return Vec::new() };
        let first = self.own.iter().find(|it| it.jvm == last.jvm);
        first.into_iter().chain([last]).map(|it| &it.file).collect()
    }
}

/// Otherwise a sidecar that restarts often would fill its bound with baselines.
fn left_by_earlier_watches(folder: &Path) -> Vec<OwnDump> {
    let ended = journals_at(folder).into_iter().filter(|it| !it.is_open && !it.header.keeps_dumps);
    let dumps = ended.enumerate().flat_map(|(jvm, journal)| {
        journal.dumps().into_iter().map(move |(file, reason)| OwnDump { file, reason, jvm })
    });
    dumps.collect()
}

/// Earlier watches' files count too, so that one in a restart loop cannot fill the disk.
fn held(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let dumps = entries.filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with(FILE_PREFIX) && (name.contains(".hprof") || name.ends_with(".tenure"))
    });
    dumps.filter_map(|dump| Some(dump.metadata().ok()?.len())).sum()
}

#[test]
fn restarts_do_not_push_out_the_evidence_of_the_jvm_that_leaked() {
    let place = tempfile::tempdir().unwrap();
    let (path, own) = (place.path().to_owned(), Vec::new());
    let mut folder = DumpFolder { path, bound: 100, latest_size: 0, own, jvm: 0, count: 0 };
    for (number, file) in
        ["baseline", "growth 1", "growth 2", "second", "third", "fourth"].into_iter().enumerate()
    {
        let is_growth = (1..3).contains(&number);
        if !is_growth {
            folder.start_next_jvm();
            folder.remove_old(&[]);
        }
        folder.add(
            file.into(),
            if is_growth { DumpReason::Growth } else { DumpReason::Baseline },
            0,
        );
    }
    let left: Vec<_> = folder.own.iter().map(|it| &it.file).collect();
    assert_eq!(left, ["baseline", "growth 2", "third", "fourth"]);
}

#[test]
fn a_dump_whose_upload_failed_stays_until_its_room_is_needed() {
    let place = tempfile::tempdir().unwrap();
    let (path, own) = (place.path().to_owned(), Vec::new());
    let mut folder = DumpFolder { path, bound: 100, latest_size: 0, own, jvm: 0, count: 0 };
    let files = [1, 2, 3].map(|number| format!("{FILE_PREFIX}{number}.hprof"));
    for file in &files {
        std::fs::write(place.path().join(file), [0; 10]).unwrap();
        folder.add(file.clone(), DumpReason::Growth, 10);
    }
    let left = || files.clone().map(|file| place.path().join(file).exists());
    std::fs::write(failed_upload_mark(&place.path().join(&files[0])), "").unwrap();
    for (bound, expected) in
        [(100, [true, false, true]), (25, [true, false, false]), (15, [false; 3])]
    {
        folder.bound = bound;
        folder.remove_old(&[]);
        assert_eq!(left(), expected, "{bound}");
    }
    assert_eq!(place.path().read_dir().unwrap().count(), 0);
}
