//! A recording in memory.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_files::Kind;
use tenure_recording::{Events, Pause, Sampler, Start};
use tenure_symbols::Search;

use crate::frame::{FrameIndex, Frames};
use crate::ledger::Entries;
use crate::{Error, FlightData, Frame};

/// Half of the smallest region of G1, and of the default sampling interval.
const HUGE: u64 = 256 * 1024;

/// A place in one of the recording's lists of stacks, classes and threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Index(pub u32);

impl Index {
    pub fn of<T>(self, list: &[T]) -> &T {
        &list[self.0 as usize]
    }
}

/// Distinct items, each with its index.
#[derive(Default)]
pub(crate) struct Interned<T> {
    pub all: Vec<T>,
    indexes: FxHashMap<T, Index>,
}

impl<T: Clone + Eq + std::hash::Hash> Interned<T> {
    pub fn add(&mut self, item: T) -> Index {
        *self.indexes.entry(item).or_insert_with_key(|item| {
            self.all.push(item.clone());
            Index(self.all.len() as u32 - 1)
        })
    }
}

/// An object, or a native block, whose class is the function that allocated it.
/// From a JFR file, it can be the sum of several that are alike.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub at: Duration,
    pub weight: Weight,
    pub stack: Index,
    pub class: Index,
    pub thread: Index,
    pub in_tlab: Option<bool>,
    /// False for an object that did not survive in a `--live` recording.
    pub counts: bool,
}

impl Sample {
    /// `bytes` is what it stands for. A size of 0 is one that is not known.
    #[inline]
    pub fn new(at: Duration, size: u64, bytes: u64, place: (Index, Index, Index)) -> Sample {
        let (stack, class, thread) = place;
        let objects = if size > 0 { bytes as f64 / size as f64 } else { 0.0 };
        let weight = Weight { bytes, objects, samples: 1, outside_tlab: 0, largest: size };
        Sample { at, weight, stack, class, thread, in_tlab: None, counts: true }
    }

    /// The sum takes the time of its largest object.
    #[inline]
    pub fn merge(&mut self, other: &Sample) {
        if other.weight.largest > self.weight.largest {
            self.at = other.at;
        }
        self.weight += other.weight;
    }
}

/// What some samples stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    pub bytes: u64,
    pub objects: f64,
    pub samples: u64,
    pub outside_tlab: u64,
    pub largest: u64,
}

impl Weight {
    pub fn sum<'a>(samples: impl Iterator<Item = &'a Sample>) -> Weight {
        let mut sum = Weight::default();
        samples.for_each(|sample| sum += Weight::of(sample));
        sum
    }

    pub fn of(sample: &Sample) -> Weight {
        let outside_tlab = if sample.in_tlab == Some(false) { sample.weight.bytes } else { 0 };
        Weight { outside_tlab, ..sample.weight }
    }

    /// `None` for JFR's samples, which tell no sizes.
    pub fn estimated_objects(&self) -> Option<u64> {
        (self.largest > 0 || self.bytes == 0).then(|| self.objects.round() as u64)
    }
}

impl std::ops::AddAssign for Weight {
    fn add_assign(&mut self, other: Weight) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.objects += other.objects;
        self.samples = self.samples.saturating_add(other.samples);
        self.outside_tlab = self.outside_tlab.saturating_add(other.outside_tlab);
        self.largest = self.largest.max(other.largest);
    }
}

/// The estimated allocation of a class, a thread or a whole recording.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Share {
    pub name: String,
    pub bytes: u64,
    /// Null where the samples tell no sizes.
    pub objects: Option<u64>,
    pub samples: u64,
}

#[derive(Clone, Debug)]
pub struct HugeArray {
    pub at: Duration,
    pub class: String,
    pub size: u64,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

/// Times count from the start of recording, which for a rotated file lies in an earlier one.
#[derive(Default)]
pub struct Recording {
    pub(crate) start: Start,
    pub(crate) events: Events,
    /// Absent from the recordings of tenure 0.1.0, which left the choice of samples to the JVM.
    pub(crate) sampler: Option<Sampler>,
    pub(crate) end: Duration,
    pub(crate) frames: Frames,
    /// Outermost frame first.
    pub(crate) stacks: Vec<Vec<FrameIndex>>,
    pub(crate) classes: Vec<String>,
    pub(crate) threads: Vec<String>,
    pub(crate) samples: Vec<Sample>,
    pub(crate) blocks: Vec<Sample>,
    /// With what is left of each.
    pub(crate) unfreed_blocks: Vec<Sample>,
    pub(crate) entries: Entries,
    pub(crate) pauses: Vec<Pause>,
    pub(crate) dropped: u64,
    pub(crate) too_young: u64,
    /// Warnings that make the recording partial.
    pub(crate) losses: Vec<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) flight: Option<FlightData>,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Recording, Error> {
        Recording::open_with(path, &Search::default())
    }

    /// `search` serves the native frames that were recorded without a name.
    pub fn open_with(path: &Path, search: &Search) -> Result<Recording, Error> {
        let read = || match Kind::of(path) {
            Some(Kind::Jfr) => crate::jfr::load(&[path.to_owned()]),
            _ if path.is_dir() => crate::jfr::load(&crate::repository_files(path)),
            _ => Ok(crate::load::load(tenure_files::open_decompressed(path)?, search)?),
        };
        read().map_err(|cause| Error { path: path.to_owned(), cause })
    }

    /// What a JFR recording has beside its samples.
    pub fn flight_data(&self) -> Option<&FlightData> {
        self.flight.as_ref()
    }

    pub fn pid(&self) -> u32 {
        self.start.pid
    }

    /// The feature release.
    pub fn java(&self) -> u32 {
        self.start.java
    }

    pub fn vm(&self) -> &str {
        &self.start.vm
    }

    pub fn collector(&self) -> &str {
        &self.start.collector
    }

    /// The mean bytes between samples.
    pub fn interval(&self) -> u64 {
        self.start.interval
    }

    /// Whether only the objects that survived count.
    pub fn is_live(&self) -> bool {
        self.start.live
    }

    /// When this file begins.
    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.start.started + self.start.from
    }

    /// The time at which this file ends.
    pub fn duration(&self) -> Duration {
        self.end
    }

    /// The time that this file covers.
    pub fn length(&self) -> Duration {
        self.end - self.start.from
    }

    pub fn dropped_samples(&self) -> u64 {
        self.dropped
    }

    /// In a live recording, the samples left out since no collection has seen them yet.
    pub fn too_young_samples(&self) -> u64 {
        self.too_young
    }

    /// Whether the samples are known to be biased.
    pub fn is_approximate(&self) -> bool {
        self.events.alloc && self.sampler.as_ref().map_or(self.java() < 17, |it| !it.is_unbiased)
    }

    /// By what part a sum of samples can be off, however many there are.
    pub fn bias(&self) -> f64 {
        match self.java() {
            _ if self.is_approximate() => 0.33,
            17..25 if self.sampler.is_none() => 0.12,
            _ => 0.03,
        }
    }

    pub fn is_partial(&self) -> bool {
        self.dropped > 0 || self.entries.totals.untracked > 0 || !self.losses.is_empty()
    }

    pub fn warnings(&self) -> Vec<String> {
        let dropped = (self.dropped > 0).then(|| {
            format!(
                "{} samples were dropped to bound the agent's memory, so the sizes are too low; \
                 record with a larger interval (-i)",
                self.dropped
            )
        });
        // A recording that describes its sampler has a note with the reason.
        let is_unexplained = self.is_approximate() && self.sampler.is_none();
        let approximate = is_unexplained.then(|| match self.java() {
            8 => {
                "sizes are approximate: JDK 8 shows only the objects that start a TLAB or miss it, \
                  and a site can be off several times over"
                    .to_owned()
            }
            java => {
                format!("sizes are approximate: the sampler of JDK {java} can be off by a third")
            }
        });
        let untracked = Some(self.entries.totals.untracked).filter(|&count| count > 0).map(|count| {
            format!("the JNI ledger was full and left out {count} entries, so its counts are too low")
        });
        let own = self.losses.iter().cloned().chain(dropped).chain(untracked).chain(approximate);
        own.chain(self.notes.iter().cloned()).collect()
    }

    pub fn pauses(&self) -> &[Pause] {
        &self.pauses
    }

    /// All that was allocated, or in a live recording all that survived.
    pub fn total(&self) -> Share {
        share("", Weight::sum(self.counted()))
    }

    /// Most bytes first.
    pub fn classes(&self) -> Vec<Share> {
        self.shares(&self.classes, |sample| sample.class)
    }

    /// By name, most bytes first.
    pub fn threads(&self) -> Vec<Share> {
        self.shares(&self.threads, |sample| sample.thread)
    }

    /// The sampled arrays of 256 KiB and more, in the order of time.
    pub fn huge_arrays(&self, window: Range<Duration>) -> Vec<HugeArray> {
        let huge = self.during(window).filter(|sample| sample.weight.largest >= HUGE);
        let mut arrays: Vec<_> = huge
            .filter(|sample| sample.class.of(&self.classes).ends_with("[]"))
            .map(|sample| HugeArray {
                at: sample.at,
                class: sample.class.of(&self.classes).clone(),
                size: sample.weight.largest,
                stack: self.innermost_first(&sample.stack.of(&self.stacks)[..]),
            })
            .collect();
        arrays.sort_by_key(|array| array.at);
        arrays
    }

    pub(crate) fn counted(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(|sample| sample.counts)
    }

    /// Survivors that were carried over from earlier files are in no window.
    pub(crate) fn during(&self, window: Range<Duration>) -> impl Iterator<Item = &Sample> {
        let window = window.start.max(self.start.from)..window.end;
        self.samples.iter().filter(move |sample| window.contains(&sample.at))
    }

    pub(crate) fn innermost_first(&self, stack: &[FrameIndex]) -> Vec<Frame> {
        stack.iter().rev().map(|&frame| self.frames[frame].clone()).collect()
    }

    fn shares(&self, names: &[String], key: impl Fn(&Sample) -> Index) -> Vec<Share> {
        let mut weights = vec![Weight::default(); names.len()];
        self.counted().for_each(|sample| weights[key(sample).0 as usize] += Weight::of(sample));
        let sampled = names.iter().zip(weights).filter(|(_, weight)| weight.samples > 0);
        let mut shares: Vec<_> = sampled.map(|(name, weight)| share(name, weight)).collect();
        shares.sort_by_key(|share| std::cmp::Reverse(share.bytes));
        shares
    }
}

pub(crate) fn share(name: &str, weight: Weight) -> Share {
    let Weight { bytes, samples, .. } = weight;
    Share { name: name.to_owned(), bytes, objects: weight.estimated_objects(), samples }
}
