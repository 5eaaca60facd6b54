//! `dump`, `ps`, and pids and cores as a SOURCE, on real JVMs.

#![cfg(target_os = "linux")]

mod attach;
mod cage;
mod container;
mod copy;
mod cores;
mod cost;
mod deaths;
mod freeze;
mod guest;
mod output;
mod readers;
mod redact;
#[path = "../explore/served.rs"]
mod served;
mod snapshot;
mod support;
mod threads;
mod unknown_jvm;
mod unsafe_to_attach;
mod unsafe_to_fork;
