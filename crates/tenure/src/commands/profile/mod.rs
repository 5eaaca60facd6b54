//! Commands that record a JVM and read recordings.

mod diff;
mod export;
mod record;
mod report;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tenure_profile::{Frame, Recording};

pub use self::diff::diff;
pub use self::report::report;
pub use tenure_profile::is_recording;

use super::Global;
use crate::output::Caveats;
use crate::text::{FAINT, counted, printable};

#[derive(Subcommand)]
pub enum Command {
    /// Record who allocates, with Java and C frames together
    Record(record::Record),
    /// Turn a recording into a flame graph, collapsed stacks or pprof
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

/// The lines of a stack, innermost first, down to a few callers of `origin`.
fn stack_text(stack: &[Frame], origin: Option<&Frame>) -> String {
    const CALLERS: usize = 3;
    const MOST: usize = 30;
    let at = stack.iter().position(|frame| Some(frame) == origin).unwrap_or(0);
    let (shown, rest) = stack.split_at(stack.len().min(at + 1 + CALLERS).min(MOST));
    let lines = shown.iter().enumerate().map(|(index, frame)| {
        let style = if index == at { anstyle::Style::new() } else { FAINT };
        format!("      {style}at {}{style:#}\n", printable(&frame.to_string()))
    });
    let more = counted(rest.len() as u64, "more frame", "more frames");
    lines.chain((!rest.is_empty()).then(|| format!("      {FAINT}and {more}{FAINT:#}\n"))).collect()
}
