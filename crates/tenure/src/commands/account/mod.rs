//! Commands that account for a process's memory and follow it over time.

#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]
mod args;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod rss;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod series;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// Tell where the resident memory of a JVM is, beside its container's limit
    Rss(args::RssArgs),
    /// Follow a JVM, and dump and diff it when it grows or pauses for long
    Watch(args::WatchArgs),
}

impl Command {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        match self {
            Command::Rss(args) => rss::run(&args, global).map(|()| ExitCode::SUCCESS),
            Command::Watch(args) => watch::run(&args, global),
        }
    }

    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    pub fn run(self, _: &Global) -> Result<ExitCode> {
        anyhow::bail!("running JVMs and cores are read on Linux x86-64 only")
    }
}
