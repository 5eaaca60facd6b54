//! The report for pasting.

use tenure_session::Caveats;
use tenure_session::heap::HeapReport;

use super::heap::{findings, summary};
use crate::text::Markdown;

const WITHOUT_VALUES: &str =
    "Strings, numbers and thread names from the heap were left out; --values keeps them.";

pub fn document(answer: &HeapReport, caveats: &Caveats, has_values: bool) -> String {
    let mut document = Markdown::new("Heap report", caveats);
    document.section("Summary", |screen| {
        summary(screen, &answer.report.summary, caveats);
        if !has_values {
            screen.line(WITHOUT_VALUES);
        }
    });
    document.section("Who holds the memory", |screen| findings(screen, &answer.report));
    if let Some(waste) = &answer.report.waste {
        document
            .section("Memory held to no purpose", |screen| super::waste::describe(screen, waste));
    }
    document.section("To look further", |screen| answer.next.iter().for_each(|it| screen.line(it)));
    document.finish()
}
