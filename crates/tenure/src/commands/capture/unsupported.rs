//! Where processes and cores cannot be read, only dumps pass.

use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tenure_capture::{Job, Output};

use super::source::{Resolved, Source, SourceArgs, Taken};
use crate::commands::Global;

fn refuse<T>() -> Result<T> {
    bail!("running JVMs and cores are read on Linux x86-64 only; take a dump with jcmd")
}

pub fn resolve(source: &OsStr, _: &SourceArgs, _: &Global) -> Result<Resolved> {
    match Source::of(source) {
        Source::Other(path) => Ok(Resolved::at(path)),
        Source::Pid(_) | Source::Core(_) => refuse(),
    }
}

pub use resolve as resolve_with_states;

pub fn stacks_only(_: &OsStr, _: &SourceArgs, _: Option<usize>, _: &Global) -> Result<ExitCode> {
    refuse()
}

pub fn dump_pid(_: u32, _: &SourceArgs, _: &Job, _: &mut Output) -> Result<Taken> {
    refuse()
}

pub fn dump_core(_: &Path, _: &SourceArgs, _: &Path, _: &Job, _: &mut Output) -> Result<Taken> {
    refuse()
}

pub fn ps(_: Option<usize>, _: &Global) -> Result<()> {
    refuse()
}
