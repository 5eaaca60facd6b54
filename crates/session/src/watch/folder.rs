//! The folder of dumps, which never holds more than its bound. Nothing in it is ever removed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tenure_capture::{Error, Job, Output};
use tenure_words::bytes;

use super::{DumpReason, WatchDump, WatchRequest, millis, now};
use crate::Session;
use crate::capture::dump_pid;

const PREFIX: &str = "watch-";

#[derive(Debug, thiserror::Error)]
#[error(
    "a dump does not fit in the {} that is left of --max-disk; raise it, pass --gz 1, \
     or remove earlier dumps",
    bytes(*.0)
)]
pub struct Full(u64);

pub struct DumpFolder {
    folder: PathBuf,
    bound: u64,
    latest_size: u64,
}

impl DumpFolder {
    pub fn open(request: &WatchRequest) -> Result<DumpFolder> {
        let folder = request.output.clone();
        let free = std::fs::create_dir_all(&folder)
            .and_then(|()| Ok(rustix::fs::statvfs(&folder)?))
            .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
            .with_context(|| format!("cannot keep dumps in {}", folder.display()))?;
        let bound = request.max_disk.unwrap_or_else(|| (free + held(&folder)) / 2);
        Ok(DumpFolder { folder, bound, latest_size: 0 })
    }

    pub fn take(
        &mut self,
        session: &Session,
        request: &WatchRequest,
        reason: DumpReason,
    ) -> Result<(PathBuf, WatchDump)> {
        let room = self.bound.saturating_sub(held(&self.folder));
        // The JVM is not troubled for a dump that is all but sure to be thrown away.
        if room <= self.latest_size {
            bail!(Full(room));
        }
        let (time, ending) = (now().replace([':', '-'], ""), request.gzip.map(|_| ".gz"));
        let name = format!("{PREFIX}{}-{time}.hprof{}", request.pid, ending.unwrap_or_default());
        let path = self.folder.join(name);
        let mut file = Output::file(&path, false)?.at_most(room);

        let progress = session.user.progress();
        let job = Job { gzip: request.gzip, ..Job::new(&progress) };
        let taken = match dump_pid(session, request.pid, &request.heap.capture, &job, &mut file) {
            Err(error) if matches!(error.downcast_ref(), Some(Error::OverLimit)) => {
                bail!(Full(room))
            }
            taken => taken?,
        };
        self.latest_size = file.finish()?;
        taken.outcome.warnings.iter().for_each(|warning| session.user.warn(warning));
        let event = WatchDump {
            time: now(),
            reason,
            path: path.to_string_lossy().into_owned(),
            bytes: self.latest_size,
            method: taken.method,
            method_reason: taken.reason.unwrap_or_default(),
            agent_loaded: taken.agent_loaded,
            pause_ms: millis(taken.outcome.pause),
        };
        Ok((path, event))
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
