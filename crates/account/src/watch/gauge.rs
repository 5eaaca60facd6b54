//! Takes samples of a running JVM.

use std::ops::Range;
use std::time::Duration;

use tenure_capture::Counters;
use tenure_process::{Live, Mapping, mappings};

use super::counters::{Collections, Occupancy, Population};
use crate::hotspot::{HotSpot, counters_at};
use crate::target::rss;
use crate::{Error, Result, Target};

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub heap_used: u64,
    pub heap_committed: u64,
    /// What collections have left, which bounds the live size from above. `None` before the first.
    pub survived: Option<u64>,
    pub rss: u64,
    pub threads: Option<u64>,
    pub classes: Option<u64>,
    pub metaspace: Option<u64>,
    /// How far collections of the old generation came since the previous sample. One whole is 1.
    pub old_collections: f64,
    /// These three cover the time since the previous sample.
    pub collections: u64,
    pub paused: Duration,
    pub longest_pause: Duration,
}

enum Source {
    File(Vec<Mapping>),
    /// Under `-XX:+PerfDisableSharedMem`, or once the file has been cleaned away.
    Memory(Live, Range<u64>),
}

pub struct Gauge {
    target: Target,
    source: Source,
    previous: Collections,
}

impl Gauge {
    pub fn open(pid: u32) -> Result<Gauge> {
        let target = Target::find(pid)?;
        let source = Source::File(mappings(target.jvm.pid())?);
        let mut gauge = Gauge { target, source, previous: Collections::default() };
        gauge.sample()?;
        Ok(gauge)
    }

    pub fn is_alive(&self) -> bool {
        self.target.is_alive()
    }

    /// Leaves the collections so far out of the next sample, as a dump causes one itself.
    pub fn forget_pauses(&mut self) {
        self.previous = self.read().map_or(self.previous, |(_, collections, _)| collections);
    }

    /// `None` once the JVM has ended.
    pub fn sample(&mut self) -> Result<Option<Sample>> {
        let read = self.read().ok_or(()).or_else(|()| self.read_memory_instead());
        if !self.target.is_alive() {
            return Ok(None);
        }
        let (heap, now, Population { threads, classes, metaspace }) = read?;
        let old_collections = now.old_since(&self.previous);
        let (collections, paused, longest_pause) = now.since(&self.previous);
        self.previous = now;
        Ok(Some(Sample {
            heap_used: heap.used,
            heap_committed: heap.committed,
            survived: now.have_sifted().then_some(heap.used - heap.eden),
            rss: rss(self.target.jvm.pid()).unwrap_or(0),
            threads,
            classes,
            metaspace,
            old_collections,
            collections,
            paused,
            longest_pause,
        }))
    }

    fn read(&self) -> Option<(Occupancy, Collections, Population)> {
        let counters = match &self.source {
            Source::File(mappings) => Counters::of(&self.target.jvm, mappings),
            Source::Memory(live, range) => counters_at(live, range.clone())?,
        };
        Some((Occupancy::of(&counters)?, Collections::of(&counters), Population::of(&counters)))
    }

    fn read_memory_instead(&mut self) -> Result<(Occupancy, Collections, Population)> {
        let pid = self.target.jvm.pid();
        let live = Live::open(pid)?;
        let range = HotSpot::find(&live)?.counter_memory().ok_or(Error::NoCounters(pid))?;
        self.source = Source::Memory(live, range);
        self.read().ok_or(Error::NoCounters(pid))
    }
}
