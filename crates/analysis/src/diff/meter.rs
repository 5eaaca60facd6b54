//! Tells how far a comparison is, by the objects that it has looked at.

use std::sync::atomic::{AtomicU64, Ordering};

use tenure_heap::Progress;

const STRIDE: usize = 1 << 14;

pub(super) struct Meter<'a> {
    progress: Progress<'a>,
    done: AtomicU64,
    total: u64,
}

impl<'a> Meter<'a> {
    /// `total` is a guess: some objects are passed over, and some are looked at twice.
    pub fn new(progress: Progress<'a>, total: u64) -> Meter<'a> {
        Meter { progress, done: AtomicU64::new(0), total }
    }

    pub fn add(&self, objects: usize) {
        let done = self.done.fetch_add(objects as u64, Ordering::Relaxed);
        (self.progress)("Comparing the heaps", done.min(self.total), self.total);
    }

    /// For each turn of a long loop, counted from 0.
    #[inline]
    pub fn turn(&self, number: usize) {
        if number % STRIDE == STRIDE - 1 {
            self.add(STRIDE);
        }
    }
}
