//! Commands that record a JVM and read recordings.

mod diff;
mod export;
mod record;
mod report;
mod stack;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tenure_files::Kind;
use tenure_profile::Recording;

pub use self::diff::diff;
pub use self::report::{report, report_value};

use self::stack::stack_text;
use super::Global;
use crate::output::Caveats;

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

pub fn is_recording(path: &Path) -> bool {
    Kind::of(path) == Some(Kind::Recording)
}

fn caveats(recording: &Recording) -> Caveats {
    Caveats { partial: recording.is_partial(), warnings: recording.warnings() }
}
