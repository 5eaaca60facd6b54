//! Takes a dump: chooses the method, and asks before a long pause.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tenure_capture::{CoreDump, Job, Method, Output, Running};

use super::super::source::{MethodChoice, SourceArgs, Taken};
use super::agent::Link;
use super::signals::{ENDING, SUSPENDING};
use crate::exit::UsageError;
use crate::{output, text};

/// A longer pause needs consent.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

pub fn dump_pid(pid: u32, args: &SourceArgs, job: &Job, out: &mut Output) -> Result<Taken> {
    let (jvm, link) = (Running::find(pid)?, Link::new(pid, args)?);
    let mut job = *job;
    job.agent = Some(&link);
    let (mut method, mut reason) = first_choice(args.method);
    let is_named = args.method != MethodChoice::Auto;
    // A yes is for the pause that was asked about, not for the next method's.
    let mut allowed = if args.allow_pause || is_named { Duration::MAX } else { SHORT_PAUSE };
    loop {
        let pause = jvm.pause(method, &job);
        if pause > allowed && jvm.check(method).is_ok() {
            ask(pid, jvm.heap_used(), pause)?;
            allowed = pause;
        }
        let error = match guarded(&jvm, method, &job, out) {
            Ok(outcome) => {
                let (method, agent_loaded) = (method.name(), link.has_loaded());
                return Ok(Taken { method, outcome, reason: Some(reason), agent_loaded });
            }
            Err(error) if error.another_may_work() => error,
            Err(error) => return Err(error.into()),
        };
        let (next, offer, news) = match method {
            Method::Snapshot if !error.is_no_answer() => {
                (Method::Jvm, "--method jvm stops it for the whole dump", "Asking its own dumper")
            }
            Method::Freeze => return Err(error.into()),
            _ => (Method::Freeze, "--method freeze needs no help from the JVM", "Freezing it"),
        };
        ensure!(!is_named, "{error}; {offer}");
        (method, reason) = (next, error.to_string());
        output::tell(&format!("{reason}. {news} instead."));
    }
}

fn first_choice(choice: MethodChoice) -> (Method, String) {
    let (method, reason) = match choice {
        MethodChoice::Auto => (Method::Snapshot, "it can be forked safely"),
        MethodChoice::Snapshot => (Method::Snapshot, "as asked"),
        MethodChoice::Freeze => (Method::Freeze, "as asked"),
        MethodChoice::Jvm => (Method::Jvm, "as asked"),
    };
    (method, reason.to_owned())
}

fn guarded(
    jvm: &Running,
    method: Method,
    job: &Job,
    out: &mut Output,
) -> tenure_capture::Result<tenure_capture::Outcome> {
    match method {
        Method::Jvm => ENDING.hold_during(|arrived| {
            let mut job = *job;
            job.cancel = Some(arrived);
            jvm.dump(method, &job, out)
        }),
        _ => SUSPENDING.hold_during(|_| jvm.dump(method, job, out)),
    }
}

fn ask(pid: u32, heap_used: u64, pause: Duration) -> Result<()> {
    let estimate = format!(
        "dumping the {} in use would stop JVM {pid} for about {:.1} seconds",
        text::bytes(heap_used),
        pause.as_secs_f64()
    );
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        bail!("{estimate}; pass --allow-pause if it can bear that");
    }
    write!(std::io::stderr(), "Careful: {estimate}. Go on? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "no dump was taken");
    Ok(())
}

pub fn open_core(path: &Path, args: &SourceArgs, scratch: &Path) -> Result<CoreDump> {
    if let Some(sysroot) = args.sysroot.as_ref().filter(|sysroot| !sysroot.is_dir()) {
        bail!(UsageError(format!("--sysroot {} is not a folder", sysroot.display())));
    }
    Ok(CoreDump::open(path, args.sysroot.as_deref(), scratch)?)
}

pub fn dump_core(
    path: &Path,
    args: &SourceArgs,
    scratch: &Path,
    job: &Job,
    out: &mut Output,
) -> Result<Taken> {
    Ok(Taken::from_file("core", open_core(path, args, scratch)?.dump(job, out)?))
}
