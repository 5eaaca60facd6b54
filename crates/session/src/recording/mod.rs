//! Reports, comparisons and exports of recordings.

mod diff;
mod export;
mod report;

use std::path::Path;

use tenure_files::Kind;
use tenure_profile::Recording;

pub use self::diff::RecordingDiff;
pub use self::export::{FORMATS, WrittenProfile, format_of};
#[cfg(target_os = "linux")]
pub(crate) use self::export::{destination, write};
pub use self::report::RecordingReport;
use crate::Caveats;

pub fn is_recording(path: &Path) -> bool {
    Kind::of(path) == Some(Kind::Recording)
}

pub(crate) fn caveats(recording: &Recording) -> Caveats {
    Caveats { partial: recording.is_partial(), warnings: recording.warnings() }
}
