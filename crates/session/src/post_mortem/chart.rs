//! The parts of a JVM's memory over time, stacked under its limit.

use std::collections::BTreeSet;
use std::ops::Range;

use tenure_words::bytes;

use super::words::moment;
use super::{EvidenceKind, PostMortem};
use crate::journal::{Part, timestamp};

/// The plot within the picture, in its own units.
const X: Range<f64> = 90.0..990.0;
const Y: Range<f64> = 16.0..290.0;
const GRID_LINES: u64 = 4;

fn colour(part: Part) -> &'static str {
    match part {
        Part::JavaHeap => "#2e7ed6",
        Part::Metaspace => "#12a382",
        Part::CodeCache => "#86c5b5",
        Part::ThreadStacks => "#b35fc4",
        Part::GcStructures => "#93b9e6",
        Part::DirectBuffers => "#d6982e",
        Part::MappedBuffers => "#e6c990",
        Part::MallocInUse => "#d6577c",
        Part::MallocFree => "#e8aabc",
        Part::Libraries => "#b4bbc7",
        Part::Unexplained => "#8a6f5a",
        Part::RestOfCgroup => "#6b7484",
    }
}

pub(super) fn chart(report: &PostMortem) -> String {
    let times = report
        .accounts
        .iter()
        .map(|it| it.unix_ms)
        .chain(report.samples.iter().map(|it| it.unix_ms));
    let (start, end) = (times.clone().min().unwrap_or(0), times.max().unwrap_or(0));
    let total = |parts: &super::TimedParts| parts.parts.values().map(|&it| it as f64).sum::<f64>();
    let usage = |it: &super::TimedFigures| {
        it.figures.cgroup.map_or(it.figures.rss, |cgroup| cgroup.usage) as f64
    };
    let limit = report.ended.cgroup.map(|it| it.limit as f64);
    let highest = report
        .accounts
        .iter()
        .map(total)
        .chain(report.samples.iter().map(usage))
        .chain(limit)
        .fold(1.0, f64::max);
    let x = |time: u64| {
        (X.start
            + (X.end - X.start) * (time.clamp(start, end) - start) as f64
                / (end - start).max(1) as f64)
            .round()
    };
    let y = |value: f64| (Y.end - (Y.end - Y.start) * value / highest).round();

    let mut shapes = String::new();
    for value in (0..=GRID_LINES).map(|line| highest * line as f64 / GRID_LINES as f64) {
        let (y, label) = (y(value), bytes(value as u64));
        shapes += &format!(
            "<path class=grid d=\"M{} {y}H{}\"/><text x={} y={y} dy=4 text-anchor=end>{label}</text>",
            X.start,
            X.end,
            X.start - 8.0
        );
    }
    // What grew lies on top, where its slope is the outline's.
    let all: BTreeSet<_> = report
        .accounts
        .iter()
        .flat_map(|it| &it.parts)
        .filter(|it| *it.1 > 0)
        .map(|it| *it.0)
        .collect();
    let mut parts = Vec::from_iter(all);
    parts.sort_by_key(|part| report.grew.iter().rev().position(|it| it.part == *part));
    let (mut floor, mut legend) = (vec![0.0; report.accounts.len()], String::new());
    for part in parts {
        let point = |(account, height): (&super::TimedParts, &f64)| {
            format!("{},{} ", x(account.unix_ms), y(*height))
        };
        let lower: String = report.accounts.iter().zip(&floor).rev().map(point).collect();
        floor
            .iter_mut()
            .zip(&report.accounts)
            .for_each(|(height, it)| *height += it.parts.get(&part).map_or(0.0, |&it| it as f64));
        let upper: String = report.accounts.iter().zip(&floor).map(point).collect();
        let (colour, label) = (colour(part), part.label());
        shapes += &format!(
            "<polygon fill=\"{colour}\" points=\"{upper}{lower}\"><title>{label}</title></polygon>\n"
        );
        legend.insert_str(0, &format!("<span><i style=\"color:{colour}\">■</i> {label}</span> "));
    }
    let line: String =
        report.samples.iter().map(|it| format!("{},{} ", x(it.unix_ms), y(usage(it)))).collect();
    shapes += &format!("<polyline class=usage points=\"{line}\"/>");
    legend += if limit.is_some() {
        "<span>— The cgroup's usage</span>"
    } else {
        "<span>— RSS</span>"
    };
    if let Some(y) = limit.map(y) {
        shapes += &format!(
            "<path class=limit d=\"M{} {y}H{}\"/><text x={} y={y} dy=-4>The limit</text>",
            X.start, X.end, X.start
        );
    }
    for taken in report.evidence.iter().filter(|it| it.kind == EvidenceKind::Incident) {
        shapes += &format!(
            "<path class=event d=\"M{} {}V{}\"><title>The limit was near</title></path>",
            x(taken.unix_ms),
            Y.start,
            Y.end
        );
    }
    for (time, anchor) in [(start, "start"), (start + (end - start) / 2, "middle"), (end, "end")] {
        shapes += &format!(
            "<text x={} y={} text-anchor={anchor}>{}</text>",
            x(time),
            Y.end + 22.0,
            moment(&timestamp(time))
        );
    }
    format!(
        "<p class=legend>{legend}</p><svg class=chart viewBox=\"0 0 1000 320\" role=img aria-label=\"Memory over time\">{shapes}</svg>"
    )
}
