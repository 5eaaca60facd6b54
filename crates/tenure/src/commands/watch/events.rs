//! What a watch prints as it goes.

use std::io::Write;

use anyhow::Result;
use tenure_account::Reason;
use tenure_session::Answer;
use tenure_session::heap::{DiffRequest, Dump};
use tenure_session::watch::{DumpReason, WatchDump, WatchEvent, WatchSample, Watcher, millis};

use crate::commands::Global;
use crate::commands::diff::{HOLDERS, print_growth};
use crate::text::{FAINT, NOTICE, bytes, count, printable};

const HEADINGS: [&str; 8] =
    ["Time (UTC)", "Heap", "Committed", "After GC", "RSS", "GCs", "Paused", "Longest"];
const ROWS_PER_HEADING: u32 = 40;

pub struct Events<'a> {
    pub global: &'a Global,
    /// For each diff.
    pub limit: Option<usize>,
    /// Since the last line of another kind.
    pub rows: u32,
}

impl Watcher for Events<'_> {
    fn event(&mut self, event: WatchEvent) -> Result<()> {
        match event {
            _ if self.global.json => {
                Ok(Answer::without_caveats(event).write_json_line(std::io::stdout())?)
            }
            WatchEvent::Sample(sample) => self.sample(&sample),
            WatchEvent::Dump(dump) => self.dump(&dump),
        }
    }

    fn alarm(&mut self, reason: Reason) -> Result<()> {
        let text = match reason {
            _ if self.global.json => return Ok(()),
            Reason::Growth { from, to } => {
                format!("What survives collections grew from {} to {}.", bytes(from), bytes(to))
            }
            Reason::Pause(pause) => format!("A collection took {:.1} ms.", millis(pause)),
        };
        print(&format!("\n{NOTICE}{text}{NOTICE:#}"))
    }

    fn compare(&mut self, baseline: &Dump, later: &Dump) -> Result<()> {
        let request =
            DiffRequest { limit: self.limit.unwrap_or(HOLDERS), ..DiffRequest::default() };
        let mut answer = request.run(baseline, &[], later, &self.global.session().task())?;
        print_growth(&mut answer, later, self.limit, self.global)
    }
}

impl Events<'_> {
    fn sample(&mut self, sample: &WatchSample) -> Result<()> {
        if self.rows.is_multiple_of(ROWS_PER_HEADING) {
            print(&format!("\n{FAINT}{}{FAINT:#}", row(HEADINGS.map(str::to_owned))))?;
        }
        self.rows += 1;
        print(&row([
            sample.time["2000-01-01T".len()..][.."00:00:00".len()].to_owned(),
            bytes(sample.heap_used),
            bytes(sample.heap_committed),
            sample.after_gc.map_or("-".to_owned(), bytes),
            bytes(sample.rss),
            count(sample.collections),
            format!("{:.1} ms", sample.paused_ms),
            format!("{:.1} ms", sample.longest_pause_ms),
        ]))
    }

    fn dump(&mut self, dump: &WatchDump) -> Result<()> {
        self.rows = 0;
        let is_baseline = dump.reason == DumpReason::Baseline;
        print(&format!(
            "Wrote {}{} ({}). The JVM stood still for {:.1} ms (method {}: {}).{}",
            if is_baseline { "the baseline, " } else { "" },
            printable(&dump.path),
            bytes(dump.bytes),
            dump.pause_ms,
            dump.method,
            printable(&dump.method_reason),
            if is_baseline { "" } else { " Since the baseline:\n" },
        ))
    }
}

fn row(cells: [String; 8]) -> String {
    let widths = [10, 12, 12, 12, 12, 6, 11, 11];
    cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect()
}

fn print(line: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{line}")?)
}
