//! Runs a recording from its start to its file.

mod agent;
mod files;
mod signals;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tenure_profile::Detail;
use tenure_recorder::{Agent, Connection, Launch};
use tenure_recording::{Settings, Start};

pub use self::agent::{WrittenAgent, write_agent};
use self::files::Files;
use self::signals::Signals;
use crate::capture::connect_for_recording;
use crate::recording::WrittenProfile;
use crate::{Answer, DebugOptions, Session};

const POLL: Duration = Duration::from_millis(20);
/// How long a silent agent may take to start or to stop. A full collection can be that slow.
const AGENT_TIMEOUT: Duration = Duration::from_secs(120);

pub struct RecordRequest {
    pub settings: Settings,
    /// Its ending chooses the format.
    pub output: PathBuf,
    pub duration: Option<Duration>,
    /// A new file begins this often.
    pub rotate: Option<Duration>,
    /// How many of the finished files stay.
    pub keep: Option<NonZeroUsize>,
    pub allow_slowdown: bool,
    /// A build of the agent to load in place of the embedded one.
    pub agent: Option<PathBuf>,
    pub detail: Detail,
    pub debug: DebugOptions,
}

impl RecordRequest {
    /// Records until the duration is over, the JVM ends, or a signal asks to stop.
    pub fn attach(&self, session: &Session, pid: u32) -> Result<Answer<WrittenProfile>> {
        let (agent, mut signals) = self.prepare()?;
        let connection = connect_for_recording(session, pid, &agent, self.allow_slowdown)?;
        self.follow(session, connection, &mut signals, None, Some(pid))
    }

    /// Whatever happens to the recording, the program runs to its end. `finished` gets the
    /// recording's outcome as soon as there is one.
    pub fn launch(
        &self,
        session: &Session,
        command: &[OsString],
        finished: impl FnOnce(Result<Answer<WrittenProfile>>),
    ) -> Result<ExitStatus> {
        let (agent, mut signals) = self.prepare()?;
        let (program, arguments) = command.split_first().context("no program to launch")?;
        let mut launch = Launch::start(program, arguments, &agent)?;
        finished(await_agent(&mut launch, &mut signals).and_then(|connection| {
            self.follow(session, connection, &mut signals, Some(&mut launch.child), None)
        }));
        loop {
            match launch.child.try_wait()? {
                Some(status) => return Ok(status),
                None => signals.pass_to(&mut launch.child),
            }
            std::thread::sleep(POLL);
        }
    }

    fn prepare(&self) -> Result<(Agent, Signals)> {
        files::check(self)?;
        let agent = self.agent.as_deref().map_or(Ok(Agent::embedded()), Agent::from_file)?;
        Ok((agent, Signals::catch()?))
    }

    fn follow(
        &self,
        session: &Session,
        connection: Connection,
        signals: &mut Signals,
        mut child: Option<&mut Child>,
        attached_to: Option<u32>,
    ) -> Result<Answer<WrittenProfile>> {
        let mut stream = connection.record(self.settings.clone(), session.search(&self.debug))?;
        let mut files = None;
        let (mut stopping, mut heard) = (false, Instant::now());
        while let Some(records) = stream.poll(POLL)? {
            if let Some(tenure_recording::Record::Start(start)) = records.first() {
                files = Some(Files::create(session.user, self)?);
                self.announce(session, start, attached_to);
            }
            if !records.is_empty() {
                heard = Instant::now();
            }
            child.iter_mut().for_each(|child| signals.pass_to(child));
            let interrupted = child.is_none() && signals.ask_to_stop(!stopping);
            let give_up = interrupted || heard.elapsed() > AGENT_TIMEOUT;
            let Some(files) = &mut files else {
                anyhow::ensure!(!give_up, "the agent does not answer; is the JVM stopped?");
                continue;
            };
            let ended = matches!(records.last(), Some(tenure_recording::Record::End(_)));
            files.write(records)?;
            if stopping && give_up {
                break;
            } else if !stopping
                && (interrupted || self.duration.is_some_and(|it| files.elapsed() >= it))
            {
                stream.stop();
                (stopping, heard) = (true, Instant::now());
            } else if ended {
                stopping = true;
            } else if !stopping {
                files.rotate_when_due()?;
            }
        }
        drop(stream);
        files.context("the agent sent no recording")?.finish()
    }

    fn announce(&self, session: &Session, start: &Start, attached_to: Option<u32>) {
        if start.java == 8 && start.live && self.settings.alloc {
            session.user.warn(
                "on JDK 8, --live writes into the JVM's handles, which no interface allows; try it outside production first",
            );
        }
        if let Some(pid) = attached_to {
            let end = match self.duration {
                Some(duration) => {
                    format!("for {}; Ctrl-C stops sooner", humantime::format_duration(duration))
                }
                None => "until Ctrl-C".to_owned(),
            };
            session.user.tell(&format!("Recording pid {pid} (JDK {}) {end}", start.java));
        }
    }
}

fn await_agent(launch: &mut Launch, signals: &mut Signals) -> Result<Connection> {
    loop {
        if let Some(connection) = launch.try_connect()? {
            return Ok(connection);
        }
        if launch.child.try_wait()?.is_some() {
            bail!(
                "nothing was recorded: the program ended before a JVM had started with the agent\n\
                 If the JVM could not load the library, set TMPDIR to a folder that is not mounted \
                 noexec, or name a build for its C library with --agent FILE"
            );
        }
        signals.pass_to(&mut launch.child);
        std::thread::sleep(POLL / 4);
    }
}
