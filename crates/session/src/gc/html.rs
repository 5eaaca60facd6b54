//! The report as one page with inline SVG: no script, and nothing to fetch.

use std::ops::Range;
use std::path::PathBuf;

use super::columns::{Column, columns, fraction};
use super::report::GcReport;
use super::words::{KIND_HEADINGS, PAUSE_HEADINGS, millis};
use crate::Caveats;
use tenure_words::printable;

/// The plot within the picture, in its own units.
const X: Range<f64> = 80.0..980.0;
const Y: Range<f64> = 12.0..252.0;
/// However long the log, each of these shows at most three pauses of a kind.
const COLUMNS: usize = 450;
const COLOURS: usize = 6;
const MAX_KINDS: usize = 12;

pub fn page(report: &GcReport<'_>, inputs: &[PathBuf], caveats: &Caveats) -> String {
    let title = escape(&report.title());
    let inputs: Vec<_> = inputs.iter().map(|path| path.to_string_lossy()).collect();
    let mut body = format!("<h1>{title}</h1><p class=faint>{}</p>", escape(&inputs.join(", ")));
    body.extend(
        caveats.warnings.iter().map(|text| format!("<p class=warning>{}</p>", escape(text))),
    );
    body += &table(["", ""], report.facts());
    body += &findings(report);
    if !report.timeline.pauses.is_empty() {
        body += &format!("<h2>Pauses</h2>{}", pause_chart(report));
        body += &table(KIND_HEADINGS, report.kind_rows());
    }
    body.extend(heap_chart(report).map(|chart| format!("<h2>Heap</h2>{chart}")));
    if !report.longest.is_empty() {
        body += &format!("<h2>Longest pauses</h2>{}", table(PAUSE_HEADINGS, report.longest_rows()));
    }
    if report.unknown_lines.count > 0 {
        let lines = report.unknown_lines.first.iter();
        let rows = lines.map(|line| [format!("{}:{}", line.file, line.line), line.text.clone()]);
        body +=
            &format!("<h2>{}</h2>{}", report.unknown_heading(), table(["", ""], rows.collect()));
    }
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<main>{body}</main>\n</html>\n",
        include_str!("page.css")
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

struct Plot<'a> {
    report: &'a GcReport<'a>,
    top: f64,
    shapes: String,
}

impl<'a> Plot<'a> {
    /// Draws the grid, at round multiples of `unit`.
    fn new(report: &'a GcReport<'a>, highest: f64, (unit, symbol): (u32, &str)) -> Self {
        let unit = f64::from(unit);
        let step = unit * round_step(highest / unit / 4.0);
        let lines = (highest / step).ceil().max(1.0);
        let mut plot = Plot { report, top: lines * step, shapes: String::new() };
        for value in (0..=lines as u32).map(|line| f64::from(line) * step) {
            let (y, text) =
                (plot.y(value), format!("{} {symbol}", (value / unit * 1e3).round() / 1e3));
            plot.shapes += &format!(
                "<path class=grid d=\"M{} {y}H{}\"/><text x={} y={y} dy=4 text-anchor=end>{text}</text>\n",
                X.start,
                X.end,
                X.start - 8.0
            );
        }
        let span = report.timeline.span();
        let step = round_step((span.end - span.start) / 8.0).max(0.1);
        let ticks = (0..10).map(|tick| ((span.start / step).ceil() + f64::from(tick)) * step + 0.0);
        for at_s in ticks.filter(|&at_s| at_s <= span.end) {
            let (x, y, text) = (plot.x(at_s), Y.end + 20.0, report.tick(at_s));
            plot.shapes += &format!("<text x={x} y={y} text-anchor=middle>{text}</text>\n");
        }
        plot
    }

    fn x(&self, at_s: f64) -> f64 {
        let along = fraction(&self.report.timeline.span(), at_s);
        (10.0 * (X.start + along * (X.end - X.start))).round() / 10.0
    }

    fn y(&self, value: f64) -> f64 {
        (10.0 * (Y.end - (value / self.top).min(1.0) * (Y.end - Y.start))).round() / 10.0
    }

    fn line(&mut self, class: &str, points: impl Iterator<Item = (f64, f64)>) {
        let points: Vec<_> =
            points.map(|(at_s, v)| format!("{},{}", self.x(at_s), self.y(v))).collect();
        self.shapes += &format!("<polyline class=\"{class}\" points=\"{}\"/>\n", points.join(" "));
    }

    /// The moment, and the level on each side of it.
    fn shift(&mut self, at_s: f64, span: &Range<f64>, from: f64, to: f64) {
        self.line("moment", [(at_s, 0.0), (at_s, self.top)].into_iter());
        self.line(
            "level",
            [(span.start, from), (at_s, from), (at_s, to), (span.end, to)].into_iter(),
        );
    }

    fn finish(self, name: &str, legend: &str) -> String {
        format!(
            "<p class=legend>{legend}</p>\
             <svg viewBox=\"0 0 1010 280\" role=img aria-label=\"{name}\">\n{}</svg>",
            self.shapes
        )
    }
}

/// The least of 1, 2, 5, 10, 20… that is no less than `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10_f64.powf(rough.max(1e-3).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|times| times * power)
        .into_iter()
        .find(|&s| s >= rough)
        .unwrap_or(10.0 * power)
}

fn legend_entry(colour: usize, name: &str) -> String {
    format!("<span><i class=c{}>●</i> {}</span>", colour % COLOURS, escape(name))
}

fn pause_chart(report: &GcReport<'_>) -> String {
    let (all, span) = (&report.summary.all, report.timeline.span());
    let levels = report.shifts.iter().flat_map(|s| [s.change.before_ms, s.change.after_ms]);
    let usual = levels.chain(all.p99_ms).fold(0.0, f64::max);
    let longest = all.max_ms.unwrap_or(0.0);
    let mut plot = Plot::new(report, longest.min(2.0 * usual), (1, "ms"));
    let mut legend = String::new();
    let kinds = report.summary.kinds.iter().filter_map(|stats| stats.kind.as_deref());
    for (colour, kind) in kinds.take(MAX_KINDS).enumerate() {
        legend += &legend_entry(colour, kind);
        let pauses = report.timeline.pauses.iter().filter(|pause| &*pause.kind == kind);
        for column in columns(pauses.map(|p| (p.at_s, p.ms)), &span, COLUMNS).into_iter().flatten()
        {
            let mut shown = vec![column.least, column.median, column.most];
            shown.dedup();
            for (at_s, ms) in shown {
                let tip = escape(&format!("{kind}, {} at {}", millis(ms), report.moment(at_s)));
                let (x, y, colour) = (plot.x(at_s), plot.y(ms), colour % COLOURS);
                plot.shapes += &format!(
                    "<circle class=c{colour} cx={x} cy={y} r=2.4><title>{tip}</title></circle>\n"
                );
            }
        }
    }
    for change in report.shifts.iter().map(|shift| &shift.change) {
        plot.shift(change.at_s, &change.span_s, change.before_ms, change.after_ms);
    }
    if longest > plot.top {
        legend += "<span class=faint>Longer pauses are drawn at the top edge.</span>";
    }
    plot.finish("Pauses over time", &legend)
}

fn heap_chart(report: &GcReport<'_>) -> Option<String> {
    let (heap, span) = (&report.timeline.heap, report.timeline.span());
    let live = report.live.as_ref().filter(|_| heap.len() > 1)?;
    let highest = heap.iter().map(|sample| sample.used).max()? as f64;
    let unit = if highest > 2e9 { (1 << 30, "GiB") } else { (1 << 20, "MiB") };
    let mut plot = Plot::new(report, highest, unit);
    let extremes =
        |Column { least, most, .. }| if least.0 < most.0 { [least, most] } else { [most, least] };
    let used = columns(heap.iter().map(|sample| (sample.at_s, sample.used as f64)), &span, COLUMNS);
    plot.line("c5 thin", used.into_iter().flatten().flat_map(extremes));
    let live = columns(live.points.iter().map(|point| (point.at_s, point.value)), &span, COLUMNS);
    plot.line("c0", live.into_iter().flatten().map(|column| column.median));
    for change in report.live_shifts.iter().map(|shift| &shift.change) {
        plot.shift(
            change.at_s,
            &change.span_s,
            change.before_bytes as f64,
            change.after_bytes as f64,
        );
    }
    let legend = legend_entry(0, "Live size") + &legend_entry(5, "In use after a collection");
    Some(plot.finish("Heap over time", &legend))
}
