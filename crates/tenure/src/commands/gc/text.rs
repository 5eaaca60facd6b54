//! The report for a terminal.

use tenure_session::gc::{GcReport, KIND_HEADINGS, PAUSE_HEADINGS, millis};

use super::chart::Chart;
use crate::text::{FAINT, NOTICE, STRONG, Table, bytes, printable};

pub fn render(report: &GcReport<'_>) -> String {
    let mut parts = vec![
        format!(
            "{STRONG}{}{STRONG:#}\n{}",
            printable(&report.title()),
            table(["", ""], report.facts())
        ),
        findings(report),
    ];
    if !report.timeline.pauses.is_empty() {
        parts.extend([pause_chart(report), table(KIND_HEADINGS, report.kind_rows())]);
    }
    parts.extend(live_chart(report));
    if !report.longest.is_empty() {
        let rows = table(PAUSE_HEADINGS, report.longest_rows());
        parts.push(format!("{STRONG}Longest pauses{STRONG:#}\n{rows}"));
    }
    if report.unknown_lines.count > 0 {
        let lines = report.unknown_lines.first.iter();
        let rows = lines.map(|line| [format!("{}:{}", line.file, line.line), line.text.clone()]);
        let rows = table(["", ""], rows.collect());
        parts.push(format!("{STRONG}{}{STRONG:#}\n{rows}", report.unknown_heading()));
    }
    parts.join("\n")
}

fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    let mut table = Table::new(headings).indented(2);
    rows.into_iter().for_each(|row| table.row(row));
    table.to_string()
}

fn findings(report: &GcReport<'_>) -> String {
    let mut text = String::new();
    for finding in report.findings() {
        text +=
            &format!("{NOTICE}▲{NOTICE:#} {STRONG}{}{STRONG:#}\n", printable(&finding.headline));
        text.extend(finding.details.iter().map(|detail| format!("    {}\n", printable(detail))));
    }
    if text.is_empty() { format!("{}\n", report.no_findings()) } else { text }
}

fn pause_chart(report: &GcReport<'_>) -> String {
    let chart =
        Chart { span: report.timeline.span(), height: 8, label: &millis, continuous: false };
    let marks = report.shifts.iter().map(|shift| shift.change.at_s);
    format!(
        "{STRONG}Pauses{STRONG:#} {FAINT}(bar: median, dot: longest){FAINT:#}\n{}{}",
        chart.draw(report.timeline.pauses.iter().map(|pause| (pause.at_s, pause.ms))),
        chart.axis(marks, |at_s| report.tick(at_s))
    )
}

fn live_chart(report: &GcReport<'_>) -> Option<String> {
    let live = report.live.as_ref().filter(|live| live.points.len() > 1)?;
    let label = |value: f64| bytes(value as u64);
    let chart = Chart { span: report.timeline.span(), height: 4, label: &label, continuous: true };
    let marks = report.live_shifts.iter().map(|shift| shift.change.at_s);
    Some(format!(
        "{STRONG}Live size{STRONG:#}\n{}{}",
        chart.draw(live.points.iter().map(|point| (point.at_s, point.value))),
        chart.axis(marks, |at_s| report.tick(at_s))
    ))
}
