//! `tenure threads --stacks-only`: states, locks and frames, without a dump.

use std::ffi::OsStr;
use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;
use tenure_capture::{Job, Method, StackFrame, Stacks};
use tenure_hprof::Id;
use tenure_hprof::facts::{Crash, ThreadState};

use super::super::deadlocks::{Deadlock, deadlock_text};
use super::super::dump::crash_text;
use super::super::source::{MethodChoice, Source, SourceArgs, caveats_of, work_folder};
use super::agent::Link;
use super::signals::SUSPENDING;
use super::take::{find_running, open_core};
use crate::commands::Global;
use crate::exit::UsageError;
use crate::output;
use crate::text::{STRONG, printable};

#[derive(Serialize)]
struct Threads<'a> {
    threads: Vec<Thread<'a>>,
    deadlocks: Vec<Deadlock>,
    crash: Option<&'a Crash>,
    pause_ms: f64,
}

#[derive(Serialize)]
struct Thread<'a> {
    id: Id,
    name: &'a str,
    state: &'a str,
    waiting_for: Option<Lock<'a>>,
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
struct Lock<'a> {
    id: Id,
    class: &'a str,
    /// The thread that holds it.
    owner: Option<Id>,
    owner_name: Option<&'a str>,
}

#[derive(Serialize)]
struct Frame<'a> {
    function: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

pub fn of_pid(pid: u32) -> Result<Stacks> {
    let jvm = find_running(pid)?;
    Ok(SUSPENDING.hold_during(|_| jvm.stacks())?)
}

fn of_copy(pid: u32, args: &SourceArgs) -> Result<Stacks> {
    let (jvm, link) = (find_running(pid)?, Link::new(pid, args)?);
    jvm.check(Method::Snapshot)?;
    link.prepare(&jvm)?;
    let mut job = Job::new(&|_, _, _| {});
    job.agent = Some(&link);
    Ok(jvm.stacks_of_copy(&job)?)
}

pub fn stacks_only(
    source: &OsStr,
    args: &SourceArgs,
    limit: Option<usize>,
    global: &Global,
) -> Result<ExitCode> {
    let stacks = match Source::of(source) {
        Source::Pid(pid) if args.method == MethodChoice::Snapshot => of_copy(pid, args)?,
        Source::Pid(_) if args.method == MethodChoice::Jvm => bail!(UsageError(
            "the JVM's dumper cannot take stacks alone; use --method freeze or snapshot".into()
        )),
        Source::Pid(pid) => of_pid(pid)?,
        Source::Core(path) => open_core(path, args, &work_folder(global)?)?.stacks()?,
        Source::Other(_) => bail!(UsageError("--stacks-only takes a pid or a core".into())),
    };
    let states = &stacks.facts.threads;
    let threads = states.iter().zip(&stacks.frames).map(|(it, frames)| thread(it, frames, states));
    let result = Threads {
        threads: threads.take(limit.unwrap_or(usize::MAX)).collect(),
        deadlocks: Deadlock::all(states),
        crash: stacks.facts.crash.as_ref(),
        pause_ms: stacks.pause.as_micros() as f64 / 1e3,
    };
    let caveats = caveats_of(&stacks.facts, &[]);
    output::print(global, &result, &caveats, |result| describe(result, states))?;
    Ok(ExitCode::SUCCESS)
}

fn thread<'a>(
    state: &'a ThreadState,
    frames: &'a [StackFrame],
    all: &'a [ThreadState],
) -> Thread<'a> {
    let name_of = |id| all.iter().find(|thread| thread.id == id).map(|thread| &*thread.name);
    let frame = |it: &'a StackFrame| Frame {
        function: &it.function,
        file: it.file.as_deref(),
        line: it.line,
    };
    Thread {
        id: state.id,
        name: &state.name,
        state: &state.state,
        waiting_for: state.waiting_for.as_ref().map(|lock| Lock {
            id: lock.id,
            class: &lock.class,
            owner: lock.owner,
            owner_name: lock.owner.and_then(name_of),
        }),
        frames: frames.iter().map(frame).collect(),
    }
}

fn describe(result: &Threads, states: &[ThreadState]) -> String {
    let mut text = result.crash.map(|crash| crash_text(crash) + "\n\n").unwrap_or_default();
    text += &deadlock_text(states);
    for thread in &result.threads {
        let _ = writeln!(text, "{STRONG}\"{}\"{STRONG:#} {}", printable(thread.name), thread.state);
        let waiting = thread.waiting_for.as_ref().map(|lock| {
            let owner = lock.owner_name.map(|owner| format!(", held by \"{owner}\""));
            format!("waits for {} {}{}", lock.class, lock.id, owner.unwrap_or_default())
        });
        let frames = thread.frames.iter().map(|frame| match (frame.file, frame.line) {
            (Some(file), Some(line)) => format!("at {} ({file}:{line})", frame.function),
            (Some(file), None) => format!("at {} ({file})", frame.function),
            (None, _) => format!("at {}", frame.function),
        });
        for line in waiting.into_iter().chain(frames) {
            let _ = writeln!(text, "    {}", printable(&line));
        }
        text.push('\n');
    }
    text
}
