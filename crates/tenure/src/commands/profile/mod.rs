//! Commands that record a JVM and read recordings.

mod diff;
mod export;
mod record;
mod report;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tenure_profile::{Frame, FrameKind, Recording};

pub use self::diff::diff;
pub use self::report::{report, report_value};
pub use tenure_profile::is_recording;

use super::Global;
use crate::output::Caveats;
use crate::text::{FAINT, printable};

#[derive(Subcommand)]
pub enum Command {
    /// Record who allocates, with Java and C frames together
    Record(record::Record),
    /// Turn a recording into a flame graph, collapsed stacks or pprof; or a heap into Parquet
    Export(export::Export),
    /// Write out the agent's library, for -agentpath
    #[command(after_help = record::AGENT_HELP)]
    Agent(record::WriteAgent),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Record(command) => command.run(global),
            Command::Export(command) => command.run(global),
            Command::Agent(command) => command.run(global),
        }
    }
}

fn caveats(recording: &Recording) -> Caveats {
    Caveats { partial: recording.is_partial(), warnings: recording.warnings() }
}

/// The lines of a stack, innermost first, down to a few callers of `origin`. Of each run of the
/// JVM's own frames, only the way in is shown.
fn stack_text(stack: &[Frame], origin: Option<&Frame>) -> String {
    const CALLERS: usize = 3;
    const MOST: usize = 30;
    let runs = stack.chunk_by(|a, b| a.kind == FrameKind::Jvm && b.kind == FrameKind::Jvm);
    let stack: Vec<_> = runs.filter_map(<[Frame]>::last).collect();
    let at = stack.iter().position(|&frame| Some(frame) == origin).unwrap_or(0);
    let mut lines: Vec<_> = (0..=at + CALLERS)
        .zip(&stack)
        .map(|(index, frame)| {
            let style = if index == at { anstyle::Style::new() } else { FAINT };
            format!("      {style}at {}{style:#}\n", printable(&frame.to_string()))
        })
        .collect();
    let elided = format!("      {FAINT}...{FAINT:#}\n");
    lines.extend((lines.len() < stack.len()).then(|| elided.clone()));
    if lines.len() > MOST {
        lines.splice(MOST / 2..lines.len() - MOST / 2, [elided]);
    }
    lines.concat()
}
