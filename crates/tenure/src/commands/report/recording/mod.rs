//! A recording's report as text.

mod jfr;
mod jni;
mod native;

use std::fmt::Write;
use std::path::Path;

use tenure_profile::Share;
use tenure_session::recording::{RecordingFormat, RecordingReport};

use crate::text::{
    FAINT, STRONG, Table, bytes, count, counted, percent, printable, shell_word, stack_text,
};

pub fn text_and_next(report: &RecordingReport, path: &Path) -> String {
    let next = format!("tenure export {} -o flame.html", shell_word(&path.to_string_lossy()));
    format!("{}\n{FAINT}For the flame graph:{FAINT:#} {next}\n", text(report))
}

pub fn text(report: &RecordingReport) -> String {
    let interval =
        (report.recording.format == RecordingFormat::Tenure).then_some(report.alloc.interval);
    let native = native::text(&report.native, interval);
    let (old_objects, memory) = (jfr::old_objects(report), jfr::memory(&report.memory));
    [summary(report), old_objects, sites(report), native, jni::text(&report.jni), memory].concat()
}

fn sites(report: &RecordingReport) -> String {
    let mut text = String::new();
    let alloc = &report.alloc;
    if alloc.samples == 0 {
        return text;
    }
    text += &shares("Method", "Objects", &alloc.methods, alloc.bytes);
    let _ = writeln!(text, "\n{STRONG}Sites{STRONG:#}");
    for (number, site) in (1..).zip(&alloc.sites) {
        let outside = match site.outside_tlab_bytes {
            0 => String::new(),
            outside => format!(", {} outside TLABs", percent(outside, site.bytes)),
        };
        let _ = write!(
            text,
            "{number:>3}. {STRONG}{}{STRONG:#}  {} ({}), {}{}{outside}\n{}",
            printable(&site.class),
            bytes(site.bytes),
            percent(site.bytes, alloc.bytes),
            counted(site.samples, "sample", "samples"),
            site.largest.map(|size| format!(", largest {}", bytes(size))).unwrap_or_default(),
            stack_text(&site.stack, site.origin.as_ref()),
        );
    }
    text + &shares("Class", "Objects", &alloc.classes, alloc.bytes)
        + &shares("Thread", "Objects", &alloc.threads, alloc.bytes)
}

/// After an empty line. `counted` heads the column of what was allocated.
fn shares(title: &str, counted: &str, shares: &[Share], whole: u64) -> String {
    let is_counted = shares.iter().any(|it| it.objects.is_some());
    let objects = &*if is_counted { format!(">{counted}") } else { String::new() };
    let mut table = Table::new([">Bytes", ">Share", objects, ">Samples", title]).indented(2);
    for share in shares {
        let objects = share.objects.map(count).unwrap_or_default();
        table.row([
            bytes(share.bytes),
            percent(share.bytes, whole),
            objects,
            count(share.samples),
            share.name.clone(),
        ]);
    }
    format!("\n{table}")
}

fn summary(report: &RecordingReport) -> String {
    let RecordingReport { recording, alloc, gc, .. } = report;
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
    let heap =
        format!("{amount}, estimated from {samples} at one per {}{young}\n", bytes(alloc.interval));
    let heap = match (alloc.recorded, alloc.earlier_bytes, recording.format) {
        (true, 0, _) => heap,
        (true, earlier, _) => format!(
            "{heap}The threads' first samples also weigh {} from before the recording, which is left out\n",
            bytes(earlier)
        ),
        (false, _, RecordingFormat::Jfr) => {
            "No allocation was recorded; JFR's settings=profile does that\n".to_owned()
        }
        (false, ..) => String::new(),
    };
    let jvm = [recording.vm.as_str(), &recording.collector].into_iter().filter(|it| !it.is_empty());
    let jvm = Some(jvm.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
    format!(
        "{seconds:.1} s of {}{}\n{heap}{}, {:.1} ms in all, the longest {:.1} ms\n",
        if recording.pid > 0 { format!("pid {}", recording.pid) } else { "a JVM".to_owned() },
        jvm.map(|jvm| format!(" ({})", printable(&jvm))).unwrap_or_default(),
        counted(gc.pauses, "GC pause", "GC pauses"),
        gc.total_ms,
        gc.longest_ms,
    )
}
