//! `tenure record` and `tenure agent`

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args, ValueEnum};
use tenure_recording::Settings;
use tenure_session::output::is_standard_output;
use tenure_session::record::{RecordRequest, write_agent};
use tenure_session::recording::WrittenProfile;
use tenure_session::{Answer, units};

use super::Global;
use crate::args::{DebugArgs, DetailArgs};
use crate::text::shell_word;
use crate::{exit, output};

pub const AGENT_HELP: &str = "\
With the library alone, the agent waits for `tenure record PID`:
  java -agentpath:/path/to/libtenure.so ...
With a file, it records by itself until the JVM ends (%p is the pid):
  java -agentpath:/path/to/libtenure.so=file=app-%p.tenure[,event=alloc+nativemem+jni][,interval=512k][,live][,no-cstack] ...";

#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
pub struct Record {
    /// The JVM to attach to
    #[arg(group = "target")]
    pid: Option<u32>,
    /// The program to launch, such as `java -jar app.jar`
    #[arg(last = true, group = "target")]
    command: Vec<OsString>,
    /// A .tenure recording; or .html, .svg, .collapsed, .pb.gz, or - for collapsed stacks
    #[arg(short, long, visible_short_alias = 'f', value_name = "FILE")]
    output: PathBuf,
    /// What to record
    #[arg(
        short,
        long = "event",
        value_name = "EVENTS",
        value_delimiter = ',',
        default_value = "alloc"
    )]
    events: Vec<Event>,
    /// Stop after this long: 60, 5m, 1h [default: at Ctrl-C, or when the JVM ends]
    #[arg(short, long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,
    /// Mean bytes between samples; 0 samples every object and block
    #[arg(short, long, value_name = "SIZE", value_parser = interval, default_value = "512k")]
    interval: u32,
    /// Keep only the objects that survive garbage collection
    #[arg(long)]
    live: bool,
    /// Run a full collection when the recording is stopped, which pauses the JVM
    #[arg(long, requires = "live")]
    gc: bool,
    /// Record C frames (the default)
    #[arg(long, overrides_with = "no_cstack")]
    cstack: bool,
    /// Record Java frames only
    #[arg(long)]
    no_cstack: bool,
    /// Begin a new file this often; each has the time in its name
    #[arg(long, value_name = "TIME", value_parser = period)]
    rotate: Option<Duration>,
    /// Delete all but this many of the finished files
    #[arg(long, value_name = "N", requires = "rotate")]
    keep: Option<NonZeroUsize>,
    /// Load the agent without asking, though it slows the JVM's virtual threads until the JVM ends
    #[arg(long)]
    allow_slowdown: bool,
    /// Load this build of the agent, made for another C library
    #[arg(long, value_name = "FILE", env = "TENURE_AGENT")]
    agent: Option<PathBuf>,
    #[command(flatten)]
    detail: DetailArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Event {
    /// Allocations on the Java heap
    Alloc,
    /// malloc, mmap and their kin, and what was never freed
    Nativemem,
    /// JNI global references, unreleased copies and critical sections
    Jni,
}

#[derive(Args)]
pub struct WriteAgent {
    /// Where to write the library
    #[arg(short, long, value_name = "FILE", default_value = "libtenure.so")]
    output: PathBuf,
}

fn interval(text: &str) -> Result<u32, String> {
    let bytes = i32::try_from(units::size(text)?).map_err(|_| "the JVM takes less than 2G")?;
    Ok(bytes.unsigned_abs())
}

fn period(text: &str) -> Result<Duration, String> {
    let period = Some(units::duration(text)?).filter(|period| period.as_secs() > 0);
    period.ok_or_else(|| "expected a second or more".to_owned())
}

impl Record {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let (session, request) = (global.session(), self.request());
        let print = |is_stdout_taken, answer: Answer<WrittenProfile>| {
            output::print_beside(global, is_stdout_taken, &answer, |it| it.sentence() + "\n")
        };
        if let Some(pid) = self.pid {
            print(is_standard_output(&self.output), request.attach(&session, pid)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        // Standard output is the program's, so a failure is not printed there as JSON.
        let mut failure = None;
        let status = request.launch(&session, &self.command, |recorded| {
            let error = recorded.and_then(|answer| print(true, answer)).err();
            failure = error.map(|error| exit::report(&error, false));
        })?;
        Ok(failure.filter(|_| status.success()).unwrap_or(exit_code(status)))
    }

    fn request(&self) -> RecordRequest {
        let settings = Settings {
            alloc: self.events.contains(&Event::Alloc),
            nativemem: self.events.contains(&Event::Nativemem),
            jni: self.events.contains(&Event::Jni),
            interval: self.interval,
            live: self.live,
            final_gc: self.gc,
            native_frames: !self.no_cstack,
        };
        RecordRequest {
            settings,
            output: self.output.clone(),
            duration: self.duration,
            rotate: self.rotate,
            keep: self.keep,
            allow_slowdown: self.allow_slowdown,
            agent: self.agent.clone(),
            detail: self.detail.detail(),
            debug: self.debug.options(),
        }
    }
}

/// As a shell gives it.
fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

impl WriteAgent {
    pub fn run(self, global: &Global) -> Result<()> {
        let Some(written) = write_agent(&self.output)? else { return Ok(()) };
        output::print(global, &Answer::without_caveats(written), |written| {
            let option = shell_word(&written.option);
            format!("Start the JVM with {option}\nand then run `tenure record PID -o FILE`.\n")
        })
    }
}
