//! A flame graph as a picture, without a script.

use std::io::{self, Write};

use super::{escaped, legend};
use crate::Profile;
use crate::profile::Graph;
use crate::view::Unit;

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW: usize = 17;
/// Of the 12 px monospaced font.
const CHARACTER: f64 = 7.25;
const NARROWEST: f64 = 0.1;

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let (mut body, mut bottom) = (Vec::new(), (2 + profile.warnings.len()) * ROW);
    heading(profile, &mut body)?;
    for graph in &profile.graphs {
        bottom = draw(profile, graph, bottom, &mut body)?;
    }
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="monospace" font-size="12">
<rect width="100%" height="100%" fill="white"/>"#,
        bottom + ROW / 2
    )?;
    out.write_all(&body)?;
    writeln!(out, "</svg>")
}

/// Returns where the graph ends.
fn draw(profile: &Profile, graph: &Graph, top: usize, out: &mut impl Write) -> io::Result<usize> {
    let mut nodes = graph.tree();
    let roots = nodes.iter().filter(|node| node.depth == 0);
    let total = roots.fold(0u64, |total, node| total.saturating_add(node.weight.bytes));
    let scale = (WIDTH - 2.0 * MARGIN) / total.max(1) as f64;
    nodes.retain(|node| node.weight.bytes as f64 * scale >= NARROWEST);
    let rows = nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0);
    let bottom = top + (3 + rows) * ROW;
    let amount = |amount| match graph.view.unit() {
        Unit::Bytes => size(amount),
        Unit::Count => amount.to_string(),
        Unit::Nanoseconds => format!("{:.2} ms", amount as f64 / 1e6),
    };
    writeln!(
        out,
        r#"<text x="{MARGIN}" y="{}" font-weight="bold">{}: {}</text>"#,
        top + 2 * ROW,
        graph.title,
        amount(total)
    )?;
    let legend = legend(profile);
    for node in nodes {
        let frame = &profile.frames[node.frame];
        let colour =
            legend.iter().find(|(kind, ..)| *kind == frame.kind).map_or("", |entry| entry.2);
        let (x, y) = (MARGIN + node.offset as f64 * scale, bottom - (node.depth + 1) * ROW);
        let (width, label) = (node.weight.bytes as f64 * scale, frame.to_string());
        let share = 100.0 * node.weight.bytes as f64 / total as f64;
        writeln!(
            out,
            r#"<g><title>{}: {}, {share:.2}%{}</title><rect x="{x:.1}" y="{y}" width="{:.1}" height="{}" fill="{colour}"/><text x="{:.1}" y="{}">{}</text></g>"#,
            escaped(&label),
            amount(node.weight.bytes),
            if graph.view.is_sampled() {
                format!(", {} samples", node.weight.samples)
            } else {
                String::new()
            },
            (width - 1.0).max(width / 2.0),
            ROW - 1,
            x + 3.0,
            y + 12,
            escaped(&fitted(&label, width - 6.0)),
        )?;
    }
    Ok(bottom)
}

fn heading(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, r#"<text x="{MARGIN}" y="{ROW}">{}</text>"#, escaped(&profile.subtitle))?;
    let mut x = MARGIN;
    for (_, name, colour) in legend(profile) {
        writeln!(
            out,
            r#"<rect x="{x}" y="{}" width="11" height="11" fill="{colour}"/><text x="{}" y="{}">{name}</text>"#,
            2 * ROW - 10,
            x + 15.0,
            2 * ROW
        )?;
        x += 30.0 + name.len() as f64 * CHARACTER;
    }
    (3..).zip(&profile.warnings).try_for_each(|(row, warning)| {
        writeln!(
            out,
            r##"<text x="{MARGIN}" y="{}" fill="#9a5b00">{}</text>"##,
            row * ROW,
            escaped(warning)
        )
    })
}

fn fitted(label: &str, width: f64) -> String {
    match (width / CHARACTER) as usize {
        room if label.chars().count() <= room => label.to_owned(),
        0..3 => String::new(),
        room => label.chars().take(room - 1).chain(['…']).collect(),
    }
}

fn size(bytes: u64) -> String {
    match bytes.max(1).ilog(1024) as usize {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.2} {}iB",
            bytes as f64 / 1024f64.powi(power as i32),
            &" KMGTPE"[power..=power]
        ),
    }
}
