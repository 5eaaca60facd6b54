//! Takes a dump: chooses the method, and asks before a long pause.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tenure_capture::{AgentCost, Delay, Error, Job, Method, Outcome, Output, Running, await_ready};

use super::agent::{Link, slowdown_warning};
use super::signals::{ENDING, SUSPENDING};
use crate::capture::taken::Taken;
use crate::capture::{CaptureOptions, MethodChoice};
use crate::error::NoConsent;
use crate::{Session, User};

/// A longer pause needs consent.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
/// JDK 21's own dumper leaves out the stacks of virtual threads (JDK-8316691).
const FIRST_RELEASE_THAT_DUMPS_VIRTUAL_THREADS: u32 = 22;

/// Waits for a JVM that is starting, or that another command has frozen.
pub fn find_running(session: &Session, pid: u32) -> Result<Running> {
    await_ready(pid, |delay| {
        session.user.tell(&match delay {
            Delay::Starting => format!("Waiting for JVM {pid} to start."),
            Delay::Frozen => format!("Waiting for another tenure command to let go of JVM {pid}."),
        });
    });
    Ok(Running::find(pid)?)
}

/// An estimate can be far off, as on a slow disk, and stacks have none. Without consent, a JVM that
/// tenure has stopped is let go after the short pause times this factor.
const OVERRUN_FACTOR: u32 = 3;

/// The user named the method, and so accepts its costs and the risks that we cannot see.
fn names_method(options: &CaptureOptions) -> bool {
    !matches!(options.method, MethodChoice::Auto | MethodChoice::WithoutFork)
}

fn allowed_pause(options: &CaptureOptions) -> Duration {
    if options.allow_pause || names_method(options) { Duration::MAX } else { SHORT_PAUSE }
}

pub(super) fn max_pause(options: &CaptureOptions) -> Duration {
    allowed_pause(options).saturating_mul(OVERRUN_FACTOR)
}

pub fn dump_pid(
    session: &Session,
    pid: u32,
    options: &CaptureOptions,
    job: &Job,
    out: &mut Output,
) -> Result<Taken> {
    let (jvm, link) = (find_running(session, pid)?, Link::new(session, pid, options)?);
    let (mut job, scratch) = (*job, session.scratch_folder());
    job.agent = Some(&link);
    (job.scratch, job.max_memory) = (Some(scratch.as_path()), options.max_memory);
    job.max_copy_pause = max_pause(options);
    let mut attempts = Attempts {
        user: session.user,
        pid,
        jvm: &jvm,
        link: &link,
        job,
        is_named: names_method(options),
        allowed_pause: allowed_pause(options),
        may_ask_jvm: true,
        untold: None,
    };
    let (method, reason) = first_choice(options.method);
    let taken = attempts.run(method, reason, out);
    if taken.is_err() {
        attempts.tell_fallback();
    }
    taken
}

/// Tries one method after another.
struct Attempts<'a> {
    user: &'a dyn User,
    pid: u32,
    jvm: &'a Running,
    link: &'a Link,
    job: Job<'a>,
    is_named: bool,
    allowed_pause: Duration,
    /// Nothing so far has ruled out the JVM's own dumper.
    may_ask_jvm: bool,
    /// Why the last method was given up. A result says that itself, so it is told only before a
    /// question or a further failure.
    untold: Option<String>,
}

impl Attempts<'_> {
    fn run(&mut self, mut method: Method, mut reason: String, out: &mut Output) -> Result<Taken> {
        let mut reasons = Vec::new();
        loop {
            let error = match self.try_method(method, out)? {
                Ok((outcome, estimate)) => {
                    let (method, agent_loaded) = (method.name(), self.link.has_loaded());
                    return Ok(Taken {
                        method,
                        outcome,
                        reason: Some(reason),
                        agent_loaded,
                        estimate: Some(estimate),
                    });
                }
                Err(error) => error,
            };
            self.may_ask_jvm &= !error.rules_out_attach();
            let next = match method {
                _ if !error.another_may_work() => return Err(error.into()),
                Method::Freeze => return Err(error.into()),
                // The advice must be of a method that can work.
                Method::Snapshot
                    if self.is_named && self.may_ask_jvm && !self.jvm.is_readable() =>
                {
                    Method::Jvm
                }
                Method::Snapshot => Method::Copy,
                Method::Copy if self.may_ask_jvm => Method::Jvm,
                Method::Copy | Method::Jvm => Method::Freeze,
            };
            let (offer, news) = match next {
                Method::Copy => {
                    ("--method copy stops it only to copy its memory", "Copying its memory")
                }
                Method::Jvm => {
                    ("--method jvm stops it for the whole dump", "Asking its own dumper")
                }
                _ => ("--method freeze needs no help from the JVM", "Freezing it"),
            };
            ensure!(!self.is_named, "{error}; {offer}");
            reasons.push(error.to_string());
            (method, reason) = (next, reasons.join("; "));
            self.untold = Some(format!("{reason}. {news} instead."));
        }
    }

    /// Gives the outcome and the pause that was expected. The outer error is a lack of consent, which ends the command.
    fn try_method(
        &mut self,
        method: Method,
        out: &mut Output,
    ) -> Result<Result<(Outcome, Duration), Error>> {
        if let Err(error) = self.admit(method) {
            return Ok(Err(error));
        }
        // A yes is for the pause that was asked about, not for the next method's.
        let pause = self.jvm.pause(method, &self.job);
        if pause > self.allowed_pause {
            self.tell_fallback();
            ask_for_pause(self.user, self.pid, self.jvm.heap_used(), pause)?;
            (self.allowed_pause, self.job.max_copy_pause) = (pause, Duration::MAX);
        }
        Ok(guarded(self.jvm, method, &self.job, out).map(|outcome| (outcome, pause)))
    }

    fn admit(&mut self, method: Method) -> Result<(), Error> {
        self.jvm.check(method)?;
        if !self.is_named {
            self.jvm.check_unknown_risks(method)?;
        }
        if method != Method::Snapshot {
            return Ok(());
        }
        match self.link.prepare(self.jvm)? {
            AgentCost::SlowsVirtualThreads { release } if !self.is_named => {
                self.admit_slowdown(release)
            }
            _ => Ok(()),
        }
    }

    /// The user is asked only if the method that loads no agent would need consent too.
    fn admit_slowdown(&mut self, release: u32) -> Result<(), Error> {
        let is_readable = self.jvm.is_readable();
        self.may_ask_jvm &= release >= FIRST_RELEASE_THAT_DUMPS_VIRTUAL_THREADS || !is_readable;
        let next = if is_readable { Method::Copy } else { Method::Jvm };
        let is_next_costly = self.jvm.pause(next, &self.job) > self.allowed_pause;
        if is_next_costly && self.user.consent(&slowdown_warning()) == Some(true) {
            return Ok(());
        }
        Err(Error::NoSnapshot(format!("{}; --method snapshot accepts that", slowdown_warning())))
    }

    fn tell_fallback(&mut self) {
        if let Some(news) = self.untold.take() {
            self.user.tell(&news);
        }
    }
}

fn first_choice(choice: MethodChoice) -> (Method, String) {
    let (method, reason) = match choice {
        MethodChoice::Auto => (Method::Snapshot, "it can be forked safely"),
        MethodChoice::WithoutFork => (Method::Copy, "there is no room to fork"),
        MethodChoice::Copy => (Method::Copy, "as asked"),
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
) -> tenure_capture::Result<Outcome> {
    match method {
        Method::Jvm => ENDING.hold_during(|arrived| {
            let mut job = *job;
            job.cancel = Some(arrived);
            jvm.dump(method, &job, out)
        }),
        _ => SUSPENDING.hold_during(|_| jvm.dump(method, job, out)),
    }
}

fn ask_for_pause(user: &dyn User, pid: u32, heap_used: u64, pause: Duration) -> Result<()> {
    let estimate = format!(
        "dumping the {} in use would stop JVM {pid} for about {:.1} seconds",
        tenure_words::bytes(heap_used),
        pause.as_secs_f64()
    );
    match user.consent(&estimate) {
        Some(true) => Ok(()),
        Some(false) => bail!(NoConsent("no dump was taken".into())),
        None => bail!(NoConsent(format!("{estimate}; pass --allow-pause if it can bear that"))),
    }
}
