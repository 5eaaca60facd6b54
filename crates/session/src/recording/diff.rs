//! Which allocation sites and native leaks grew between two recordings.

use std::path::Path;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::budgets::{Budget, Grown, GrowthBudgets};
use tenure_profile::{Format, Recording, SiteChange, View, compare};

use crate::{Answer, Caveats, DebugOptions, Session, UsageError};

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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<Budget>,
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
        session: &Session,
        old: &Path,
        new: &Path,
        rows: usize,
        budgets: GrowthBudgets,
    ) -> Result<Answer<RecordingDiff>> {
        let open = |path| session.open_recording(path, &DebugOptions::default());
        let recordings = [open(old)?, open(new)?];
        check_alike(&recordings[0], &recordings[1])?;
        let (live, recorded) = (recordings[0].is_live(), events(&recordings[0]));
        if budgets.is_any() && recorded[..2] == [false; 2] {
            bail!(UsageError("a budget needs recordings with -e alloc or -e nativemem".into()));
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
        let before = old.bytes.saturating_add(old.native_unfreed_bytes);
        let growth = new.bytes.saturating_add(new.native_unfreed_bytes).wrapping_sub(before) as i64;
        let grown = sites.iter().chain(&native_sites).map(|site| {
            let place = site.origin().map(|frame| format!(" at {frame}")).unwrap_or_default();
            Grown { name: format!("{}{place}", site.class), growth: site.bytes_delta, path: None }
        });
        let budgets = budgets.check(before, growth, grown);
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
            budgets,
            recorded,
        };
        Ok(Answer::new(diff, caveats))
    }
}

fn events(recording: &Recording) -> [bool; 3] {
    [View::Alloc, View::Native, View::References].map(|view| recording.has(view))
}

/// What only one of two recordings measures would pass for growth.
fn check_alike(old: &Recording, new: &Recording) -> Result<()> {
    if old.is_live() != new.is_live() {
        bail!(UsageError(
            "only one of the recordings was made with --live; record both alike".into()
        ));
    }
    if events(old) != events(new) {
        bail!(UsageError("the recordings have different events; give both the same -e".into()));
    }
    Ok(())
}

impl Session {
    /// A whole HTML document.
    pub fn flame_graph_of_growth(&self, old: &Path, new: &Path) -> Result<String> {
        let [old, new] = [old, new].map(|path| self.open_recording(path, &DebugOptions::default()));
        let (old, new, mut page) = (old?, new?, Vec::new());
        check_alike(&old, &new)?;
        new.profile_of_growth(&old).write(Format::Html, &mut page)?;
        Ok(String::from_utf8(page)?)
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
