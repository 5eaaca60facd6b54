//! The states, locks and frames of a process's threads, without a dump.

use std::ffi::OsStr;

use anyhow::{Result, bail};
use tenure_analysis::Window;
use tenure_analysis::threads::Threads;
use tenure_capture::StackFrame;
use tenure_heap::Frame;

use super::core_file::open_core;
use super::platform::{stacks_of_copy, stacks_of_frozen};
use super::taken::caveats_of;
use super::{CaptureOptions, MethodChoice, Source, Stacks};
use crate::{Answer, Session, UsageError};

pub fn stacks(
    session: &Session,
    source: &OsStr,
    options: &CaptureOptions,
    window: Window,
) -> Result<Answer<Stacks>> {
    let read = match (Source::of(source), options.method) {
        (Source::Pid(pid), MethodChoice::Snapshot) => stacks_of_copy(session, pid, options)?,
        (Source::Pid(_), MethodChoice::Jvm) => bail!(UsageError(
            "the JVM's dumper cannot take stacks alone; use --method freeze or snapshot".into()
        )),
        (Source::Pid(pid), _) => stacks_of_frozen(session, pid, options)?,
        (Source::Core(path), _) => open_core(path, options, &session.work_folder()?)?.stacks()?,
        (Source::Other(_), _) => bail!(UsageError("--stacks-only takes a pid or a core".into())),
    };
    let frame =
        |StackFrame { function, file, line, native }| Frame { function, file, line, native };
    let frames = read.frames.into_iter().map(|stack| stack.into_iter().map(frame).collect());
    let stacks = Stacks {
        threads: Threads::of_stacks(&read.facts.threads, frames.collect(), window),
        crash: read.facts.crash.clone(),
        pause_ms: read.pause.as_micros() as f64 / 1e3,
    };
    Ok(Answer::new(stacks, caveats_of(&read.facts, &[])))
}
