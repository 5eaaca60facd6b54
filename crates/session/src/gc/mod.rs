//! Pauses over time, from a GC log or a recording.

mod charts;
mod columns;
mod html;
mod jfr;
mod logs;
mod recording;
mod report;
mod words;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tenure_files::{Archive, Kind};
use tenure_logs::gc::{Timeline, UnknownLine};
use tenure_profile::Recording;

pub use self::columns::{Column, columns, place};
pub use self::report::GcReport;
pub use self::words::{KIND_HEADINGS, PAUSE_HEADINGS, millis};
use crate::recording::is_recording;
use crate::{Answer, Caveats, DebugOptions, Session, UsageError};

/// What the files held.
pub struct GcInput {
    paths: Vec<PathBuf>,
    timeline: Timeline,
    unknown_count: u64,
    unknown: Vec<UnknownLine>,
    caveats: Caveats,
    recording: Option<Recording>,
}

impl GcInput {
    /// `jvm` chooses one of the JVMs in a capture of several.
    pub fn read(session: &Session, paths: &[PathBuf], jvm: Option<&str>) -> Result<GcInput> {
        if let [path] = paths
            && (is_recording(path) || is_archive_without_gc_log(path))
        {
            let message = "a recording has one JVM; leave out --jvm";
            ensure!(jvm.is_none(), UsageError(message.into()));
            let recording = session.open_recording(path, &DebugOptions::default())?;
            return Ok(GcInput::of_recording(recording, paths));
        }
        logs::read(paths, jvm, &session.user.progress())
    }

    pub(crate) fn of_recording(recording: Recording, paths: &[PathBuf]) -> GcInput {
        GcInput {
            paths: paths.to_vec(),
            timeline: recording::timeline(&recording),
            unknown_count: 0,
            unknown: Vec::new(),
            caveats: crate::recording::caveats(&recording),
            recording: Some(recording),
        }
    }

    /// `limit` bounds the longest pauses.
    pub fn report(&self, limit: Option<usize>) -> Answer<GcReport<'_>> {
        Answer::new(GcReport::of(self, limit), self.caveats.clone())
    }

    /// The report with its charts, as one HTML document.
    pub fn page(&self, limit: Option<usize>) -> String {
        html::page(&GcReport::of(self, limit), &self.paths, &self.caveats)
    }
}

fn is_archive_without_gc_log(path: &Path) -> bool {
    let (mut has_recording, mut has_log) = (false, false);
    let _ = Archive::at(path).map(|archive| {
        archive.each_member(|member| {
            has_recording |= matches!(member.kind, Kind::Recording | Kind::Jfr);
            has_log |= member.kind == Kind::Log;
            Ok(())
        })
    });
    has_recording && !has_log
}
