//! Follows a JVM, and dumps and compares it when it grows or pauses for long.

mod folder;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_account::{Gauge, Reason, Sample, Thresholds, Trigger};

use self::folder::{DumpFolder, Full};
use crate::Session;
use crate::budget::Verdict;
use crate::heap::{Dump, HeapOptions};

/// How soon the end of the JVM is noticed.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(250);

pub struct WatchRequest {
    pub pid: u32,
    /// The folder for the dumps.
    pub output: PathBuf,
    pub every: Duration,
    pub thresholds: Thresholds,
    /// The baseline is one of them.
    pub max_dumps: u32,
    pub max_disk: Option<u64>,
    pub gzip: Option<u32>,
    pub heap: HeapOptions,
}

/// Shows what a watch finds.
pub trait Watcher {
    fn event(&mut self, event: WatchEvent) -> Result<()>;
    /// A dump is about to be taken.
    fn alarm(&mut self, reason: Reason) -> Result<()>;
    fn compare(&mut self, baseline: &Dump, later: &Dump) -> Result<()>;
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum WatchEvent {
    Sample(WatchSample),
    Dump(WatchDump),
}

#[derive(Serialize, JsonSchema)]
pub struct WatchSample {
    pub time: String,
    pub heap_used: u64,
    pub heap_committed: u64,
    pub after_gc: Option<u64>,
    pub rss: u64,
    pub collections: u64,
    pub paused_ms: f64,
    pub longest_pause_ms: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct WatchDump {
    pub time: String,
    pub reason: DumpReason,
    pub path: String,
    pub bytes: u64,
    pub method: &'static str,
    pub method_reason: String,
    pub agent_loaded: bool,
    pub pause_ms: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DumpReason {
    Baseline,
    Growth,
    Pause,
}

impl WatchRequest {
    /// The verdict is on the budget of disk.
    pub fn run(&self, session: &Session, watcher: &mut dyn Watcher) -> Result<Verdict> {
        let mut gauge = Gauge::open(self.pid)?;
        let mut folder = DumpFolder::open(self)?;
        let (baseline, event) = folder.take(session, self, DumpReason::Baseline)?;
        watcher.event(WatchEvent::Dump(event))?;
        for _ in 1..self.max_dumps {
            let Some(reason) = self.await_reason(&mut gauge, watcher)? else {
                session.user.tell(&format!("JVM {} has ended.", self.pid));
                return Ok(Verdict::Within);
            };
            watcher.alarm(reason)?;
            let reason = match reason {
                Reason::Growth { .. } => DumpReason::Growth,
                Reason::Pause(_) => DumpReason::Pause,
            };
            let (later, event) = match folder.take(session, self, reason) {
                Err(error) if error.is::<Full>() => {
                    return Ok(Verdict::Over(vec![format!("The watch ends: {error}.")]));
                }
                taken => taken?,
            };
            watcher.event(WatchEvent::Dump(event))?;
            let open = |path: &Path| session.open_heap(path.as_os_str(), &self.heap);
            watcher.compare(&open(&baseline)?, &open(&later)?)?;
        }
        session.user.tell(&format!("The watch ends, as --max-dumps is {}.", self.max_dumps));
        Ok(Verdict::Within)
    }

    /// Shows samples until a dump is due. `None` if the JVM ends first.
    fn await_reason(&self, gauge: &mut Gauge, watcher: &mut dyn Watcher) -> Result<Option<Reason>> {
        let (mut trigger, last_dump) = (Trigger::new(self.thresholds), Instant::now());
        gauge.forget_pauses();
        loop {
            let start = Instant::now();
            let Some(sample) = gauge.sample()? else { return Ok(None) };
            watcher.event(WatchEvent::Sample(WatchSample::of(&sample)))?;
            if let Some(reason) = trigger.observe(last_dump.elapsed(), &sample) {
                return Ok(Some(reason));
            }
            wait(start, self.every, || gauge.is_alive());
        }
    }
}

impl WatchSample {
    fn of(sample: &Sample) -> WatchSample {
        WatchSample {
            time: now(),
            heap_used: sample.heap_used,
            heap_committed: sample.heap_committed,
            after_gc: sample.survived,
            rss: sample.rss,
            collections: sample.collections,
            paused_ms: millis(sample.paused),
            longest_pause_ms: millis(sample.longest_pause),
        }
    }
}

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// In UTC.
pub(crate) fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// Waits until `interval` has passed since `start`, or the JVM has ended.
pub(crate) fn wait(start: Instant, interval: Duration, is_alive: impl Fn() -> bool) {
    while let Some(left) = interval.checked_sub(start.elapsed()).filter(|_| is_alive()) {
        std::thread::sleep(left.min(LIVENESS_INTERVAL));
    }
}
