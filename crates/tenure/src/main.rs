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

#[global_allocator]
static ALLOCATOR: tenure_heap::SpillingAllocator = tenure_heap::SpillingAllocator;

fn main() -> ExitCode {
    tenure_heap::on_out_of_memory(exit::out_of_memory);
    commands::Cli::parse().run().unwrap_or_else(|error| exit::report(&error))
}
