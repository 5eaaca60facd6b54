//! What a SOURCE names, and the options that go with it.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenure_capture::{Outcome, SnapshotCost};
use tenure_files::Kind;
use tenure_hprof::facts::Facts;

use crate::cache::{Area, Cache};
use crate::commands::Global;
use crate::output::Caveats;
use crate::text;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Options for a pid or a core")]
pub struct SourceArgs {
    /// How to get the heap of a running JVM; naming a method allows its pause
    #[arg(long, value_enum, default_value_t)]
    pub method: MethodChoice,
    /// Stop the JVM for as long as the dump takes, without asking
    #[arg(long)]
    pub allow_pause: bool,
    /// For a snapshot, load this build of the agent in place of the embedded one
    #[arg(long, value_name = "FILE", env = "TENURE_AGENT")]
    pub agent: Option<PathBuf>,
    /// A copy of the filesystem that a core's JVM ran in
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum MethodChoice {
    /// A snapshot where that is safe, else the JVM's own dumper, else freeze
    #[default]
    Auto,
    /// Load the agent, fork the JVM and read the copy; a pause of milliseconds
    Snapshot,
    /// Stop the process and read its memory; works on a hung JVM
    Freeze,
    /// Ask the JVM to write the dump, in its own filesystem
    Jvm,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Pid(u32),
    Core(&'a Path),
    /// A dump, standard input, or something that the reader will name for what it is.
    Other(&'a Path),
}

impl Source<'_> {
    pub fn of(source: &OsStr) -> Source<'_> {
        let path = Path::new(source);
        let digits = source.to_str().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(pid) if !path.is_file() => Source::Pid(pid),
            _ if Kind::of(path) == Some(Kind::Core) => Source::Core(path),
            _ => Source::Other(path),
        }
    }
}

pub fn is_pid(source: &OsStr) -> bool {
    matches!(Source::of(source), Source::Pid(_))
}

/// A SOURCE as an HPROF file.
#[derive(Default)]
pub struct Resolved {
    /// `-` is standard input.
    pub path: PathBuf,
    /// Thread states, when the file does not carry them.
    pub facts: Option<Facts>,
    /// What the file does not say of itself.
    pub caveats: Caveats,
    /// Under `--no-cache`: the file has no name, and `path` works only while this is open.
    pub(super) nameless: Option<File>,
}

impl Resolved {
    pub(super) fn at(path: impl Into<PathBuf>) -> Resolved {
        Resolved { path: path.into(), ..Resolved::default() }
    }

    /// Whether `path` is of no use to a later command.
    pub fn is_temporary(&self) -> bool {
        self.nameless.is_some()
    }
}

/// The folder for dumps that are kept a while, and for working copies without a name.
pub fn work_folder(global: &Global) -> Result<PathBuf> {
    match &global.cache_dir {
        _ if !global.no_cache => Cache::locate(global)?.folder(Area::Dump),
        Some(folder) if folder.is_dir() => Ok(folder.clone()),
        _ => Ok(std::env::temp_dir()),
    }
}

/// The caveats of something just read from a JVM.
pub fn caveats_of(facts: &Facts, warnings: &[String]) -> Caveats {
    let mut all = facts.partial.clone();
    all.extend(warnings.iter().filter(|warning| !facts.partial.contains(warning)).cloned());
    Caveats { partial: !facts.partial.is_empty(), warnings: all }
}

/// A dump that was written, and by which method.
pub struct Taken {
    pub method: &'static str,
    pub outcome: Outcome,
    /// Why that method, for a pid.
    pub reason: Option<String>,
    /// This command put the agent into the JVM.
    pub agent_loaded: bool,
}

impl Taken {
    pub fn from_file(method: &'static str, outcome: Outcome) -> Taken {
        Taken { method, outcome, reason: None, agent_loaded: false }
    }
}

/// Goes on from "the JVM".
pub fn pause_text(pause: Duration, method: &str, reason: &str) -> String {
    let millis = text::count(pause.as_micros().div_ceil(1000) as u64);
    format!("stood still for {millis} ms (method {method}: {reason}).")
}

/// What a snapshot cost the service after the fork.
#[derive(serde::Serialize)]
pub struct Cost {
    reading_ms: u64,
    processor_wait_ms: u64,
    later_pauses_ms: Option<u64>,
    huge_page_bytes_lost: u64,
}

impl From<SnapshotCost> for Cost {
    fn from(cost: SnapshotCost) -> Cost {
        let millis = |time: Duration| time.as_millis() as u64;
        Cost {
            reading_ms: millis(cost.reading),
            processor_wait_ms: millis(cost.processor_wait),
            later_pauses_ms: cost.later_pauses.map(millis),
            huge_page_bytes_lost: cost.huge_page_bytes_lost,
        }
    }
}

impl Cost {
    pub fn sentences(&self) -> Vec<String> {
        let pauses =
            self.later_pauses_ms.map(|ms| format!("it paused for {} ms, and ", text::count(ms)));
        let reading = format!(
            "In the {} ms of reading its copy, {}its threads waited {} ms for a processor.",
            text::count(self.reading_ms),
            pauses.unwrap_or_default(),
            text::count(self.processor_wait_ms)
        );
        let huge_pages = (self.huge_page_bytes_lost > 0).then(|| {
            let lost = text::bytes(self.huge_page_bytes_lost);
            format!("{lost} of its huge pages stay split until the kernel joins them again.")
        });
        [reading].into_iter().chain(huge_pages).collect()
    }
}
