//! The sentences and rows that the text and the page of a post-mortem share.

use tenure_words::{bytes, count, signed};

use super::{Cause, EvidenceKind, PostMortem};
use crate::journal::{DumpReason, Figures, timestamp};

/// `2026-01-05 10:15:00 UTC` for a timestamp.
pub(super) fn moment(time: &str) -> String {
    format!("{} UTC", time.split('.').next().unwrap_or(time).replace('T', " "))
}

impl PostMortem {
    pub const GREW_HEADINGS: [&str; 4] = ["Part", ">Grew by", ">To", "Since"];
    pub const HOLDER_HEADINGS: [&str; 2] = [">Grew by", "Holder"];
    pub const EVIDENCE_HEADINGS: [&str; 3] = ["Time", "What", "File"];

    pub fn title(&self) -> String {
        format!("{} (pid {}), watched from {}", self.main, self.pid, moment(&self.started))
    }

    pub fn grew_rows(&self) -> Vec<[String; 4]> {
        let row = |it: &crate::journal::GrownPart| {
            let since =
                moment(&it.since) + if it.still_growing { "" } else { ", and then hardly more" };
            [it.part.label().to_owned(), bytes(it.bytes), bytes(it.resident), since]
        };
        self.grew.iter().map(row).collect()
    }

    /// The first and the last of each count.
    pub fn counts(&self) -> String {
        let change = |name: &str, figure: fn(&Figures) -> Option<u64>, unit: fn(u64) -> String| {
            let mut known = self.samples.iter().filter_map(|it| figure(&it.figures));
            Some(format!("{name} {} → {}", unit(known.next()?), unit(known.next_back()?)))
        };
        let changes = [
            change("heap after collection", |it| it.after_gc, bytes),
            change("threads", |it| it.threads, count),
            change("classes", |it| it.classes, count),
        ];
        changes.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    pub fn holder_rows(&self) -> Vec<[String; 2]> {
        self.holders.iter().map(|it| [signed(it.own_delta, bytes), it.field.clone()]).collect()
    }

    pub fn evidence_rows(&self) -> Vec<[String; 3]> {
        let row = |it: &super::Taken| {
            let what = match (it.kind, it.reason) {
                (EvidenceKind::Incident, _) => "The limit was near",
                (EvidenceKind::Threads, _) => "The threads' stacks",
                (EvidenceKind::NativeStacks, _) => "Native allocations",
                (EvidenceKind::Dump, Some(DumpReason::Baseline)) => "The baseline dump",
                (EvidenceKind::Dump, Some(DumpReason::Growth)) => "A dump after growth",
                (EvidenceKind::Dump, Some(DumpReason::Pause)) => "A dump after a long pause",
                (EvidenceKind::Dump, _) => "A dump near the limit",
            };
            let has_file = matches!(it.kind, EvidenceKind::Dump | EvidenceKind::NativeStacks);
            let file = it.path.as_ref().map(|path| crate::files::file_name(path.as_ref()));
            [
                moment(&timestamp(it.unix_ms)),
                what.to_owned(),
                file.unwrap_or(if has_file { "no longer here" } else { "" }.to_owned()),
            ]
        };
        self.evidence.iter().map(row).collect()
    }
}

impl Cause {
    pub fn headline(&self) -> String {
        match self {
            Cause::InHeap(it) if it.outside_heap > it.retained => {
                format!("{} off-heap: {}", bytes(it.outside_heap), it.headline)
            }
            Cause::InHeap(it) => format!("{}: {}", bytes(it.retained), it.headline),
            Cause::Other(it) => it.headline.clone(),
        }
    }

    pub fn details(&self) -> Vec<String> {
        let (findings, places) = match self {
            Cause::InHeap(it) => (&it.findings, vec![format!("held by {}", it.route.join(" → "))]),
            Cause::Other(it) => {
                (&it.findings, it.stack.iter().map(|frame| format!("  at {frame}")).collect())
            }
        };
        findings.iter().flat_map(|it| [it.text.clone(), it.advice.clone()]).chain(places).collect()
    }
}
