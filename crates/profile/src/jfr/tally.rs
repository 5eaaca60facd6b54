//! Sums like samples that are close in time, so that millions of them take bounded memory.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::recording::{Index, Sample};

/// Past so many sums, the slices of time become twice as long.
const USUAL_MAX_SUMS: usize = 1 << 17;
/// The shortest slice is 2 to this power of nanoseconds, about a millisecond.
const MIN_SLICE_BITS: u32 = 20;

/// The slice of time, the stack, the class and the thread.
type Key = (u64, Index, Index, Index, Option<bool>);

pub(super) struct Tally {
    sums: FxHashMap<Key, Sample>,
    slice_bits: u32,
    max_sums: usize,
}

impl Default for Tally {
    fn default() -> Tally {
        Tally { sums: FxHashMap::default(), slice_bits: MIN_SLICE_BITS, max_sums: USUAL_MAX_SUMS }
    }
}

impl Tally {
    #[inline]
    pub fn add(&mut self, sample: Sample) {
        self.insert(sample);
        if self.sums.len() > self.max_sums {
            self.lengthen_slices();
        }
    }

    #[inline]
    fn insert(&mut self, sample: Sample) {
        let slice = (sample.at.as_nanos() >> self.slice_bits) as u64;
        let key = (slice, sample.stack, sample.class, sample.thread, sample.in_tlab);
        self.sums.entry(key).and_modify(|sum| sum.merge(&sample)).or_insert(sample);
    }

    fn lengthen_slices(&mut self) {
        let end = self.sums.values().map(|sum| sum.at).max().unwrap_or(Duration::ZERO);
        while self.sums.len() > self.max_sums / 2 && end.as_nanos() >> self.slice_bits > 0 {
            self.slice_bits += 1;
            let sums: Vec<_> = self.sums.drain().map(|(_, sum)| sum).collect();
            sums.into_iter().for_each(|sum| self.insert(sum));
        }
        // What is left differs in more than time, and has to be kept.
        self.max_sums = self.max_sums.max(2 * self.sums.len());
    }

    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.sums.values().map(|sum| sum.weight.bytes).fold(0, u64::saturating_add)
    }

    /// In order of time.
    pub fn finish(self) -> Vec<Sample> {
        let mut sums: Vec<_> = self.sums.into_iter().collect();
        sums.sort_unstable_by_key(|&(key, _)| key);
        sums.into_iter().map(|(_, sum)| sum).collect()
    }
}
