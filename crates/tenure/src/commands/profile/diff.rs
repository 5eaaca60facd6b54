//! `diff` on two recordings: which allocation sites grew.

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;
use tenure_profile::{Recording, SiteChange, compare};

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
}

#[derive(Serialize)]
struct Side {
    bytes: u64,
    samples: u64,
    seconds: f64,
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
    let mut caveats = Caveats::default();
    for (path, recording) in [old, new].iter().zip(&recordings) {
        caveats.partial |= recording.is_partial();
        let warnings = recording.warnings().into_iter();
        caveats.warnings.extend(warnings.map(|warning| format!("{}: {warning}", path.display())));
    }
    let mut sites = compare(&recordings[0].top_sites(), &recordings[1].top_sites());
    let [old, new] = recordings.each_ref().map(Side::of);
    if !live && old.seconds.max(new.seconds) > UNLIKE_LENGTHS * old.seconds.min(new.seconds) {
        caveats.warnings.push(format!(
            "the recordings cover {:.1} s and {:.1} s; their sums compare only if both did the same work",
            old.seconds, new.seconds
        ));
    }
    sites.truncate(limit.unwrap_or(if global.json { usize::MAX } else { TEXT_ROWS }));
    let diff =
        Diff { live, bytes_delta: new.bytes.wrapping_sub(old.bytes) as i64, old, new, sites };
    output::print(global, &diff, &caveats, Diff::text)?;
    let Some(budget) = max_growth else { return Ok(ExitCode::SUCCESS) };
    if caveats.partial {
        output::tell(
            "--max-growth fails: a partial recording cannot show that the budget was kept",
        );
    } else if diff.new.bytes.saturating_sub(diff.old.bytes) > budget {
        output::tell(&format!(
            "{} is over the budget of {}",
            signed(diff.bytes_delta),
            bytes(budget)
        ));
    } else {
        return Ok(ExitCode::SUCCESS);
    }
    Ok(ExitCode::from(OVER_BUDGET))
}

impl Side {
    fn of(recording: &Recording) -> Side {
        let total = recording.total();
        Side {
            bytes: total.bytes,
            samples: total.samples,
            seconds: recording.length().as_secs_f64(),
        }
    }
}

impl Diff {
    fn text(&self) -> String {
        let mut text = format!(
            "{STRONG}{} {}{STRONG:#}: from {} in {:.1} s to {} in {:.1} s\n\n",
            signed(self.bytes_delta),
            if self.live { "survived" } else { "allocated" },
            bytes(self.old.bytes),
            self.old.seconds,
            bytes(self.new.bytes),
            self.new.seconds,
        );
        let grown: Vec<_> = self.sites.iter().filter(|site| site.bytes_delta > 0).collect();
        if grown.is_empty() {
            text.push_str("No site grew.\n");
        }
        for (number, site) in (1..).zip(grown) {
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
        text
    }
}

fn signed(delta: i64) -> String {
    format!("{}{}", if delta < 0 { '-' } else { '+' }, bytes(delta.unsigned_abs()))
}
