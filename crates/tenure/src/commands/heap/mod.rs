//! Commands that analyse a heap.

mod cache;
mod diff;
mod histo;
mod open;
mod origins;
mod report;
mod show;
mod threads;
mod top;
mod why;
mod words;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub use self::diff::print_growth;
pub use self::open::{Dump, HeapArgs, SOURCE_HELP};
pub use self::report::suspect_wording;
use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Tell what fills the heap and who holds it; or sum up a recording
    Report(report::Report),
    /// Count the instances and bytes of every class
    Histo(histo::Histo),
    /// List the objects that retain most: the dominator tree
    Top(top::Top),
    /// Print one object, array or collection, and what refers to it
    Show(show::Show),
    /// Print the paths from GC roots that keep objects alive
    Why(why::Why),
    /// Print the threads' stacks, and what each frame holds
    Threads(threads::Threads),
    /// Tell what grew between two heaps or two recordings, and under which holder
    Diff(diff::Diff),
    /// List or remove what tenure keeps on disk
    #[command(subcommand)]
    Cache(cache::CacheCommand),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Report(command) => return command.run(global),
            Command::Threads(command) => return command.run(global),
            Command::Diff(command) => return command.run(global),
            Command::Histo(command) => command.run(global)?,
            Command::Top(command) => command.run(global)?,
            Command::Show(command) => command.run(global)?,
            Command::Why(command) => command.run(global)?,
            Command::Cache(command) => command.run(global)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
