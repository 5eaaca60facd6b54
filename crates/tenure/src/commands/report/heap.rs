//! A heap's report as text.

use std::time::{Duration, UNIX_EPOCH};

use tenure_analysis::Summary;
use tenure_diagnosis::Report;
use tenure_heap::Evidence;
use tenure_session::Caveats;
use tenure_session::heap::HeapReport;

use super::{out_of_memory, suspect, unrooted, waste};
use crate::text::{STRONG, Screen, Table, bytes, count, counted, objects, percent};

const MAX_PACKAGES: usize = 5;

pub fn text(answer: &HeapReport, caveats: &Caveats) -> String {
    let (report, mut screen) = (&answer.report, Screen::new(caveats));
    summary(&mut screen, &report.summary, caveats);
    findings(&mut screen, report);
    report.waste.iter().for_each(|found| waste::describe(&mut screen, found));
    screen.next(&answer.next);
    screen.finish()
}

pub fn findings(screen: &mut Screen, report: &Report) {
    let total = report.summary.reachable_total;
    if let Some(crash) = &report.crash {
        let thread =
            crash.thread.as_ref().map(|name| format!(" in thread \"{name}\"")).unwrap_or_default();
        screen.heading(&format!("The process died of {}{thread}", crash.signal));
    }
    report.out_of_memory.iter().for_each(|failure| out_of_memory::describe(screen, failure));
    report.unrooted.iter().for_each(|found| unrooted::describe(screen, found));
    for (number, suspect) in report.suspects.iter().enumerate() {
        suspect::describe(screen, number + 1, suspect, total);
    }
    if report.more_suspects > 0 {
        let more = counted(report.more_suspects, "suspect is", "suspects are");
        screen.heading(&format!("{more} not listed; raise --limit"));
    } else if report.suspects.is_empty() {
        screen.heading(match report.out_of_memory.is_none() && report.unrooted.is_none() {
            true => {
                "Nothing stands out: this heap looks healthy. No holder has a telling share of it."
            }
            false => {
                "Nothing stands out among what is reachable: no holder has a telling share of it."
            }
        });
        screen.heading("Largest holders");
        let mut table = Table::new([">", ">", ""]).indented(2);
        report.largest_objects.iter().for_each(|object| {
            table.row([
                bytes(object.retained),
                percent(object.retained, total),
                objects::object(object),
            ])
        });
        screen.add(table);
        screen.heading("Largest classes");
        screen.add(objects::class_table(&report.largest_classes, 2));
    }
}

pub fn summary(screen: &mut Screen, summary: &Summary, caveats: &Caveats) {
    let amount =
        |size, number| format!("{} in {}", bytes(size), counted(number, "object", "objects"));
    screen.heading(&format!(
        "{} are reachable, in {} and their classes",
        bytes(summary.reachable_total),
        counted(summary.reachable_objects, "object", "objects")
    ));
    let garbage = amount(summary.unreachable_bytes, summary.unreachable_objects);
    screen.line(&format!(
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
        screen.line(&format!("Held only by references that let go: {}", weaker.join(", ")));
    }
    if summary.direct_buffers > 0 {
        let line = format!(
            "{} more are outside the heap, in {}",
            bytes(summary.direct_buffer_bytes),
            counted(summary.direct_buffers, "direct buffer", "direct buffers")
        );
        screen.styled(if summary.has_large_buffers() { STRONG } else { Default::default() }, &line);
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
    // Every healthy dump has some, since the JVM writes no record for a few of its own objects.
    let dangling = (summary.dangling_references > 0 && caveats.partial).then(|| {
        format!(
            "{} to no record, taken as null",
            counted(summary.dangling_references, "reference", "references")
        )
    });
    screen.faint(
        &[Some(version), summary.collector.clone(), time, dangling]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", "),
    );
    if summary.totals.like_mat
        || matches!(summary.totals.layout_from, Evidence::Assumed | Evidence::Override)
    {
        screen.faint(&objects::layout(&summary.totals));
    }
    screen.faint(&application(&summary.application));
}

fn application(packages: &[String]) -> String {
    let names =
        packages.iter().map(|name| if name.is_empty() { "the default package" } else { name });
    let names: Vec<_> = names.take(MAX_PACKAGES).collect();
    match packages.len() - names.len() {
        _ if names.is_empty() => {
            "No code was taken for the application's; --app names it".to_owned()
        }
        0 => format!("The application is {}; --app overrides that", names.join(", ")),
        more => {
            format!("The application is {} and {more} more; --app overrides that", names.join(", "))
        }
    }
}
