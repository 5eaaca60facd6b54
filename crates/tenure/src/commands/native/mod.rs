//! Commands that read native addresses and the JVM's logs.

mod debug_args;
mod symbolize;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub use self::debug_args::DebugArgs;
use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Add source lines to a crash log or a native memory report, or stand in for addr2line
    Symbolize(symbolize::Symbolize),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Symbolize(command) => command.run(global)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
