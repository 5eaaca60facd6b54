//! Where processes and cores cannot be read, only dumps pass.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, bail};
use tenure_analysis::Window;
use tenure_capture::{Job, Output};

use super::taken::Taken;
use super::{CaptureOptions, Jvms, Resolved, Source, Stacks};
use crate::{Answer, Session};

fn refuse<T>() -> Result<T> {
    bail!("running JVMs and cores are read on Linux x86-64 only; take a dump with jcmd")
}

pub fn resolve(_: &Session, source: &OsStr, _: &CaptureOptions, _: bool) -> Result<Resolved> {
    match Source::of(source) {
        Source::Other(path) => Ok(Resolved::at(path)),
        Source::Pid(_) | Source::Core(_) => refuse(),
    }
}

pub fn stacks(_: &Session, _: &OsStr, _: &CaptureOptions, _: Window) -> Result<Answer<Stacks>> {
    refuse()
}

pub fn dump_pid(_: &Session, _: u32, _: &CaptureOptions, _: &Job, _: &mut Output) -> Result<Taken> {
    refuse()
}

pub fn dump_core(_: &Path, _: &CaptureOptions, _: &Path, _: &Job, _: &mut Output) -> Result<Taken> {
    refuse()
}

pub fn list_jvms(_: Window) -> Result<Jvms> {
    refuse()
}
