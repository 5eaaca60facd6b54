//! What a watch prints as it goes.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tenure_account::Reason;
use tenure_session::Answer;
use tenure_session::heap::{DiffRequest, Dump};
use tenure_session::journal::{CgroupFigures, DumpReason};
use tenure_session::watch::{Alarm, WatchDump, WatchEvent, WatchSample, Watcher, millis};

use crate::commands::Global;
use crate::commands::diff::{HOLDERS, growth_text};
use crate::commands::file;
use crate::output;
use crate::text::{FAINT, NOTICE, bytes, count, percent, printable};

const HEADINGS: [&str; 10] = [
    "Time (UTC)",
    "Heap",
    "Committed",
    "After GC",
    "RSS",
    "GCs",
    "Paused",
    "Longest",
    "Of limit",
    "Time left",
];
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
            WatchEvent::Incident(incident) => {
                self.rows = 0;
                print(&format!("The evidence is in {}.", printable(&incident.files.join(", "))))
            }
        }
    }

    fn alarm(&mut self, alarm: Alarm) -> Result<()> {
        let text = match alarm {
            _ if self.global.json => return Ok(()),
            Alarm::Threshold(Reason::Growth { from, to }) => {
                format!("What survives collections grew from {} to {}.", bytes(from), bytes(to))
            }
            Alarm::Threshold(Reason::Pause(pause)) => {
                format!("A collection took {:.1} ms.", millis(pause))
            }
            Alarm::NearLimit { cgroup, grew } => {
                let left = time_left(&cgroup)
                    .map(|left| format!(", with about {left} left"))
                    .unwrap_or_default();
                let growing = grew.iter().filter(|it| it.still_growing);
                let parts: String = growing
                    .map(|it| format!(" {}: grew by {}.", it.part.label(), bytes(it.bytes)))
                    .collect();
                format!(
                    "The cgroup uses {} of its {}{left}.{parts}",
                    bytes(cgroup.usage),
                    bytes(cgroup.limit)
                )
            }
        };
        print(&format!("\n{NOTICE}{text}{NOTICE:#}"))
    }

    /// That path leads to this program even after an upgrade has replaced its file.
    fn same_command(&self) -> Command {
        let mut command = Command::new("/proc/self/exe");
        command.args(std::env::args_os().skip(1));
        command
    }

    fn compare(&self, baseline: &Dump, later: &Dump) -> Result<String> {
        let request =
            DiffRequest { limit: self.limit.unwrap_or(HOLDERS), ..DiffRequest::default() };
        let mut answer = request.run(baseline, &[], later, &self.global.session().task())?;
        output::warn_of(&answer.caveats);
        if !self.global.json {
            return Ok(format!(
                "Since the baseline:\n\n{}",
                growth_text(&answer, self.limit, later)
            ));
        }
        answer.result.diff.classes.truncate(self.limit.unwrap_or(usize::MAX));
        file::json(&answer)
    }

    fn show_comparison(&mut self, text: &str) -> Result<()> {
        print(text.trim_end())
    }
}

impl Events<'_> {
    fn sample(&mut self, sample: &WatchSample) -> Result<()> {
        if self.rows.is_multiple_of(ROWS_PER_HEADING) {
            print(&format!("\n{FAINT}{}{FAINT:#}", row(HEADINGS.map(str::to_owned))))?;
        }
        self.rows += 1;
        let figures = &sample.figures;
        print(&row([
            sample.time["2000-01-01T".len()..][.."00:00:00".len()].to_owned(),
            bytes(figures.heap_used),
            bytes(figures.heap_committed),
            figures.after_gc.map_or("-".to_owned(), bytes),
            bytes(figures.rss),
            count(figures.collections),
            format!("{:.1} ms", figures.paused_ms),
            format!("{:.1} ms", figures.longest_pause_ms),
            figures.cgroup.map_or("-".to_owned(), |it| percent(it.usage, it.limit)),
            figures.cgroup.as_ref().and_then(time_left).unwrap_or("-".to_owned()),
        ]))
    }

    fn dump(&mut self, dump: &WatchDump) -> Result<()> {
        self.rows = 0;
        let is_baseline = dump.reason == DumpReason::Baseline;
        print(&format!(
            "Wrote {}{} ({}). The JVM stood still for {:.1} ms (method {}: {}).",
            if is_baseline { "the baseline, " } else { "" },
            printable(&dump.path),
            bytes(dump.bytes),
            dump.pause_ms,
            dump.method,
            printable(&dump.method_reason),
        ))
    }
}

/// In its largest unit alone, since it is an estimate.
fn time_left(cgroup: &CgroupFigures) -> Option<String> {
    let exact = humantime::format_duration(Duration::try_from_secs_f64(cgroup.time_left_s?).ok()?)
        .to_string();
    exact.split(' ').next().map(str::to_owned)
}

fn row(cells: [String; 10]) -> String {
    let widths = [10, 12, 12, 12, 12, 6, 11, 11, 10, 11];
    cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect()
}

fn print(line: &str) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{line}")?)
}
