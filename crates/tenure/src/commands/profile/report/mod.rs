//! `report RECORDING`: the top allocation sites, native leaks and the JNI ledger.

mod jni;
mod native;

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tenure_profile::{Ledger, NativeMemory, Recording, Share, Site, View};
use tenure_symbols::Search;

use super::{caveats, stack_text};
use crate::output;
use crate::text::{FAINT, STRONG, Table, bytes, count, counted, percent, printable, shell_word};

const TEXT_ROWS: usize = 10;
const PAGE_ROWS: usize = 1000;

#[derive(Serialize)]
pub struct Report {
    recording: About,
    alloc: Allocations,
    native: NativeMemory,
    jni: Ledger,
    gc: Pauses,
}

#[derive(Serialize)]
struct About {
    pid: u32,
    java: u32,
    vm: String,
    collector: String,
    /// Since the Unix epoch.
    started_s: f64,
    seconds: f64,
}

#[derive(Serialize)]
struct Allocations {
    recorded: bool,
    live: bool,
    approximate: bool,
    interval: u64,
    bytes: u64,
    objects: u64,
    samples: u64,
    dropped_samples: u64,
    too_young_samples: u64,
    sites: Vec<Site>,
    classes: Vec<Share>,
    threads: Vec<Share>,
}

#[derive(Serialize)]
struct Pauses {
    pauses: u64,
    total_ms: f64,
    longest_ms: f64,
}

/// Without a limit, JSON has every row.
pub fn report(
    path: &Path,
    limit: Option<usize>,
    search: &Search,
    is_json: bool,
) -> Result<(Report, output::Caveats)> {
    let recording = Recording::open_with(path, search)?;
    let mut report = Report::of(&recording);
    let rows = limit.unwrap_or(if is_json { usize::MAX } else { TEXT_ROWS });
    report.shorten(rows);
    // The text counts these, and shows only a few.
    if is_json {
        report.jni.moves.truncate(rows);
        report.jni.older_refs.classes.truncate(rows);
    }
    Ok((report, caveats(&recording)))
}

/// What `report --json` prints, with as many rows as a page can use.
pub fn report_value(recording: &Recording) -> Result<(serde_json::Value, output::Caveats)> {
    let (mut report, mut caveats) = (Report::of(recording), caveats(recording));
    if report.shorten(PAGE_ROWS) {
        let rows = count(PAGE_ROWS as u64);
        caveats
            .warnings
            .push(format!("lists end after {rows} rows; `tenure report --json` has all"));
    }
    Ok((serde_json::to_value(report)?, caveats))
}

impl Report {
    fn of(recording: &Recording) -> Report {
        let total = recording.total();
        let pauses = || recording.pauses().iter().map(|pause| pause.length.as_secs_f64() * 1e3);
        let started = recording.started().duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        Report {
            recording: About {
                pid: recording.pid(),
                java: recording.java(),
                vm: recording.vm().to_owned(),
                collector: recording.collector().to_owned(),
                started_s: started.as_secs_f64(),
                seconds: recording.length().as_secs_f64(),
            },
            alloc: Allocations {
                recorded: recording.has(View::Alloc),
                live: recording.is_live(),
                approximate: recording.is_approximate(),
                interval: recording.interval(),
                bytes: total.bytes,
                objects: total.objects,
                samples: total.samples,
                dropped_samples: recording.dropped_samples(),
                too_young_samples: recording.too_young_samples(),
                sites: recording.top_sites(),
                classes: recording.classes(),
                threads: recording.threads(),
            },
            native: recording.native_memory(),
            jni: recording.ledger(),
            gc: Pauses {
                pauses: pauses().len() as u64,
                total_ms: pauses().fold(0.0, |sum, pause| sum + pause),
                longest_ms: pauses().fold(0.0, f64::max),
            },
        }
    }

    /// Whether any list had more rows.
    fn shorten(&mut self, rows: usize) -> bool {
        fn cut<T>(list: &mut Vec<T>, rows: usize) -> bool {
            list.drain(rows.min(list.len())..).len() > 0
        }
        let Report { alloc, native, jni, .. } = self;
        cut(&mut alloc.sites, rows)
            | cut(&mut alloc.classes, rows)
            | cut(&mut alloc.threads, rows)
            | cut(&mut native.leaks, rows)
            | cut(&mut native.callers, rows)
            | cut(&mut jni.global_refs, rows)
            | cut(&mut jni.copies, rows)
            | cut(&mut jni.pins, rows)
    }

    pub fn text_and_next(&self, path: &Path) -> String {
        let next = format!("tenure export {} -o flame.html", shell_word(&path.to_string_lossy()));
        format!("{}\n{FAINT}For the flame graph:{FAINT:#} {next}\n", self.text())
    }

    pub fn text(&self) -> String {
        let native = native::text(&self.native, self.alloc.interval);
        [self.summary(), self.sites(), native, jni::text(&self.jni)].concat()
    }

    fn sites(&self) -> String {
        let mut text = String::new();
        let alloc = &self.alloc;
        if alloc.samples == 0 {
            return text;
        }
        let _ = writeln!(text, "\n{STRONG}Sites{STRONG:#}");
        for (number, site) in (1..).zip(&alloc.sites) {
            let outside = match site.outside_tlab_bytes {
                0 => String::new(),
                outside => format!(", {} outside TLABs", percent(outside, site.bytes)),
            };
            let _ = write!(
                text,
                "{number:>3}. {STRONG}{}{STRONG:#}  {} ({}), {}, largest {}{outside}\n{}",
                printable(&site.class),
                bytes(site.bytes),
                percent(site.bytes, alloc.bytes),
                counted(site.samples, "sample", "samples"),
                bytes(site.largest),
                stack_text(&site.stack, site.origin()),
            );
        }
        for (title, shares) in [("Class", &alloc.classes), ("Thread", &alloc.threads)] {
            let mut table =
                Table::new([">Bytes", ">Share", ">Objects", ">Samples", title]).indented(2);
            for share in shares {
                let (size, part) = (bytes(share.bytes), percent(share.bytes, alloc.bytes));
                table.row([
                    size,
                    part,
                    count(share.objects),
                    count(share.samples),
                    share.name.clone(),
                ]);
            }
            let _ = write!(text, "\n{table}");
        }
        text
    }

    fn summary(&self) -> String {
        let Report { recording, alloc, gc, .. } = self;
        let (size, seconds) = (bytes(alloc.bytes), recording.seconds);
        let amount = if alloc.live {
            format!("{STRONG}{size} survived{STRONG:#}")
        } else {
            let rate = bytes((alloc.bytes as f64 / seconds.max(1e-3)) as u64);
            format!("{STRONG}{size} allocated{STRONG:#}, {rate}/s")
        };
        let young = match alloc.too_young_samples {
            0 => String::new(),
            young => format!("; {} more are newer than the last collection", count(young)),
        };
        let samples = counted(alloc.samples, "sample", "samples");
        let heap = format!(
            "{amount}, estimated from {samples} at one per {}{young}\n",
            bytes(alloc.interval)
        );
        let heap = if alloc.recorded { &heap } else { "" };
        format!(
            "{seconds:.1} s of pid {} ({}, {})\n{heap}\
             {}, {:.1} ms in all, the longest {:.1} ms\n",
            recording.pid,
            printable(&recording.vm),
            printable(&recording.collector),
            counted(gc.pauses, "GC pause", "GC pauses"),
            gc.total_ms,
            gc.longest_ms,
        )
    }
}
