//! Commands that look at a running JVM or a core, and the way from any SOURCE to an HPROF file.

mod deadlocks;
mod dump;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;
mod source;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod unsupported;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub use self::deadlocks::{Deadlock, deadlock_text};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use self::linux as platform;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use self::platform::connect_for_recording;
pub use self::platform::{dump_pid, resolve, resolve_with_states, stacks_only};
pub use self::source::{Resolved, Source, SourceArgs, is_pid, work_folder};
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
use self::unsupported as platform;
use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Write the heap of a JVM or a core as HPROF, or redact or compress a dump
    Dump(dump::DumpArgs),
    /// List the JVMs on this host, those in containers too
    Ps {
        /// List at most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
}

impl Command {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Dump(args) => dump::run(&args, global)?,
            Command::Ps { limit } => platform::ps(limit, global)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
