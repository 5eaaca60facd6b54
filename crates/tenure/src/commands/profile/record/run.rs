//! Runs a recording from its start to its file.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::json;
use tenure_files::{Access, Content, Destination};
use tenure_recorder::{Agent, Connection, Launch};
use tenure_recording::{Settings, Start};

use super::files::{self, Files};
use super::signals::Signals;
use super::{Event, Record, WriteAgent};
use crate::commands::Global;
use crate::commands::capture::connect_for_recording;
use crate::commands::profile::export::{Written, is_stdout};
use crate::output::{self, Caveats};
use crate::text::shell_word;

const POLL: Duration = Duration::from_millis(20);
/// How long a silent agent may take to start or to stop. A full collection can be that slow.
const PATIENCE: Duration = Duration::from_secs(120);

impl Record {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        files::check(&self)?;
        let agent = self.agent.as_deref().map_or(Ok(Agent::embedded()), Agent::from_file)?;
        let mut signals = Signals::catch()?;
        let Some(pid) = self.pid else { return self.launch(&agent, &mut signals, global) };
        let connection = connect_for_recording(pid, &agent, self.allow_slowdown)?;
        let written = self.follow(connection, &mut signals, None, global)?;
        written.print(global, is_stdout(&self.output))?;
        Ok(ExitCode::SUCCESS)
    }

    /// Whatever happens to the recording, the program runs to its end.
    fn launch(&self, agent: &Agent, signals: &mut Signals, global: &Global) -> Result<ExitCode> {
        let (program, arguments) = self.command.split_first().context("no program to launch")?;
        let mut launch = Launch::start(program, arguments, agent)?;
        let recorded = await_agent(&mut launch, signals)
            .and_then(|connection| {
                self.follow(connection, signals, Some(&mut launch.child), global)
            })
            .and_then(|written| written.print(global, true))
            .map_err(|error| crate::exit::report(&error));
        let status = loop {
            match launch.child.try_wait()? {
                Some(status) => break status,
                None => signals.pass_to(&mut launch.child),
            }
            std::thread::sleep(POLL);
        };
        Ok(match recorded {
            Err(failure) if status.success() => failure,
            _ => exit_code(status),
        })
    }

    fn follow(
        &self,
        connection: Connection,
        signals: &mut Signals,
        mut child: Option<&mut Child>,
        global: &Global,
    ) -> Result<Written> {
        let mut stream = connection.record(self.settings(), self.debug.search(global))?;
        let mut files = None;
        let (mut stopping, mut heard) = (false, Instant::now());
        while let Some(records) = stream.poll(POLL)? {
            if let Some(tenure_recording::Record::Start(start)) = records.first() {
                files = Some(Files::create(self)?);
                self.announce(start);
            }
            if !records.is_empty() {
                heard = Instant::now();
            }
            child.iter_mut().for_each(|child| signals.pass_to(child));
            let interrupted = child.is_none() && signals.ask_to_stop(!stopping);
            let give_up = interrupted || heard.elapsed() > PATIENCE;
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

    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        [settings.alloc, settings.nativemem, settings.jni] =
            [Event::Alloc, Event::Nativemem, Event::Jni].map(|event| self.events.contains(&event));
        settings.interval = self.interval;
        settings.live = self.live;
        settings.final_gc = self.gc;
        settings.native_frames = !self.no_cstack;
        settings
    }

    fn announce(&self, start: &Start) {
        if start.java == 8 && start.live && self.events.contains(&Event::Alloc) {
            output::warn(
                "on JDK 8, --live writes into the JVM's handles, which no interface allows; try it outside production first",
            );
        }
        if let Some(pid) = self.pid {
            let end = match self.duration {
                Some(duration) => {
                    format!("for {}; Ctrl-C stops sooner", humantime::format_duration(duration))
                }
                None => "until Ctrl-C".to_owned(),
            };
            output::tell(&format!("Recording pid {pid} (JDK {}) {end}", start.java));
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

/// As a shell gives it.
fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

impl WriteAgent {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let agent = Agent::embedded();
        if is_stdout(&self.output) {
            std::io::stdout().lock().write_all(agent.bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let path = std::path::absolute(&self.output)?;
        // Writing over a library in place would crash the JVMs that have it loaded.
        let destination = Destination::check(&path, Content::Library, &[])?;
        let draft = destination.draft(Access::Shared)?;
        let mut draft =
            draft.with_context(|| format!("{} is not a regular file", path.display()))?;
        // The JVM may run as another user.
        (draft.file.set_permissions(PermissionsExt::from_mode(0o644)))
            .and_then(|()| draft.file.write_all(agent.bytes()))
            .map_err(|error| destination.failure(error))?;
        destination.publish(draft)?;
        let option = format!("-agentpath:{}", path.display());
        let result = json!({ "output": path.to_string_lossy(), "option": option });
        output::print(global, &result, &Caveats::default(), |_| {
            format!(
                "Start the JVM with {}\nand then run `tenure record PID -o FILE`.\n",
                shell_word(&option)
            )
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
