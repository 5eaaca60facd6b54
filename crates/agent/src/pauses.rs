//! The collector's pauses. The JVM stands still in these hooks, so they share no lock with samples.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tenure_recording::{Pause, SampleId};

use crate::jvm::{Counters, Vm};
use crate::lock;

const MAX_UNSENT: usize = 10_000;
/// The cause while no collection is under way.
const IDLE: &str = "No GC";

pub struct Pauses {
    counters: Counters,
    concurrent: bool,
    current: Mutex<Option<Begun>>,
    ended: Mutex<Vec<Pause>>,
    count: AtomicU64,
    judged: AtomicU64,
    earliest: Mutex<Option<SampleId>>,
    latest: Mutex<Option<Duration>>,
}

struct Begun {
    at: Duration,
    last_sample: SampleId,
    cause: Option<String>,
    collections: u64,
}

impl Pauses {
    pub fn new(vm: &Vm) -> Pauses {
        Pauses {
            counters: Counters::find(vm).unwrap_or_default(),
            concurrent: vm.collects_concurrently(),
            current: Mutex::default(),
            ended: Mutex::default(),
            count: AtomicU64::new(0),
            judged: AtomicU64::new(0),
            earliest: Mutex::default(),
            latest: Mutex::default(),
        }
    }

    pub fn begin(&self, at: Duration, last_sample: SampleId) {
        self.count.fetch_add(1, SeqCst);
        lock(&self.earliest).get_or_insert(last_sample);
        *lock(&self.latest) = Some(at);
        let (cause, collections) = (self.counters.cause(), self.counters.collections());
        *lock(&self.current) = Some(Begun { at, last_sample, cause, collections });
    }

    pub fn end(&self, now: Duration) {
        let Some(begun) = lock(&self.current).take() else { return };
        // Other pauses belong to concurrent marking, or gave way to a JNI critical section.
        let collected = !self.concurrent
            && (self.counters.is_empty() || self.counters.collections() > begun.collections);
        let cause = match begun.cause {
            Some(cause) if cause != IDLE => Some(cause),
            // Parallel sets the cause only after this pause has begun, in some releases.
            _ if collected => self.counters.last_cause(),
            _ => None,
        };
        let collected = collected && !cause.as_ref().is_some_and(|cause| cause.starts_with("CMS"));
        if collected {
            self.mark_judged(begun.last_sample);
        }
        let used_after = self.counters.used_bytes().filter(|_| collected);
        let mut ended = lock(&self.ended);
        if ended.len() < MAX_UNSENT {
            ended.push(Pause { at: begun.at, length: now - begun.at, cause, used_after });
        }
    }

    pub fn take(&self) -> Vec<Pause> {
        std::mem::take(&mut lock(&self.ended))
    }

    /// The last sample before the first pause since the previous call.
    pub fn take_earliest(&self) -> Option<SampleId> {
        lock(&self.earliest).take()
    }

    /// When the latest pause began.
    pub fn latest(&self) -> Option<Duration> {
        *lock(&self.latest)
    }

    /// How many pauses have begun. No class is unloaded without one.
    pub fn count(&self) -> u64 {
        self.count.load(SeqCst)
    }

    /// The last sample that is known to have faced a collection.
    pub fn judged(&self) -> SampleId {
        SampleId(self.judged.load(SeqCst))
    }

    pub fn mark_judged(&self, through: SampleId) {
        self.judged.fetch_max(through.0, SeqCst);
    }
}
