//! Commands for looking around: the explorer and SQL.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use super::Global;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _global: &Global) -> Result<ExitCode> {
        match self {}
    }
}
