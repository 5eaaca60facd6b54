//! The arguments of `record` and `agent`.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod files;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod run;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod signals;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};

use super::export::DetailArgs;
use crate::commands::native::DebugArgs;
use crate::units;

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

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod run {
    use std::process::ExitCode;

    use crate::commands::Global;

    const UNSUPPORTED: &str = "the agent runs on Linux x86-64 only";

    impl super::Record {
        pub fn run(self, _: &Global) -> anyhow::Result<ExitCode> {
            anyhow::bail!(UNSUPPORTED)
        }
    }

    impl super::WriteAgent {
        pub fn run(self, _: &Global) -> anyhow::Result<ExitCode> {
            anyhow::bail!(UNSUPPORTED)
        }
    }
}
