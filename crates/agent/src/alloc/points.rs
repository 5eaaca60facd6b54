//! Decides which objects are sampled.
//!
//! Points lie at random in the bytes that a thread allocates, an interval apart on average, and an
//! object is sampled if it covers one. The distances are exponential, so an object's chance depends
//! on its size alone, whatever the program allocated before it.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

pub struct Decision {
    pub is_sampled: bool,
    /// The bytes from the end of the object to the next point. The caller must see to it that the
    /// object which covers that point is decided on too.
    pub to_next_point: u64,
}

#[derive(Clone)]
struct Gap {
    interval: u32,
    /// From the end of the last object that was decided on, to the next point.
    bytes: Range<u64>,
}

thread_local! {
    static GAP: Cell<Option<Gap>> = const { Cell::new(None) };
}

/// `object` is its place in the count of the bytes that the current thread has allocated.
pub fn decide(interval: u32, object: Range<u64>) -> Decision {
    // An object lies past the gap if its point was covered unseen, and before it if a native thread
    // has attached again and so counts from zero. Any new point is then as good as the old one.
    let is_current = |gap: &Gap| {
        gap.interval == interval && (gap.bytes.start..=gap.bytes.end).contains(&object.start)
    };
    let point = match GAP.take().filter(is_current) {
        Some(gap) => gap.bytes.end,
        None => object.start + random_distance(interval),
    };
    let is_sampled = point < object.end;
    let next = if is_sampled { object.end + random_distance(interval) } else { point };
    GAP.set(Some(Gap { interval, bytes: object.end..next }));
    Decision { is_sampled, to_next_point: next - object.end }
}

/// The bytes that a sample stands for: its size, divided by its chance of covering a point.
pub fn weight(size: u64, interval: u32) -> u64 {
    let chance = -(-(size as f64) / f64::from(interval)).exp_m1();
    (size as f64 / chance).round() as u64
}

pub fn random_bits() -> u64 {
    // Each RandomState has keys of its own.
    RandomState::new().hash_one(())
}

fn random_distance(interval: u32) -> u64 {
    let bits = random_bits() >> 11;
    let uniform = (bits + 1) as f64 / (1u64 << 53) as f64;
    (-uniform.ln() * f64::from(interval)) as u64
}
