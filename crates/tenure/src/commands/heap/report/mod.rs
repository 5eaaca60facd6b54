//! `tenure report`

mod file;
mod markdown;
mod suspect;
mod unrooted;
mod waste;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use tenure_analysis::{Summary, report};
use tenure_explorer::Offline;
use tenure_files::{Access, Content, Destination};

use self::file::Forms;
pub use self::suspect::wording as suspect_wording;
use super::open::{Dump, HeapArgs};
use super::threads::stack;
use super::words::{self, Page};
use crate::commands::native::DebugArgs;
use crate::commands::{Global, explore, profile};
use crate::exit::UsageError;
use crate::output::{self, Caveats};
use crate::text::{STRONG, Table, bytes, count, counted, percent};

const SUSPECTS: usize = 5;
const OUT_OF_MEMORY_FRAMES: usize = 8;

#[derive(Args)]
pub struct Report {
    /// A pid, a core file, an HPROF file (plain, gzip or zstd; - is standard input), or a recording
    source: OsString,
    /// Write the report to a file: an offline page for .html, Markdown for .md, JSON for .json, else text
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add duplicate strings and arrays, empty and sparse collections, boxes, and direct buffers
    #[arg(long)]
    waste: bool,
    /// Put the heap's strings, numbers and thread names into an HTML or Markdown report
    #[arg(long, conflicts_with = "no_values")]
    values: bool,
    /// Leave those out of a text or JSON report too
    #[arg(long)]
    no_values: bool,
    /// List at most this many suspects, or a recording's sites [default: 5 suspects]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

#[derive(Serialize)]
struct Answer {
    /// The file that the ids belong to.
    dump: Option<String>,
    #[serde(flatten)]
    report: report::Report,
    /// Commands to try.
    next: Vec<String>,
}

impl Report {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let source = Path::new(&self.source);
        let destination = output::destination(self.output.as_deref(), Content::Text, &[source])?;
        if profile::is_recording(source) {
            return self.of_recording(destination.as_ref(), global);
        }
        let file = destination.as_ref().map(Destination::path);
        let is_for_sharing = file.is_some_and(|it| file::is_page(it) || file::is_markdown(it));
        let shows_values = self.values || !(self.no_values || is_for_sharing);
        let mut dump = self.heap.open(&self.source, global)?;
        dump.shows_values = shows_values;
        let is_page = file.is_some_and(file::is_page);
        let ((report, offline), caveats) = dump.ask_with(
            || self.debug.search(global),
            |inspector, progress| {
                let report = inspector.report(self.limit.unwrap_or(SUSPECTS), self.waste, progress);
                Ok((report, is_page.then(|| Offline::gather(inspector))))
            },
        )?;
        let about = explore::about(&self.source, &caveats);
        let page = offline.map(|offline| offline.page(&about, &report, suspect_wording));
        let answer = Answer { dump: dump.lasting_path(), next: next(&report, &dump), report };
        match &destination {
            None => output::print(global, &answer, &caveats, |answer| text(answer, &caveats))?,
            Some(file) => {
                let (text, markdown) = (text(&answer, &caveats), || {
                    markdown::document(&answer, &caveats, shows_values)
                });
                let access = if shows_values { Access::Private } else { Access::Shared };
                file::save(
                    file,
                    access,
                    &answer,
                    &caveats,
                    global,
                    Forms { page, text, markdown },
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn of_recording(&self, destination: Option<&Destination>, global: &Global) -> Result<ExitCode> {
        let file = destination.map(Destination::path);
        if file.is_some_and(file::is_page) {
            let ways = "`tenure export RECORDING -o FILE.html` writes the flame graph, and -o FILE.md the report";
            bail!(UsageError(ways.to_owned()));
        } else if self.waste || self.values || self.no_values {
            output::warn("--waste, --values and --no-values apply only to a heap");
        }
        let (path, search) = (Path::new(&self.source), self.debug.search(global));
        let (report, caveats) = profile::report(
            path,
            self.limit,
            &search,
            global.json || file.is_some_and(file::is_json),
        )?;
        match destination {
            None => output::print(global, &report, &caveats, |report| report.text_and_next(path))?,
            Some(file) => {
                let markdown = || markdown::verbatim(&file::plain(&report.text(), &caveats));
                file::save(
                    file,
                    Access::Shared,
                    &report,
                    &caveats,
                    global,
                    Forms { page: None, text: report.text(), markdown },
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn next(report: &report::Report, dump: &Dump) -> Vec<String> {
    let mut commands = match report.suspects.first() {
        Some(first) => suspect::next(first, dump),
        None => {
            let diff = dump.command("diff", &["LATER"]);
            vec![dump.command("top", &[]), format!("{diff}    # what grows, with a later dump")]
        }
    };
    if has_large_buffers(&report.summary) {
        let why = dump.command("why", &["java.nio.DirectByteBuffer"]);
        commands.insert(0, format!("{why}    # who holds the direct buffers"));
    }
    if let Some(unrooted) = &report.unrooted {
        let show = dump.command("show", &[&unrooted.largest.id.to_string()]);
        commands.insert(0, format!("{show}    # what no root leads to"));
    }
    commands.dedup();
    commands
}

/// By the measure of a suspect: a tenth of the heap, and a size that matters.
fn has_large_buffers(summary: &Summary) -> bool {
    summary.direct_buffer_bytes >= (summary.reachable_total / 10).max(2 << 20)
}

fn text(answer: &Answer, caveats: &Caveats) -> String {
    let (report, mut page) = (&answer.report, Page::new(caveats));
    summary(&mut page, &report.summary);
    findings(&mut page, report);
    report.waste.iter().for_each(|found| waste::describe(&mut page, found));
    page.next(&answer.next);
    page.finish()
}

fn findings(page: &mut Page, report: &report::Report) {
    let total = report.summary.reachable_total;
    if let Some(crash) = &report.crash {
        let thread =
            crash.thread.as_ref().map(|name| format!(" in thread \"{name}\"")).unwrap_or_default();
        page.heading(&format!("The process died of {}{thread}", crash.signal));
    }
    if let Some(thread) = &report.out_of_memory {
        page.heading(&format!(
            "Thread \"{}\" threw the OutOfMemoryError; it retains {}",
            thread.name,
            bytes(thread.retained)
        ));
        stack(page, thread, OUT_OF_MEMORY_FRAMES);
    }
    report.unrooted.iter().for_each(|found| unrooted::describe(page, found));
    for (number, suspect) in report.suspects.iter().enumerate() {
        suspect::describe(page, number + 1, suspect, total);
    }
    if report.more_suspects > 0 {
        let more = counted(report.more_suspects, "suspect is", "suspects are");
        page.heading(&format!("{more} not listed; raise --limit"));
    } else if report.suspects.is_empty() {
        page.heading("Nothing stands out: no holder and no group of like objects has a telling share of this heap.");
        page.heading("Largest holders");
        let mut table = Table::new([">", ">", ""]).indented(2);
        report.largest_objects.iter().for_each(|object| {
            table.row([
                bytes(object.retained),
                percent(object.retained, total),
                words::object(object),
            ])
        });
        page.add(table);
        page.heading("Largest classes");
        page.add(words::class_table(&report.largest_classes, 2));
    }
}

fn summary(page: &mut Page, summary: &Summary) {
    let amount =
        |size, objects| format!("{} in {}", bytes(size), counted(objects, "object", "objects"));
    page.heading(&format!(
        "{} are reachable, in {} and their classes",
        bytes(summary.reachable_total),
        counted(summary.reachable_objects, "object", "objects")
    ));
    let garbage = amount(summary.unreachable_bytes, summary.unreachable_objects);
    page.line(&format!(
        "{garbage} are not; {} classes, {}",
        count(summary.totals.classes),
        counted(summary.threads, "thread", "threads")
    ));
    let weaker = [
        ("soft", summary.soft_bytes),
        ("weak", summary.weak_bytes),
        ("finalizer", summary.finalizer_bytes),
        ("phantom", summary.phantom_bytes),
    ];
    let weaker: Vec<_> = weaker
        .iter()
        .filter(|(_, size)| *size > 0)
        .map(|(kind, size)| format!("{} {kind}", bytes(*size)))
        .collect();
    if !weaker.is_empty() {
        page.line(&format!("Held only by references that let go: {}", weaker.join(", ")));
    }
    if summary.direct_buffers > 0 {
        let line = format!(
            "{} more are outside the heap, in {}",
            bytes(summary.direct_buffer_bytes),
            counted(summary.direct_buffers, "direct buffer", "direct buffers")
        );
        page.styled(if has_large_buffers(summary) { STRONG } else { Default::default() }, &line);
    }
    let version = summary
        .jvm_version
        .as_ref()
        .map_or_else(|| "Unknown JVM".to_owned(), |version| format!("Java {version}"));
    // The formatter ends with the year 9999.
    let time = Some(summary.totals.dumped_at_unix_ms)
        .filter(|millis| (1..250_000_000_000_000).contains(millis));
    let time = time.map(|millis| {
        format!(
            "dumped {}",
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(millis))
        )
    });
    let dangling = (summary.dangling_references > 0).then(|| {
        format!(
            "{} to no record, taken as null",
            counted(summary.dangling_references, "reference", "references")
        )
    });
    page.faint(
        &[Some(version), summary.collector.clone(), time, dangling]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "),
    );
    page.faint(&words::layout(&summary.totals));
}
