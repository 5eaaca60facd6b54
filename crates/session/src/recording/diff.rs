//! Which allocation sites and native leaks grew between two recordings.

use std::path::Path;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_profile::{Recording, SiteChange, View, compare};

use crate::{Answer, Caveats, UsageError};

/// Past this ratio of lengths, the sums mislead.
const UNLIKE_LENGTHS: f64 = 1.2;

#[derive(Serialize, JsonSchema)]
pub struct RecordingDiff {
    pub live: bool,
    pub old: RecordingTotals,
    pub new: RecordingTotals,
    pub bytes_delta: i64,
    pub sites: Vec<SiteChange>,
    /// Of native memory that was not freed.
    pub native_bytes_delta: i64,
    pub native_sites: Vec<SiteChange>,
    /// Whether allocations, native memory and JNI references were recorded.
    #[serde(skip)]
    pub recorded: [bool; 3],
}

#[derive(Serialize, JsonSchema)]
pub struct RecordingTotals {
    pub bytes: u64,
    pub samples: u64,
    pub seconds: f64,
    pub native_unfreed_bytes: u64,
    pub jni_global_refs: u64,
}

impl RecordingDiff {
    /// `rows` bounds each list of sites.
    pub fn read(
        old: &Path,
        new: &Path,
        rows: usize,
        has_budget: bool,
    ) -> Result<Answer<RecordingDiff>> {
        let recordings = [Recording::open(old)?, Recording::open(new)?];
        let live = recordings[0].is_live();
        if live != recordings[1].is_live() {
            bail!(UsageError(
                "only one of the recordings was made with --live; record both alike".into()
            ));
        }
        let events =
            |it: &Recording| [View::Alloc, View::Native, View::References].map(|view| it.has(view));
        let recorded = events(&recordings[0]);
        if recorded != events(&recordings[1]) {
            bail!(UsageError("the recordings have different events; give both the same -e".into()));
        }
        if has_budget && recorded[..2] == [false; 2] {
            bail!(UsageError("--max-growth needs recordings with -e alloc or -e nativemem".into()));
        }
        let mut caveats = Caveats::default();
        for (path, recording) in [old, new].iter().zip(&recordings) {
            caveats.include(&path.display().to_string(), &super::caveats(recording));
        }
        let mut sites = compare(&recordings[0].top_sites(), &recordings[1].top_sites());
        let [old, new] = recordings.each_ref().map(RecordingTotals::of);
        if recorded[0]
            && !live
            && old.seconds.max(new.seconds) > UNLIKE_LENGTHS * old.seconds.min(new.seconds)
        {
            caveats.warnings.push(format!(
            "the recordings cover {:.1} s and {:.1} s; their sums compare only if both did the same work",
            old.seconds, new.seconds
        ));
        }
        let mut native_sites = compare(&recordings[0].leak_sites(), &recordings[1].leak_sites());
        sites.truncate(rows);
        native_sites.truncate(rows);
        let bytes_delta = new.bytes.wrapping_sub(old.bytes) as i64;
        let native_bytes_delta =
            new.native_unfreed_bytes.wrapping_sub(old.native_unfreed_bytes) as i64;
        let diff = RecordingDiff {
            live,
            bytes_delta,
            old,
            new,
            sites,
            native_bytes_delta,
            native_sites,
            recorded,
        };
        Ok(Answer::new(diff, caveats))
    }

    /// On the Java heap and in native memory together.
    pub fn growth(&self) -> i64 {
        self.bytes_delta.saturating_add(self.native_bytes_delta)
    }
}

impl RecordingTotals {
    fn of(recording: &Recording) -> RecordingTotals {
        let total = recording.total();
        RecordingTotals {
            bytes: total.bytes,
            samples: total.samples,
            seconds: recording.length().as_secs_f64(),
            native_unfreed_bytes: recording.native_memory().unfreed_bytes,
            jni_global_refs: recording.ledger().global_ref_count,
        }
    }
}
