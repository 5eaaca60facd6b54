//! What the folder of a watch tells: how the JVM ended, which part grew, and why.

mod chart;
mod ending;
mod page;
mod suspects;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::diff::GrownHolder;
use tenure_analysis::diff::steady::{SteadyHolder, steady_holders};

pub use self::ending::{EndReason, Ended};
pub use self::suspects::{Cause, OtherSuspect};
use crate::heap::HeapOptions;
use crate::journal::{
    DumpReason, Entry, Figures, GrownPart, Journal, Part, grown_parts, journals_at, timestamp,
};
use crate::{Answer, Caveats, Session};

/// A chart has no room for more.
const MAX_POINTS: usize = 1000;

#[derive(Serialize, JsonSchema)]
pub struct PostMortem {
    /// The file that this is read from.
    pub series: String,
    pub pid: u32,
    pub main: String,
    /// When the watch of this JVM began.
    pub started: String,
    pub ended: Ended,
    /// What grew most of late comes first.
    pub grew: Vec<GrownPart>,
    /// For the parts that grew, in that order.
    pub suspects: Vec<Cause>,
    /// The heap dump that was diagnosed.
    pub dump: Option<String>,
    /// What grew from the baseline to that dump.
    pub holders: Vec<GrownHolder>,
    /// Of three dumps or more: the holders that grew at every step.
    pub steady: Vec<SteadyHolder>,
    pub evidence: Vec<Taken>,
    /// Why some evidence was not taken.
    pub missed: Vec<String>,
    /// At most 1,000, at even distances; so are `accounts`.
    pub samples: Vec<TimedFigures>,
    pub accounts: Vec<TimedParts>,
    /// The folder's series of other JVMs, the oldest first.
    pub other_series: Vec<String>,
    /// Commands to try.
    pub next: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Taken {
    pub unix_ms: u64,
    pub kind: EvidenceKind,
    /// Of a dump.
    pub reason: Option<DumpReason>,
    /// Null for what is in the series itself, and for a file that is no longer there.
    pub path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    /// The account that was taken when the limit was near.
    Incident,
    Dump,
    Threads,
    NativeStacks,
}

#[derive(Serialize, JsonSchema)]
pub struct TimedFigures {
    pub unix_ms: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize, JsonSchema)]
pub struct TimedParts {
    pub unix_ms: u64,
    pub parts: BTreeMap<Part, u64>,
}

/// Whether a source is the folder of a watch, or one series in it.
pub fn is_watched(source: &Path) -> bool {
    !journals_at(source).is_empty()
}

impl Session {
    /// Of a folder with several JVMs, it tells of the latest that is no longer watched. `limit` bounds the lists of causes.
    pub fn post_mortem(
        &self,
        source: &Path,
        reading: &HeapOptions,
        limit: usize,
    ) -> Result<Answer<PostMortem>> {
        let mut found = journals_at(source);
        let place = found.iter().rposition(|it| !it.is_open).or(found.len().checked_sub(1));
        let chosen = found
            .remove(place.with_context(|| {
                format!("{} has no series of `tenure watch`", source.display())
            })?);
        let (journal, mut caveats) = (Journal::read(&chosen.path)?, Caveats::default());
        if journal.damaged_lines > 0 {
            caveats.partial = true;
            caveats.warnings.push(format!(
                "{} lines of {} are damaged, and left out",
                journal.damaged_lines,
                chosen.path.display()
            ));
        }
        let (mut samples, mut accounts, mut steps, mut missed) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for line in &journal.lines {
            match &line.entry {
                Entry::Sample(figures) => samples.push((line.unix_ms, figures)),
                Entry::Account(parts) => accounts.push((line.unix_ms, parts)),
                Entry::Growth(step) => steps.push(step.clone()),
                Entry::Missed(text) if !missed.contains(text) => missed.push(text.clone()),
                _ => {}
            }
        }
        let steady = if steps.len() > 1 { steady_holders(&steps) } else { Vec::new() };
        let mut report = PostMortem {
            series: text(&chosen.path),
            pid: journal.header.pid,
            main: journal.header.main.clone(),
            started: timestamp(journal.header.started_unix_ms),
            ended: Ended::of(&journal, chosen.is_open),
            grew: grown_parts(&accounts),
            suspects: Vec::new(),
            dump: None,
            holders: Vec::new(),
            steady: steady.into_iter().take(limit).collect(),
            evidence: evidence(&journal, &chosen.path),
            missed,
            samples: evenly(&samples)
                .map(|&(unix_ms, it)| TimedFigures { unix_ms, figures: it.clone() })
                .collect(),
            accounts: evenly(&accounts)
                .map(|&(unix_ms, it)| TimedParts { unix_ms, parts: it.bytes.clone() })
                .collect(),
            other_series: found.iter().map(|it| text(&it.path)).collect(),
            next: Vec::new(),
        };
        suspects::Search {
            session: self,
            journal: &journal,
            reading,
            limit,
            caveats: &mut caveats,
        }
        .complete(&mut report);
        Ok(Answer::new(report, caveats))
    }
}

fn evidence(journal: &Journal, path: &Path) -> Vec<Taken> {
    // Only a file beside the series is opened, whatever the series names.
    let beside = |file: &str| {
        Some(path.with_file_name(Path::new(file).file_name()?)).filter(|it: &PathBuf| it.is_file())
    };
    let taken = journal.lines.iter().filter_map(|line| {
        let (kind, reason, file) = match &line.entry {
            Entry::Incident => (EvidenceKind::Incident, None, None),
            Entry::Dump { file, reason } => (EvidenceKind::Dump, Some(*reason), beside(file)),
            Entry::Threads(_) => (EvidenceKind::Threads, None, None),
            Entry::NativeStacks { file } => (EvidenceKind::NativeStacks, None, beside(file)),
            _ => return None,
        };
        Some(Taken { unix_ms: line.unix_ms, kind, reason, path: file.as_deref().map(text) })
    });
    taken.collect()
}

/// With the first and the last.
fn evenly<T>(all: &[T]) -> impl Iterator<Item = &T> {
    let count = all.len().min(MAX_POINTS);
    (0..count).map(move |place| &all[place * (all.len() - 1) / (count - 1).max(1)])
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
