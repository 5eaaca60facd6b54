//! The `tenure` command: arguments and text. The work is done in `tenure-session`.

mod args;
mod commands;
mod exit;
mod output;
mod progress;
mod text;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: tenure_heap::SpillingAllocator = tenure_heap::SpillingAllocator;

fn main() -> ExitCode {
    tenure_heap::on_out_of_memory(exit::out_of_memory);
    let cli = commands::Cli::parse_all(std::env::args_os().collect())
        .unwrap_or_else(|error| exit::wrong_arguments(&error));
    let as_json = cli.global.json;
    cli.run().unwrap_or_else(|error| exit::report(&error, as_json))
}
