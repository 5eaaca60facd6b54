//! A flight recorder for a JVM: it keeps a series, and takes evidence when the JVM grows, pauses for
//! long or nears its limit.
//!
//! The watch itself only reads counters. Each heavy step runs in a process of its own, so that the
//! watch stays small, and outlives a step that runs out of memory.

mod events;
mod evidence;
mod folder;
mod limit;
mod run;
mod steps;
mod upload;
mod worker;

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use tenure_account::{Gauge, Target, Thresholds};
use tenure_capture::{await_ready, main_classes};

pub use self::events::{Alarm, Incident, WatchDump, WatchEvent, WatchSample};
use self::folder::DumpFolder;
use self::run::Run;
use self::upload::Uploads;
pub use self::upload::uploader;
use crate::budget::Verdict;
use crate::capture::ENDING;
use crate::heap::{Dump, HeapOptions};
use crate::journal::timestamp;
use crate::{Session, UsageError};

/// How soon the end of the JVM is noticed.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(200);
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Watched {
    Pid(u32),
    /// A main class, a jar or a module. Each JVM of that name is watched in turn.
    Main(String),
}

pub struct WatchRequest {
    pub jvm: Watched,
    /// The folder for the series and the evidence.
    pub output: PathBuf,
    pub every: Duration,
    pub thresholds: Thresholds,
    /// The share of the cgroup's limit at which evidence is taken, from 0 to 1.
    pub near_limit: f64,
    /// The baseline is one of them. With this, no dump is removed, and one that fails ends the watch.
    pub max_dumps: Option<u32>,
    pub max_disk: Option<u64>,
    pub gzip: Option<u32>,
    /// Native allocations may be recorded near the limit.
    pub allow_agent: bool,
    /// A program and its first arguments. It gets each finished file as one more.
    pub on_dump: Option<Vec<String>>,
    pub heap: HeapOptions,
}

/// Shows what a watch finds.
pub trait Watcher {
    fn event(&mut self, event: WatchEvent) -> Result<()>;
    /// Evidence is about to be taken.
    fn alarm(&mut self, alarm: Alarm) -> Result<()>;
    /// A command that runs the same request again, for a step.
    fn same_command(&self) -> Command;
    /// What grew, ready to be shown. It is called in a step's process.
    fn compare(&self, baseline: &Dump, later: &Dump) -> Result<String>;
    fn show_comparison(&mut self, text: &str) -> Result<()>;
}

impl WatchRequest {
    /// The verdict is on the budget of disk.
    pub fn run(&self, session: &Session, watcher: &mut dyn Watcher) -> Result<Verdict> {
        if let Some(step) = worker::requested_step()? {
            return worker::reply(&step.perform(self, session, watcher)).map(|()| Verdict::Within);
        }
        // A wrong pid leaves no folder, and a wrong folder is noticed before the wait for a main class.
        if let Watched::Pid(_) = self.jvm {
            self.await_jvm(session)?;
        }
        let mut folder = DumpFolder::open(self)?;
        let uploads = Uploads::start(session.user, self.on_dump.clone());
        loop {
            let jvm = self.await_jvm(session)?;
            // A signal waits until the series has its end, and has been handed on.
            let ending = ENDING.hold_during(|is_stopped| {
                let run = Run::start(self, session, watcher, jvm, &mut folder, &uploads)?;
                let ending = run.follow(is_stopped);
                while is_stopped.load(Ordering::SeqCst) && !uploads.are_done() {
                    std::thread::sleep(LIVENESS_INTERVAL);
                }
                ending
            })?;
            match (ending, &self.jvm) {
                (Some(verdict), _) => return Ok(verdict),
                (None, Watched::Pid(_)) => return Ok(Verdict::Within),
                (None, Watched::Main(_)) => {}
            }
        }
    }

    fn await_jvm(&self, session: &Session) -> Result<(u32, Gauge)> {
        let open = |pid| {
            await_ready(pid, |_| {});
            Gauge::open(pid).map(|gauge| (pid, gauge))
        };
        let name = match &self.jvm {
            Watched::Pid(pid) => return Ok(open(*pid)?),
            Watched::Main(name) => name,
        };
        let mut has_told = false;
        loop {
            let named = main_classes().into_iter().filter(|(_, main)| is_named(main, name));
            match named.map(|(pid, _)| pid).collect::<Vec<_>>()[..] {
                [] if !std::mem::replace(&mut has_told, true) => session.user.tell(&format!(
                    "Waiting for a JVM that runs {name}; `tenure ps` lists those there are."
                )),
                [] => {}
                [pid] => match open(pid) {
                    // It ended as it began, and the next may do better.
                    Err(_) if !Target::find(pid).is_ok_and(|target| target.is_alive()) => {}
                    opened => return Ok(opened?),
                },
                ref several => bail!(UsageError(format!(
                    "the JVMs {several:?} all run {name}; name one by its pid"
                ))),
            }
            std::thread::sleep(SEARCH_INTERVAL);
        }
    }
}

/// A class's package, its module and a jar's folder may be left out.
fn is_named(main: &str, name: &str) -> bool {
    main.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with(['.', '/']))
}

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// In UTC.
pub(crate) fn now() -> String {
    timestamp(unix_ms())
}

/// Waits until `interval` has passed since `start`, or the JVM has ended.
pub(crate) fn wait(start: Instant, interval: Duration, is_alive: impl Fn() -> bool) {
    while let Some(left) = interval.checked_sub(start.elapsed()).filter(|_| is_alive()) {
        std::thread::sleep(left.min(LIVENESS_INTERVAL));
    }
}
