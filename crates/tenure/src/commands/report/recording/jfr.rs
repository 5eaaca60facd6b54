//! The text about what only JFR records: old objects, and the memory of the process.

use tenure_analysis::names::simple;
use tenure_profile::{OldObjectPath, ProcessMemory};
use tenure_session::recording::RecordingReport;

use crate::commands::report::suspect::row;
use crate::text::{Screen, Table, bytes, signed};

const MAX_CATEGORIES: usize = 6;

pub fn old_objects(report: &RecordingReport) -> String {
    let mut screen = Screen::default();
    for (number, suspect) in (1..).zip(&report.suspects) {
        screen.heading(&format!("{number}. {}", suspect.headline));
        for finding in &suspect.findings {
            screen.line(&format!("   {}", finding.text));
            screen.line(&format!("   {}", finding.advice));
        }
        row(&mut screen, "such as", &suspect.class);
        let frame = suspect.allocated_at.frame.as_ref().filter(|frame| frame.line.is_some());
        row(&mut screen, "made at", &frame.map(ToString::to_string).unwrap_or_default());
        row(&mut screen, "held by", &suspect.path.as_ref().map(route).unwrap_or_default());
    }
    after_blank_line(screen)
}

/// From the last class on the path, whose own way from a root says nothing.
fn route(OldObjectPath { root, description, steps }: &OldObjectPath) -> String {
    let root = &description.as_ref().map_or_else(|| root.clone(), |it| format!("{root}, {it}"));
    let class = steps.iter().rposition(|step| step.is_class_object);
    let start = class.map_or(root.clone(), |class| simple(&steps[class].class));
    let rest = steps.iter().skip(class.map_or(0, |class| class + 1));
    let rest = rest.map(|step| format!(" → {}: {}", step.via, simple(&step.class)));
    std::iter::once(start).chain(rest).collect()
}

pub fn memory(memory: &ProcessMemory) -> String {
    let mut screen = Screen::default();
    if memory.rss.is_some() || !memory.native_memory.is_empty() {
        let mut table = Table::new([">First", ">Last", ">Change", ">Peak", ""]).indented(2);
        for gauge in memory.rss.iter().chain(memory.native_memory.iter().take(MAX_CATEGORIES)) {
            let [first, last, peak] =
                [gauge.first_bytes, gauge.last_bytes, gauge.peak_bytes].map(bytes);
            table.row([first, last, signed(gauge.growth(), bytes), peak, gauge.name.clone()]);
        }
        screen.heading(match memory.native_memory.is_empty() {
            true => "Resident memory",
            false => "Resident memory, and what the JVM committed by category",
        });
        screen.add(table);
    }
    after_blank_line(screen)
}

fn after_blank_line(screen: Screen) -> String {
    let text = screen.finish();
    if text.is_empty() { text } else { format!("\n{text}") }
}
