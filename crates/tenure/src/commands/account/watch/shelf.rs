//! The folder of dumps, which never holds more than its bound. Nothing in it is ever removed.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tenure_capture::{Job, Output};

use super::super::args::WatchArgs;
use super::super::series;
use crate::commands::capture::dump_pid;
use crate::output;
use crate::progress::Progress;
use crate::text::bytes;

const PREFIX: &str = "watch-";

#[derive(Debug, thiserror::Error)]
#[error(
    "a dump does not fit in the {} that is left of --max-disk; raise it, pass --gz 1, \
     or remove earlier dumps",
    bytes(*.0)
)]
pub struct Full(u64);

pub struct Stored {
    pub path: PathBuf,
    pub bytes: u64,
    pub method: &'static str,
    pub pause: Duration,
}

pub struct Shelf {
    folder: PathBuf,
    bound: u64,
    latest_size: u64,
}

impl Shelf {
    pub fn open(args: &WatchArgs) -> Result<Shelf> {
        let folder = args.output.clone();
        let free = std::fs::create_dir_all(&folder)
            .and_then(|()| Ok(rustix::fs::statvfs(&folder)?))
            .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
            .with_context(|| format!("cannot keep dumps in {}", folder.display()))?;
        let bound = args.max_disk.unwrap_or_else(|| (free + held(&folder)) / 2);
        Ok(Shelf { folder, bound, latest_size: 0 })
    }

    pub fn take(&mut self, args: &WatchArgs) -> Result<Stored> {
        let room = self.bound.saturating_sub(held(&self.folder));
        // The JVM is not troubled for a dump that is all but sure to be thrown away.
        if room <= self.latest_size {
            bail!(Full(room));
        }
        let (time, ending) = (series::now().replace([':', '-'], ""), args.gz.map(|_| ".gz"));
        let name = format!("{PREFIX}{}-{time}.hprof{}", args.pid, ending.unwrap_or_default());
        let path = self.folder.join(name);
        let file = Bounded::new(Output::file(&path, false)?, room);

        let progress = Progress::start();
        let update = |phase: &str, done, total| progress.update(phase, done, total);
        let mut job = Job::new(&update);
        job.gzip = args.gz;
        let taken = dump_pid(args.pid, &args.heap.process, &job, &mut Output::stream(file.clone()));
        let Some(file) = file.into_output() else { bail!(Full(room)) };
        let taken = taken?;
        self.latest_size = file.finish()?;
        taken.outcome.warnings.iter().for_each(|warning| output::warn(warning));
        Ok(Stored {
            path,
            bytes: self.latest_size,
            method: taken.method,
            pause: taken.outcome.pause,
        })
    }
}

/// Earlier watches' dumps count too, so that one in a restart loop cannot fill the disk.
fn held(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let dumps = entries.filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with(PREFIX) && name.contains(".hprof")
    });
    dumps.filter_map(|dump| Some(dump.metadata().ok()?.len())).sum()
}

/// An output with the bytes that it may still take. A write past them discards it.
#[derive(Clone)]
struct Bounded(Arc<Mutex<Option<(Output, u64)>>>);

impl Bounded {
    fn new(output: Output, room: u64) -> Bounded {
        Bounded(Arc::new(Mutex::new(Some((output, room)))))
    }

    fn into_output(self) -> Option<Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().map(|(output, _)| output)
    }
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.take_if(|(_, room)| *room < bytes.len() as u64);
        let (output, room) = state.as_mut().ok_or(io::ErrorKind::QuotaExceeded)?;
        output.write(bytes).inspect(|&written| *room -= written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
