//! The `tenure` command: arguments, progress and rendering. The other crates do the work.

mod cache;
mod commands;
mod exit;
mod output;
mod progress;
mod text;
mod units;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::Cli::parse().run().unwrap_or_else(|error| exit::report(&error))
}
