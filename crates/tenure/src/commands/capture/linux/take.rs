//! Takes a dump: chooses the method, and asks before a long pause.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tenure_capture::{CoreDump, Job, Method, Output, Running};

use super::super::source::{MethodChoice, SourceArgs, Taken};
use super::signals::{ENDING, SUSPENDING};
use crate::exit::UsageError;
use crate::{output, text};

/// A longer pause needs consent.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

pub fn dump_pid(pid: u32, args: &SourceArgs, job: &Job, out: &mut Output) -> Result<Taken> {
    let jvm = Running::find(pid)?;
    let mut consented = args.allow_pause || args.method != MethodChoice::Auto;
    let mut attempt = |method| -> Result<_> {
        let pause = jvm.pause(method, job);
        if pause > SHORT_PAUSE && !consented {
            ask(pid, jvm.heap_used(), pause)?;
            consented = true;
        }
        let outcome = guarded(&jvm, method, job, out);
        Ok(outcome.map(|outcome| Taken { method: method.name(), outcome }))
    };
    let first = if args.method == MethodChoice::Freeze { Method::Freeze } else { Method::Jvm };
    match attempt(first)? {
        Err(error) if error.another_may_work() && args.method == MethodChoice::Auto => {
            output::tell(&format!("{error}. Freezing it instead."));
            Ok(attempt(Method::Freeze)??)
        }
        Err(error) if error.another_may_work() => {
            bail!("{error}; --method freeze needs no help from the JVM")
        }
        taken => Ok(taken?),
    }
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
    Ok(Taken { method: "core", outcome: open_core(path, args, scratch)?.dump(job, out)? })
}
