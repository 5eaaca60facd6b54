//! The report as one page with nothing to fetch. A script in it draws the charts.

use std::path::PathBuf;

use super::charts;
use super::report::GcReport;
use super::words::{KIND_HEADINGS, PAUSE_HEADINGS};
use crate::Caveats;
use crate::html::{self, escape, table};

const SCRIPT: &str = include_str!("../../web/gc.js");

pub fn page(report: &GcReport<'_>, inputs: &[PathBuf], caveats: &Caveats) -> String {
    let inputs: Vec<_> = inputs.iter().map(|path| path.to_string_lossy()).collect();
    let mut body = format!("<p class=faint>{}</p>", escape(&inputs.join(", ")));
    body += &html::warnings(caveats);
    body += &table(["", ""], report.facts());
    body += &findings(report);
    let mut drawn = Vec::new();
    if let Some(chart) = charts::pause_chart(report) {
        drawn.push(chart);
        body += "<h2>Pauses</h2><div id=pauses>The chart needs JavaScript.</div>";
        body += &table(KIND_HEADINGS, report.kind_rows());
    }
    if let Some(chart) = charts::heap_chart(report) {
        drawn.push(chart);
        body += "<h2>Heap</h2><div id=heap>The chart needs JavaScript.</div>";
    }
    if !report.longest.is_empty() {
        body += &format!("<h2>Longest pauses</h2>{}", table(PAUSE_HEADINGS, report.longest_rows()));
    }
    if report.unknown_lines.count > 0 {
        let lines = report.unknown_lines.first.iter();
        let rows = lines.map(|line| [format!("{}:{}", line.file, line.line), line.text.clone()]);
        body +=
            &format!("<h2>{}</h2>{}", report.unknown_heading(), table(["", ""], rows.collect()));
    }
    // Without `<`, no name can end the element that holds the data.
    let data = charts::data(report, &drawn).to_string().replace('<', "\\u003c");
    let scripts = format!(
        "<script id=data type=application/json>{data}</script>\n<script type=module>\n{SCRIPT}</script>\n"
    );
    html::document(&report.title(), &body, &scripts)
}

fn findings(report: &GcReport<'_>) -> String {
    let found: String =
        report.findings().iter().map(|it| html::finding(&it.headline, &it.details)).collect();
    if found.is_empty() { format!("<p>{}</p>", report.no_findings()) } else { found }
}
