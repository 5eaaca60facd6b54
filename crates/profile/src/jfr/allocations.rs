//! JFR's three events of allocation, each with the bytes that it stands for.

use std::time::Duration;

use rustc_hash::FxHashMap;
use tenure_jfr::{Chunk, Constant, Event, Layout, Value};
use tenure_recording::Sampler;

use super::Timed;
use super::names::Names;
use super::tally::Tally;
use crate::Recording;
use crate::recording::{Sample, Weight};

/// A recording that begins this soon, and after so little allocation, counts from the JVM's start.
/// Its sums are then JFR's own, and only the stack of what came before is unknown.
const MAX_START_UP: (Duration, u64) = (Duration::from_secs(10), 64 << 20);

#[derive(Clone, Copy)]
pub(super) enum AllocationEvent {
    /// JDK 16 and later. It stands for all that its thread allocated since its last one.
    Sample,
    /// The object that started a TLAB, which stands for the whole TLAB. async-profiler puts its
    /// sample's weight in the TLAB's place.
    InNewTlab,
    OutsideTlab,
}

/// The time, the thread, the stack, the class, the size and the weight.
pub(super) type Layouts = [Option<Layout<6>>; 3];

impl AllocationEvent {
    const ALL: [(AllocationEvent, &str, &str); 3] = [
        (AllocationEvent::Sample, "jdk.ObjectAllocationSample", "weight"),
        (AllocationEvent::InNewTlab, "jdk.ObjectAllocationInNewTLAB", "tlabSize"),
        (AllocationEvent::OutsideTlab, "jdk.ObjectAllocationOutsideTLAB", ""),
    ];

    pub fn named(name: &str) -> Option<AllocationEvent> {
        Self::ALL.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    pub fn layouts(chunk: &Chunk) -> Layouts {
        Self::ALL.map(|(_, event, weight)| {
            let fields =
                ["startTime", "eventThread", "stackTrace", "objectClass", "allocationSize", weight];
            chunk.layout(event, fields)
        })
    }
}

#[derive(Default)]
pub(super) struct Allocations {
    /// Without each thread's first.
    samples: Tally,
    tlabs: Tally,
    /// By the thread's id in Java.
    threads: FxHashMap<u64, ThreadAllocation>,
    /// The id for the last thread's key, since a thread's events come in runs.
    last_thread: Option<(Constant, u64)>,
    largest_later_weight: u64,
}

#[derive(Default)]
struct ThreadAllocation {
    first: Option<Sample>,
    total_weight: u64,
    /// The JVM's own count of the thread's bytes, the first and the last time that it was recorded.
    counts: Option<[(Duration, u64); 2]>,
}

impl Allocations {
    #[inline]
    pub fn add(
        &mut self,
        ty: AllocationEvent,
        event: Event,
        layouts: &Layouts,
        timed: Timed,
        names: &mut Names,
    ) -> Option<()> {
        let (chunk, layout) = (timed.chunk, layouts[ty as usize].as_ref()?);
        let numbers @ [ticks, .., size, weight] = chunk.numbers(layout, event)?;
        let [thread, stack, class] = [1, 2, 3].map(|place| layout.constant(place, &numbers));
        let (weight, in_tlab) = match ty {
            AllocationEvent::Sample => ((weight as i64).max(0) as u64, None),
            AllocationEvent::InNewTlab => (weight, Some(true)),
            AllocationEvent::OutsideTlab => (size, Some(false)),
        };
        let place =
            (names.stack(chunk, stack), names.class(chunk, class), names.thread(chunk, thread));
        let sample = Sample { in_tlab, ..Sample::new(timed.at(ticks), size, weight, place) };
        if in_tlab.is_some() {
            self.tlabs.add(sample);
            return Some(());
        }
        let id = self.java_id(chunk, thread);
        let thread = self.threads.entry(id).or_default();
        thread.total_weight = thread.total_weight.saturating_add(weight);
        let later = match &mut thread.first {
            Some(first) if first.at <= sample.at => Some(sample),
            first => first.replace(sample),
        };
        if let Some(later) = later {
            self.largest_later_weight = self.largest_later_weight.max(later.weight.bytes);
            self.samples.add(later);
        }
        Some(())
    }

    fn java_id(&mut self, chunk: &Chunk, thread: Option<Constant>) -> u64 {
        let Some(thread) = thread else { return 0 };
        let id = match self.last_thread {
            Some((last, id)) if last == thread => id,
            _ => {
                let value = chunk.constant(thread);
                // Virtual threads come by the million, and the JVM counts bytes for their carriers.
                let platform = value.filter(|it| it.number("virtual") != Some(1));
                platform.and_then(|it| it.number("javaThreadId")).unwrap_or(0)
            }
        };
        self.last_thread.insert((thread, id)).1
    }

    pub fn add_statistics(&mut self, event: Value, timed: Timed) -> Option<()> {
        let count = (timed.at(event.number("startTime")?), event.number("allocated")?);
        if let Some(id) = event.get("thread").and_then(|thread| thread.number("javaThreadId")) {
            let counts = self.threads.entry(id).or_default().counts.get_or_insert([count; 2]);
            *counts = [counts[0].min(count), counts[1].max(count)];
        }
        Some(())
    }

    /// Returns the bytes that the weights include from before the recording, which are left out.
    ///
    /// A thread's first sample weighs all that it allocated before, even for days (JDK-8307488).
    pub fn finish(
        mut self,
        recording: &mut Recording,
        jvm_age: Option<Duration>,
        names: &mut Names,
    ) -> u64 {
        let counted = self.threads.values().filter_map(|thread| Some(thread.counts?[0].0));
        let first_count = counted.min().filter(|&at| at < recording.end / 2);
        let excesses = self.threads.values().filter_map(|thread| {
            let first = thread.first?;
            Some((first, thread.earlier_bytes(first_count, self.largest_later_weight)))
        });
        let firsts: Vec<_> = excesses.collect();
        let earlier = firsts.iter().map(|&(_, earlier)| earlier).fold(0, u64::saturating_add);
        let is_start_up =
            jvm_age.is_none_or(|age| age <= MAX_START_UP.0) && earlier <= MAX_START_UP.1;
        for (first, excess) in firsts {
            let bytes = first.weight.bytes - excess;
            self.samples.add(Sample { weight: Weight { bytes, ..first.weight }, ..first });
            if is_start_up && excess > 0 {
                let weight = Weight { bytes: excess, ..Weight::default() };
                self.samples.add(Sample { weight, stack: names.gap("[the JVM's start]"), ..first });
            }
        }
        // Both kinds describe the same bytes. There are more TLAB events, and they tell sizes.
        // But they may have been on for only a part of the time, or only outside TLABs.
        let has_tlabs = self.tlabs.bytes() > self.samples.bytes() / 2;
        recording.samples = if has_tlabs { self.tlabs } else { self.samples }.finish();
        recording.events.alloc = !recording.samples.is_empty();
        let misses_tlabs = has_tlabs && recording.java() == 8;
        recording.sampler = Some(Sampler { is_unbiased: !misses_tlabs });
        recording.notes.extend(misses_tlabs.then(|| {
            "sizes are approximate: JDK 8 has no event where C1's code refills a TLAB itself"
                .to_owned()
        }));
        let total = recording.total();
        recording.start.interval = total.bytes / total.samples.max(1);
        if has_tlabs || is_start_up { 0 } else { earlier }
    }
}

impl ThreadAllocation {
    /// `first_count` is when the JVM counted every thread's bytes, as the recording began.
    fn earlier_bytes(&self, first_count: Option<Duration>, largest_later_weight: u64) -> u64 {
        let first = self.first.map_or(0, |first| first.weight.bytes);
        let excess = match (self.counts, first_count) {
            (_, None) if largest_later_weight > 0 => first.saturating_sub(largest_later_weight),
            (Some([(from, before), (to, after)]), Some(start)) if from == start && to > from => {
                self.total_weight.saturating_sub(after.saturating_sub(before))
            }
            (Some([(from, before), _]), Some(start)) if from == start && first >= before => before,
            _ => 0,
        };
        excess.min(first)
    }
}
