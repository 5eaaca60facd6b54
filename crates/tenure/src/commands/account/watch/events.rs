//! What a watch prints as it goes.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_account::{Reason, Sample};

use super::super::series;
use super::shelf::Stored;
use crate::output::Caveats;
use crate::text::{FAINT, NOTICE, bytes, count, printable};

const HEADINGS: [&str; 8] =
    ["Time (UTC)", "Heap", "Committed", "After GC", "RSS", "GCs", "Paused", "Longest"];
const ROWS_PER_HEADING: u32 = 40;

pub struct Events {
    as_json: bool,
    /// Since the last line of another kind.
    rows: u32,
}

impl Events {
    pub fn new(as_json: bool) -> Events {
        Events { as_json, rows: 0 }
    }

    pub fn sample(&mut self, sample: &Sample) -> Result<()> {
        let time = series::now();
        if self.as_json {
            return print_json(json!({
                "event": "sample",
                "time": time,
                "heap_used": sample.heap_used,
                "heap_committed": sample.heap_committed,
                "after_gc": sample.survived,
                "rss": sample.rss,
                "collections": sample.collections,
                "paused_ms": millis(sample.paused),
                "longest_pause_ms": millis(sample.longest_pause),
            }));
        }
        if self.rows.is_multiple_of(ROWS_PER_HEADING) {
            print(&format!("\n{FAINT}{}{FAINT:#}", row(HEADINGS.map(str::to_owned))))?;
        }
        self.rows += 1;
        print(&row([
            time["2000-01-01T".len()..][.."00:00:00".len()].to_owned(),
            bytes(sample.heap_used),
            bytes(sample.heap_committed),
            sample.survived.map_or("-".to_owned(), bytes),
            bytes(sample.rss),
            count(sample.collections),
            millis_text(sample.paused),
            millis_text(sample.longest_pause),
        ]))
    }

    pub fn alarm(&mut self, reason: Reason) -> Result<()> {
        let text = match reason {
            _ if self.as_json => return Ok(()),
            Reason::Growth { from, to } => {
                format!("What survives collections grew from {} to {}.", bytes(from), bytes(to))
            }
            Reason::Pause(pause) => format!("A collection took {}.", millis_text(pause)),
        };
        print(&format!("\n{NOTICE}{text}{NOTICE:#}"))
    }

    /// The baseline has no reason.
    pub fn dump(&mut self, dump: &Stored, reason: Option<Reason>) -> Result<()> {
        let path = dump.path.to_string_lossy();
        if self.as_json {
            return print_json(json!({
                "event": "dump",
                "time": series::now(),
                "reason": match reason {
                    None => "baseline",
                    Some(Reason::Growth { .. }) => "growth",
                    Some(Reason::Pause(_)) => "pause",
                },
                "path": path,
                "bytes": dump.bytes,
                "method": dump.method,
                "method_reason": dump.method_reason,
                "agent_loaded": dump.agent_loaded,
                "pause_ms": millis(dump.pause),
            }));
        }
        self.rows = 0;
        print(&format!(
            "Wrote {}{} ({}). The JVM stood still for {} (method {}: {}).{}",
            if reason.is_none() { "the baseline, " } else { "" },
            printable(&path),
            bytes(dump.bytes),
            millis_text(dump.pause),
            dump.method,
            printable(&dump.method_reason),
            if reason.is_none() { "" } else { " Since the baseline:\n" },
        ))
    }
}

fn row(cells: [String; 8]) -> String {
    let widths = [10, 12, 12, 12, 12, 6, 11, 11];
    cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect()
}

fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

fn millis_text(time: Duration) -> String {
    format!("{:.1} ms", millis(time))
}

fn print(line: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{line}")?)
}

fn print_json(event: Value) -> Result<()> {
    series::write_line(&mut std::io::stdout(), &event, &Caveats::default())
}
