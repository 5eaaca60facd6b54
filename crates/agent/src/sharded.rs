//! State that many threads change at once, split so that they seldom meet.

use std::sync::{Mutex, MutexGuard};

use crate::lock;

pub const SHARDS: usize = 64;

/// On a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Shard<T>(Mutex<T>);

pub struct Sharded<T>(Box<[Shard<T>]>);

impl<T: Default> Default for Sharded<T> {
    fn default() -> Self {
        Sharded((0..SHARDS).map(|_| Shard::default()).collect())
    }
}

impl<T> Sharded<T> {
    pub fn of(&self, key: u64) -> MutexGuard<'_, T> {
        lock(&self.0[spread(key, SHARDS)].0)
    }

    pub fn each(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        self.0.iter().map(|shard| lock(&shard.0))
    }
}

/// One of `places`, a power of two, for a key such as an address, whose low bits are all alike.
#[inline(always)]
pub fn spread(key: u64, places: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - places.ilog2())) as usize
}
