//! Reports, comparisons and exports of recordings.

mod diff;
mod export;
mod report;

use std::path::Path;

use anyhow::Result;
use tenure_files::Kind;
use tenure_profile::{Recording, repository_files};

pub use self::diff::RecordingDiff;
pub(crate) use self::export::destination;
#[cfg(target_os = "linux")]
pub(crate) use self::export::write;
pub use self::export::{FORMATS, WrittenProfile, format_of};
pub use self::report::{RecordingFormat, RecordingReport};
use crate::archive::Wanted;
use crate::{Caveats, DebugOptions, Session};

impl Session {
    /// Whether a source is a recording, a repository of JFR chunks, or an archive with a recording and no heap.
    pub fn is_recording(&self, source: &Path) -> Result<bool> {
        Ok(is_recording(&self.unpack(source, Wanted::Heap)?))
    }

    pub(crate) fn open_recording(&self, source: &Path, debug: &DebugOptions) -> Result<Recording> {
        let path = self.unpack(source, Wanted::Recording)?;
        Ok(Recording::open_with(&path, &self.search(debug))?)
    }
}

pub(crate) fn is_recording(path: &Path) -> bool {
    matches!(Kind::of(path), Some(Kind::Recording | Kind::Jfr))
        || (path.is_dir() && !repository_files(path).is_empty())
}

pub(crate) fn caveats(recording: &Recording) -> Caveats {
    Caveats { partial: recording.is_partial(), warnings: recording.warnings() }
}
