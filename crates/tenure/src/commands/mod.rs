//! The command line, in a group of commands per subject.

mod account;
mod capture;
mod explore;
mod heap;
mod manual;
mod native;
mod profile;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::cache::Cache;

/// Tells where a JVM's memory went: what is there, who holds it, who allocated it.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// Options that every command takes.
#[derive(Args)]
#[command(next_help_heading = "General options")]
pub struct Global {
    /// Print the result as JSON, with sizes in bytes
    #[arg(long, global = true)]
    pub json: bool,
    /// Keep indexes and temporary dumps here [default: the user's cache folder]
    #[arg(long, global = true, value_name = "DIR", env = "TENURE_CACHE_DIR")]
    pub cache_dir: Option<PathBuf>,
    /// Use nothing from the cache and leave nothing in it
    #[arg(long, global = true)]
    pub no_cache: bool,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Heap(heap::Command),
    #[command(flatten)]
    Explore(explore::Command),
    #[command(flatten)]
    Capture(capture::Command),
    #[command(flatten)]
    Account(account::Command),
    #[command(flatten)]
    Profile(profile::Command),
    #[command(flatten)]
    Native(native::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

impl Cli {
    pub fn run(self) -> Result<ExitCode> {
        if let (false, Ok(cache)) = (self.global.no_cache, Cache::locate(&self.global)) {
            cache.expire_dumps(std::env::args_os().skip(1).map(PathBuf::from));
        }
        match self.command {
            Command::Heap(command) => command.run(&self.global),
            Command::Explore(command) => command.run(&self.global),
            Command::Account(command) => command.run(&self.global),
            Command::Capture(command) => command.run(&self.global),
            Command::Profile(command) => command.run(&self.global),
            Command::Native(command) => command.run(&self.global),
            Command::Manual(command) => command.run(),
        }
    }
}
