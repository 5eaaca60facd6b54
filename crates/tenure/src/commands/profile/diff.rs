//! `diff` on two recordings: which allocation sites and native leaks grew.

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tenure_profile::{Recording, SiteChange, View, compare};

use super::stack_text;
use crate::commands::Global;
use crate::exit::{OVER_BUDGET, UsageError};
use crate::output::{self, Caveats};
use crate::text::{STRONG, bytes, count, printable};

const TEXT_ROWS: usize = 10;
/// Past this ratio of lengths, the sums mislead.
const UNLIKE_LENGTHS: f64 = 1.2;

#[derive(Serialize)]
struct Diff {
    live: bool,
    old: Side,
    new: Side,
    bytes_delta: i64,
    sites: Vec<SiteChange>,
    /// Of native memory that was not freed.
    native_bytes_delta: i64,
    native_sites: Vec<SiteChange>,
    #[serde(skip)]
    recorded: [bool; 3],
}

#[derive(Serialize)]
struct Side {
    bytes: u64,
    samples: u64,
    seconds: f64,
    native_unfreed_bytes: u64,
    jni_global_refs: u64,
}

pub fn diff(
    old: &Path,
    new: &Path,
    limit: Option<usize>,
    max_growth: Option<u64>,
    global: &Global,
) -> Result<ExitCode> {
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
    if max_growth.is_some() && recorded[..2] == [false; 2] {
        bail!(UsageError("--max-growth needs recordings with -e alloc or -e nativemem".into()));
    }
    let mut caveats = Caveats::default();
    for (path, recording) in [old, new].iter().zip(&recordings) {
        caveats.partial |= recording.is_partial();
        let warnings = recording.warnings().into_iter();
        caveats.warnings.extend(warnings.map(|warning| format!("{}: {warning}", path.display())));
    }
    let mut sites = compare(&recordings[0].top_sites(), &recordings[1].top_sites());
    let [old, new] = recordings.each_ref().map(Side::of);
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
    let rows = limit.unwrap_or(if global.json { usize::MAX } else { TEXT_ROWS });
    sites.truncate(rows);
    native_sites.truncate(rows);
    let bytes_delta = new.bytes.wrapping_sub(old.bytes) as i64;
    let native_bytes_delta = new.native_unfreed_bytes.wrapping_sub(old.native_unfreed_bytes) as i64;
    let growth = bytes_delta.saturating_add(native_bytes_delta);
    let diff =
        Diff { live, bytes_delta, old, new, sites, native_bytes_delta, native_sites, recorded };
    output::print(global, &diff, &caveats, Diff::text)?;
    let Some(budget) = max_growth else { return Ok(ExitCode::SUCCESS) };
    if u64::try_from(growth).is_ok_and(|growth| growth > budget) {
        output::tell(&format!("{} is over the budget of {}", signed(growth), bytes(budget)));
        return Ok(ExitCode::from(OVER_BUDGET));
    }
    ensure!(
        !caveats.partial,
        "a recording is partial, so it cannot show that the growth is within --max-growth; record again"
    );
    Ok(ExitCode::SUCCESS)
}

impl Side {
    fn of(recording: &Recording) -> Side {
        let total = recording.total();
        Side {
            bytes: total.bytes,
            samples: total.samples,
            seconds: recording.length().as_secs_f64(),
            native_unfreed_bytes: recording.native_memory().unfreed_bytes,
            jni_global_refs: recording.ledger().global_ref_count,
        }
    }
}

impl Diff {
    fn text(&self) -> String {
        let (old, new) = (&self.old, &self.new);
        let heap = format!(
            "{STRONG}{} {}{STRONG:#}: from {} in {:.1} s to {} in {:.1} s\n\n{}",
            signed(self.bytes_delta),
            if self.live { "survived" } else { "allocated" },
            bytes(old.bytes),
            old.seconds,
            bytes(new.bytes),
            new.seconds,
            grown(&self.sites),
        );
        let native = format!(
            "{STRONG}{} of native memory not freed{STRONG:#}: from {} to {}\n\n{}",
            signed(self.native_bytes_delta),
            bytes(old.native_unfreed_bytes),
            bytes(new.native_unfreed_bytes),
            grown(&self.native_sites),
        );
        let references = format!(
            "{STRONG}JNI global references not deleted{STRONG:#}: from {} to {}\n",
            count(old.jni_global_refs),
            count(new.jni_global_refs),
        );
        let parts = [heap, native, references].into_iter().zip(self.recorded);
        parts.filter_map(|(text, recorded)| recorded.then_some(text)).collect::<Vec<_>>().join("\n")
    }
}

fn grown(sites: &[SiteChange]) -> String {
    let mut text = String::new();
    for (number, site) in (1..).zip(sites.iter().filter(|site| site.bytes_delta > 0)) {
        let _ = write!(
            text,
            "{number:>3}. {STRONG}{}  {}{STRONG:#}, from {} to {} ({} and {} samples)\n{}",
            printable(&site.class),
            signed(site.bytes_delta),
            bytes(site.old_bytes),
            bytes(site.new_bytes),
            count(site.old_samples),
            count(site.new_samples),
            stack_text(&site.stack, site.origin()),
        );
    }
    if text.is_empty() { "No site grew.\n".to_owned() } else { text }
}

fn signed(delta: i64) -> String {
    format!("{}{}", if delta < 0 { '-' } else { '+' }, bytes(delta.unsigned_abs()))
}
