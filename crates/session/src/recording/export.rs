//! A recording as a flame graph, collapsed stacks or pprof.

use std::path::Path;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_files::{Access, Content, Destination};
use tenure_profile::{Detail, Format, Recording, View};
use tenure_words::{bytes, counted, printable};

use super::caveats;
use crate::output::{self, is_standard_output};
use crate::{Answer, DebugOptions, Session};

pub const FORMATS: &str = ".html, .svg, .collapsed or .pb.gz";

/// A profile that was written, and its totals.
#[derive(Serialize, JsonSchema)]
pub struct WrittenProfile {
    pub output: String,
    live: bool,
    bytes: u64,
    samples: u64,
    dropped_samples: u64,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    native_unfreed_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jni_global_refs: Option<u64>,
    #[serde(skip)]
    has_alloc: bool,
}

impl Session {
    pub fn export_recording(
        &self,
        path: &Path,
        debug: &DebugOptions,
        output: &Path,
        format: Format,
        detail: Detail,
    ) -> Result<Answer<WrittenProfile>> {
        let destination = destination(output, format, &[path])?;
        let recording = self.open_recording(path, debug)?;
        write(&recording, format, detail, destination.as_ref())?;
        Ok(WrittenProfile::of(&recording, output))
    }
}

pub fn format_of(path: &Path) -> Option<Format> {
    if is_standard_output(path) { Some(Format::Collapsed) } else { Format::of(path) }
}

/// `None` is standard output.
pub fn destination(path: &Path, format: Format, inputs: &[&Path]) -> Result<Option<Destination>> {
    let content = if matches!(format, Format::Pprof) { Content::Pprof } else { Content::Text };
    output::destination(Some(path), content, inputs)
}

pub fn write(
    recording: &Recording,
    format: Format,
    detail: Detail,
    destination: Option<&Destination>,
) -> Result<()> {
    if let Some(view) = detail.view.filter(|&view| !recording.has(view)) {
        bail!("the recording has no {}; record with -e {}", view.name(), view.event());
    }
    let profile = recording.profile(detail);
    match destination {
        Some(file) => Ok(file.write(Access::Shared, |out| profile.write(format, out))?),
        None => Ok(profile.write(format, std::io::stdout().lock())?),
    }
}

impl WrittenProfile {
    pub fn of(recording: &Recording, output: &Path) -> Answer<WrittenProfile> {
        let total = recording.total();
        let written = WrittenProfile {
            output: output.to_string_lossy().into_owned(),
            live: recording.is_live(),
            bytes: total.bytes,
            samples: total.samples,
            dropped_samples: recording.dropped_samples(),
            seconds: recording.length().as_secs_f64(),
            native_unfreed_bytes: recording
                .has(View::Native)
                .then(|| recording.native_memory().unfreed_bytes),
            jni_global_refs: recording
                .has(View::References)
                .then(|| recording.ledger().global_ref_count),
            has_alloc: recording.has(View::Alloc),
        };
        Answer::new(written, caveats(recording))
    }

    pub fn sentence(&self) -> String {
        let heap = self.has_alloc.then(|| {
            let fate = if self.live { "survived" } else { "allocated" };
            format!("{} {fate} ({})", bytes(self.bytes), counted(self.samples, "sample", "samples"))
        });
        let native =
            self.native_unfreed_bytes.map(|it| format!("{} of native memory not freed", bytes(it)));
        let references = self.jni_global_refs.map(|count| {
            format!(
                "{} not deleted",
                counted(count, "JNI global reference", "JNI global references")
            )
        });
        let found: Vec<_> = [heap, native, references].into_iter().flatten().collect();
        format!("Wrote {}, {:.1} s: {}", printable(&self.output), self.seconds, found.join(", "))
    }
}
