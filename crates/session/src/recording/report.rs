//! A recording's top allocation sites, native leaks and JNI ledger.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_profile::{Ledger, NativeMemory, Recording, Share, Site, View};

use crate::{Answer, DebugOptions, Session};

#[derive(Serialize, JsonSchema)]
pub struct RecordingReport {
    pub recording: RecordedJvm,
    pub alloc: Allocations,
    pub native: NativeMemory,
    pub jni: Ledger,
    pub gc: PauseTotals,
}

#[derive(Serialize, JsonSchema)]
pub struct RecordedJvm {
    pub pid: u32,
    pub java: u32,
    pub vm: String,
    pub collector: String,
    /// Since the Unix epoch.
    pub started_s: f64,
    pub seconds: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Allocations {
    pub recorded: bool,
    pub live: bool,
    pub approximate: bool,
    pub interval: u64,
    pub bytes: u64,
    pub objects: u64,
    pub samples: u64,
    pub dropped_samples: u64,
    pub too_young_samples: u64,
    pub sites: Vec<Site>,
    pub classes: Vec<Share>,
    pub threads: Vec<Share>,
}

#[derive(Serialize, JsonSchema)]
pub struct PauseTotals {
    pub pauses: u64,
    pub total_ms: f64,
    pub longest_ms: f64,
}

impl RecordingReport {
    pub fn read(
        session: &Session,
        path: &Path,
        debug: &DebugOptions,
    ) -> Result<Answer<RecordingReport>> {
        let recording = Recording::open_with(path, &session.search(debug))?;
        Ok(Answer::new(RecordingReport::of(&recording), super::caveats(&recording)))
    }

    pub(crate) fn of(recording: &Recording) -> RecordingReport {
        let total = recording.total();
        let pauses = || recording.pauses().iter().map(|pause| pause.length.as_secs_f64() * 1e3);
        let started = recording.started().duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        RecordingReport {
            recording: RecordedJvm {
                pid: recording.pid(),
                java: recording.java(),
                vm: recording.vm().to_owned(),
                collector: recording.collector().to_owned(),
                started_s: started.as_secs_f64(),
                seconds: recording.length().as_secs_f64(),
            },
            alloc: Allocations {
                recorded: recording.has(View::Alloc),
                live: recording.is_live(),
                approximate: recording.is_approximate(),
                interval: recording.interval(),
                bytes: total.bytes,
                objects: total.objects,
                samples: total.samples,
                dropped_samples: recording.dropped_samples(),
                too_young_samples: recording.too_young_samples(),
                sites: recording.top_sites(),
                classes: recording.classes(),
                threads: recording.threads(),
            },
            native: recording.native_memory(),
            jni: recording.ledger(),
            gc: PauseTotals {
                pauses: pauses().len() as u64,
                total_ms: pauses().fold(0.0, |sum, pause| sum + pause),
                longest_ms: pauses().fold(0.0, f64::max),
            },
        }
    }

    /// Whether any list had more rows.
    pub fn shorten(&mut self, rows: usize) -> bool {
        fn cut<T>(list: &mut Vec<T>, rows: usize) -> bool {
            list.drain(rows.min(list.len())..).len() > 0
        }
        let RecordingReport { alloc, native, jni, .. } = self;
        cut(&mut alloc.sites, rows)
            | cut(&mut alloc.classes, rows)
            | cut(&mut alloc.threads, rows)
            | cut(&mut native.leaks, rows)
            | cut(&mut native.callers, rows)
            | cut(&mut jni.global_refs, rows)
            | cut(&mut jni.copies, rows)
            | cut(&mut jni.pins, rows)
    }
}
