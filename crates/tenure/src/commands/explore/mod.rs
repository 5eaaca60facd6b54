//! Commands for looking around: the explorer, SQL, and the tables as Parquet.

mod export;
mod files;
mod query;
mod rows;
mod serve;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub use self::export::TableArgs;
pub use self::files::about;
use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Explore heaps, recordings and GC logs in a browser
    Serve(serve::Serve),
    /// Ask a heap anything, in SQL
    #[command(after_help = query::HELP)]
    Query(query::Query),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Serve(command) => command.run(global)?,
            Command::Query(command) => command.run(global)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
