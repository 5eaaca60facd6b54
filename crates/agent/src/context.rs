//! What every part of a recording shares: its settings, its clock, its pauses and its journal.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use tenure_recording::{Class, ClassId, SampleId, Settings, Start};

use crate::journal::{Fingerprint, Journal};
use crate::jvm::{self, Vm};
use crate::lock;
use crate::pauses::Pauses;

pub struct Context {
    pub vm: &'static Vm,
    pub settings: Settings,
    pub started: Instant,
    pub pauses: Pauses,
    journal: Mutex<Journal>,
    samples: AtomicU64,
    seconds: AtomicU64,
}

impl Context {
    pub fn new(vm: &'static Vm, settings: Settings) -> Context {
        let mut journal = Journal::new(&settings);
        journal.write(Start {
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            from: Duration::ZERO,
            pid: std::process::id(),
            java: vm.java,
            vm: vm.description.clone(),
            collector: vm.collector.to_owned(),
            interval: settings.interval.into(),
            live: settings.live,
        });
        journal.write(settings.events());
        Context {
            vm,
            settings,
            started: Instant::now(),
            pauses: Pauses::new(vm),
            journal: Mutex::new(journal),
            samples: AtomicU64::new(0),
            seconds: AtomicU64::new(0),
        }
    }

    pub fn tick(&self) {
        self.seconds.store(self.now().as_secs(), Relaxed);
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// As of the last tick, which is cheaper than a look at the clock.
    pub fn seconds(&self) -> u64 {
        self.seconds.load(Relaxed)
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    /// How many collections have begun. Shenandoah does not count its cycles, of four pauses at most.
    pub fn collections(&self) -> u64 {
        match self.vm.collector {
            "Shenandoah" => self.pauses.count() / 4,
            _ => self.vm.collections(),
        }
    }

    /// The id of a class, from its JVM signature.
    pub fn class(&self, signature: &[u8]) -> ClassId {
        let record = |id| Class { id: ClassId(id), signature: jvm::text(signature) };
        ClassId(self.journal().define(Fingerprint::of(("class", signature)), record))
    }

    pub fn next_sample(&self) -> SampleId {
        SampleId(self.samples.fetch_add(1, Relaxed) + 1)
    }

    pub fn last_sample(&self) -> SampleId {
        SampleId(self.samples.load(Relaxed))
    }
}
