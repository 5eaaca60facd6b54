//! The process's resident memory, and the JVM's own account of its native memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_jfr::Value;

use super::Timed;

#[derive(Clone, Copy)]
pub(super) enum MemoryEvent {
    Resident,
    Tracked,
}

impl MemoryEvent {
    pub fn named(name: &str) -> Option<MemoryEvent> {
        match name {
            "jdk.ResidentSetSize" => Some(MemoryEvent::Resident),
            "jdk.NativeMemoryUsage" => Some(MemoryEvent::Tracked),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ProcessMemory {
    /// JDK 21 and later record it.
    pub rss: Option<Gauge>,
    /// Committed bytes by the categories of Native Memory Tracking, the most growth first.
    /// JDK 20 and later record them, if it is on.
    pub native_memory: Vec<Gauge>,
}

/// A size that was read now and then.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gauge {
    pub name: String,
    pub first_bytes: u64,
    pub last_bytes: u64,
    pub peak_bytes: u64,
    pub samples: u64,
    #[serde(skip)]
    times: [Duration; 2],
}

impl Gauge {
    pub fn growth(&self) -> i64 {
        self.last_bytes.wrapping_sub(self.first_bytes) as i64
    }

    fn new(name: String, at: Duration, bytes: u64) -> Gauge {
        let times = [at; 2];
        Gauge { name, first_bytes: bytes, last_bytes: bytes, peak_bytes: 0, samples: 0, times }
    }

    fn add(&mut self, at: Duration, bytes: u64) {
        if at < self.times[0] {
            (self.times[0], self.first_bytes) = (at, bytes);
        } else if at >= self.times[1] {
            (self.times[1], self.last_bytes) = (at, bytes);
        }
        (self.peak_bytes, self.samples) = (self.peak_bytes.max(bytes), self.samples + 1);
    }
}

#[derive(Default)]
pub(super) struct Series {
    rss: Option<Gauge>,
    tracked: BTreeMap<String, Gauge>,
}

impl Series {
    pub fn add(&mut self, ty: MemoryEvent, event: Value, timed: Timed) -> Option<()> {
        let at = timed.at(event.number("startTime")?);
        match ty {
            MemoryEvent::Resident => {
                let bytes = event.number("size")?;
                self.rss.get_or_insert_with(|| Gauge::new("RSS".into(), at, bytes)).add(at, bytes);
            }
            MemoryEvent::Tracked => {
                let (name, bytes) = (event.text("type")?.into_owned(), event.number("committed")?);
                let entry = self.tracked.entry(name);
                entry.or_insert_with_key(|name| Gauge::new(name.clone(), at, bytes)).add(at, bytes);
            }
        }
        Some(())
    }

    pub fn finish(self) -> ProcessMemory {
        let mut tracked: Vec<_> =
            self.tracked.into_values().filter(|it| it.peak_bytes > 0).collect();
        tracked.sort_by_key(|gauge| Reverse((gauge.growth(), gauge.last_bytes)));
        ProcessMemory { rss: self.rss, native_memory: tracked }
    }
}
