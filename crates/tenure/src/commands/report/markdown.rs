//! The report for pasting. All that comes from the heap stands in code blocks, where it stays text.

use tenure_session::Caveats;
use tenure_session::heap::HeapReport;

use super::heap::{findings, summary};
use crate::text::Screen;

const WITHOUT_VALUES: &str =
    "Strings, numbers and thread names from the heap were left out; --values keeps them.";

pub fn document(answer: &HeapReport, caveats: &Caveats, has_values: bool) -> String {
    let mut document = String::from("# Heap report\n");
    let mut section = |heading: &str, write: &dyn Fn(&mut Screen)| {
        let mut screen = Screen::default();
        write(&mut screen);
        let text = anstream::adapter::strip_str(&screen.finish()).to_string();
        document += &format!("\n## {heading}\n\n{}", fenced(&text));
    };
    if !caveats.warnings.is_empty() {
        let heading = if caveats.partial { "Partial result" } else { "Warnings" };
        section(heading, &|screen| {
            caveats.warnings.iter().for_each(|warning| screen.line(warning))
        });
    }
    section("Summary", &|screen| {
        summary(screen, &answer.report.summary);
        if !has_values {
            screen.line(WITHOUT_VALUES);
        }
    });
    section("Who holds the memory", &|screen| findings(screen, &answer.report));
    if let Some(waste) = &answer.report.waste {
        section("Memory held to no purpose", &|screen| super::waste::describe(screen, waste));
    }
    section("To look further", &|screen| {
        answer.next.iter().for_each(|command| screen.line(command))
    });
    document
}

/// The fence is longer than any that the text could close it with.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}text\n{text}{fence}\n")
}

/// As an indented block, which nothing in the text can end.
pub fn verbatim(text: &str) -> String {
    text.lines().flat_map(|line| ["    ", line, "\n"]).collect()
}
