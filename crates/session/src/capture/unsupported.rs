//! Where processes cannot be read, a pid gets advice.

use anyhow::{Result, bail};
use tenure_analysis::Window;
use tenure_capture::{Job, Output, Stacks};

use super::taken::Taken;
use super::{CaptureOptions, Jvms};
use crate::Session;

const ONLY_LINUX: &str = "tenure reads running JVMs on Linux only";

pub fn dump_pid(
    _: &Session,
    pid: u32,
    _: &CaptureOptions,
    _: &Job,
    _: &mut Output,
) -> Result<Taken> {
    let file = std::path::absolute("heap.hprof")?;
    let file = tenure_words::shell_word(&file.to_string_lossy()).into_owned();
    bail!(
        "{ONLY_LINUX}; have the JVM write its dump with `jcmd {pid} GC.heap_dump {file}`, which stops it \
         meanwhile, and name that file in place of {pid}"
    )
}

pub fn stacks_of_frozen(_: &Session, pid: u32, _: &CaptureOptions) -> Result<Stacks> {
    bail!("{ONLY_LINUX}; `jcmd {pid} Thread.print` shows this one's stacks")
}

pub fn stacks_of_copy(session: &Session, pid: u32, options: &CaptureOptions) -> Result<Stacks> {
    stacks_of_frozen(session, pid, options)
}

pub fn list_jvms(_: Window) -> Result<Jvms> {
    bail!("{ONLY_LINUX}; `jcmd -l` lists them here")
}
