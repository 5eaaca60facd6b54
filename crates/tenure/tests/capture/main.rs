//! `dump`, `ps`, and pids and cores as a SOURCE, on real JVMs.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod attach;
mod container;
mod cores;
mod freeze;
mod output;
mod readers;
mod redact;
#[path = "../explore/served.rs"]
mod served;
mod snapshot;
mod support;
mod threads;
mod unsafe_to_fork;
