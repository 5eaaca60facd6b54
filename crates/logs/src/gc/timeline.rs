//! What a collector did, and when.

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

/// All lists are in order of time.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub collector: Option<String>,
    pub clock: Clock,
    /// The Unix time of second 0.
    pub epoch_s: Option<f64>,
    /// How far the log's first date is ahead of UTC, in seconds.
    pub zone_s: Option<i32>,
    /// The stretches of time that were observed. A restart or a missing file ends one.
    pub covered: Vec<Range<f64>>,
    pub pauses: Vec<Pause>,
    pub heap: Vec<HeapSample>,
    /// How long single threads waited for ZGC to free memory, in milliseconds.
    pub stalls: Vec<f64>,
}

/// What times count from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// The start of the JVM.
    #[default]
    Uptime,
    /// The start of the log or recording.
    Start,
    /// There are no times: pauses are numbered instead.
    None,
}

/// A time during which all Java threads stood still.
#[derive(Clone, Debug, Default)]
pub struct Pause {
    /// Its start.
    pub at_s: f64,
    pub ms: f64,
    /// `Young`, `Full`, `Remark` and so on. Only pauses of a kind are comparable.
    pub kind: Arc<str>,
    pub cause: Option<Arc<str>>,
    /// The collection's number, as in `GC(7)`.
    pub id: Option<u32>,
    pub phases: Box<[Phase]>,
}

impl Pause {
    pub fn new(at_s: f64, ms: f64, kind: Arc<str>) -> Pause {
        Pause { at_s, ms, kind, ..Pause::default() }
    }

    pub(super) fn end_s(&self) -> f64 {
        self.at_s + self.ms / 1000.0
    }
}

#[derive(Clone, Debug)]
pub struct Phase {
    pub name: Arc<str>,
    pub ms: f64,
}

/// The heap's use after a collection, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct HeapSample {
    pub at_s: f64,
    pub used: u64,
    pub freed: Option<u64>,
    /// What marking found, where the collector tells.
    pub live: Option<u64>,
    pub reach: Reach,
}

impl HeapSample {
    pub fn new(at_s: f64, used: u64, reach: Reach) -> HeapSample {
        HeapSample { at_s, used, freed: None, live: None, reach }
    }
}

/// Which garbage was gone when a sample was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// None for certain: the sample says nothing of the live size.
    Nothing,
    Young,
    /// Also some of the old. The last of a series has the least.
    SomeOld,
    Whole,
}

impl Timeline {
    pub fn span(&self) -> Range<f64> {
        let start = self.covered.first().map_or(0.0, |first| first.start);
        start..self.covered.last().map_or(start, |last| last.end)
    }

    /// The pauses by kind, in order of first appearance.
    pub(super) fn by_kind(&self) -> Vec<(&str, Vec<&Pause>)> {
        let mut kinds: Vec<(&str, Vec<&Pause>)> = Vec::new();
        let mut places = rustc_hash::FxHashMap::default();
        for series in self.pauses.chunk_by(|a, b| Arc::ptr_eq(&a.kind, &b.kind)) {
            let pause = &series[0];
            let place = *places.entry(&*pause.kind).or_insert_with(|| {
                kinds.push((&pause.kind, Vec::new()));
                kinds.len() - 1
            });
            kinds[place].1.extend(series);
        }
        kinds
    }
}
