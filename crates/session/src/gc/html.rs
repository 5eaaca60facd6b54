//! The report as one page with nothing to fetch. A script in it draws the charts.

use std::path::PathBuf;

use super::charts;
use super::report::GcReport;
use super::words::{KIND_HEADINGS, PAUSE_HEADINGS};
use crate::Caveats;
use tenure_words::printable;

const STYLE: &str = include_str!("../../web/gc.css");
const SCRIPT: &str = include_str!("../../web/gc.js");
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";

pub fn page(report: &GcReport<'_>, inputs: &[PathBuf], caveats: &Caveats) -> String {
    let title = escape(&report.title());
    let inputs: Vec<_> = inputs.iter().map(|path| path.to_string_lossy()).collect();
    let mut body = format!("<h1>{title}</h1><p class=faint>{}</p>", escape(&inputs.join(", ")));
    body.extend(
        caveats.warnings.iter().map(|text| format!("<p class=warning>{}</p>", escape(text))),
    );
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
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n<main>{body}</main>\n\
         <script id=data type=application/json>{data}</script>\n\
         <script type=module>\n{SCRIPT}</script>\n</html>\n"
    )
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    let row = |tag: &str, cells: [String; N]| {
        let cells = cells.iter().zip(headings).map(|(cell, heading)| {
            let class = if heading.starts_with('>') { " class=number" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", escape(cell))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let head = (headings != [""; N]).then(|| row("th", headings.map(|h| h.replace('>', ""))));
    let rows: String =
        head.into_iter().chain(rows.into_iter().map(|cells| row("td", cells))).collect();
    format!("<table>{rows}</table>")
}

fn findings(report: &GcReport<'_>) -> String {
    let mut html = String::new();
    for finding in report.findings() {
        let details: Vec<_> = finding.details.iter().map(|detail| escape(detail)).collect();
        let (headline, details) = (escape(&finding.headline), details.join("\n"));
        html += &format!("<div class=shift><b>{headline}</b><p>{details}</p></div>\n");
    }
    if html.is_empty() { format!("<p>{}</p>", report.no_findings()) } else { html }
}
