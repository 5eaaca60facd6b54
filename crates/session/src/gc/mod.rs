//! Pauses over time, from a GC log or a recording.

mod columns;
mod html;
mod logs;
mod recording;
mod report;
mod words;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tenure_logs::gc::{Timeline, UnknownLine};
use tenure_profile::Recording;

pub use self::columns::{Column, columns, place};
pub use self::report::GcReport;
pub use self::words::{KIND_HEADINGS, PAUSE_HEADINGS, millis};
use crate::recording::is_recording;
use crate::{Answer, Caveats, Session, UsageError};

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
        match paths {
            [path] if is_recording(path) => {
                let message = "a recording has one JVM; leave out --jvm";
                ensure!(jvm.is_none(), UsageError(message.into()));
                Ok(recording::input(Recording::open(path)?, paths))
            }
            paths => logs::read(paths, jvm, &session.user.progress()),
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
