//! Commands that read native addresses and the JVM's logs.

mod debug_args;
mod gc;
mod symbolize;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub use self::debug_args::DebugArgs;
pub use self::gc::page as gc_page;
use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Show pauses over time from a GC log or a recording, and when they changed
    Gc(gc::Gc),
    /// Add source lines to a crash log or a native memory report, or stand in for addr2line
    Symbolize(symbolize::Symbolize),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Gc(command) => command.run(global)?,
            Command::Symbolize(command) => command.run(global)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
