//! A recording's top allocation sites, native leaks and JNI ledger.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_diagnosis::{OldObjectSuspect, old_object_suspects};
use tenure_profile::{
    Ledger, NativeMemory, OldObject, ProcessMemory, Recording, Share, Site, View,
};

use crate::{Answer, DebugOptions, Session};

#[derive(Serialize, JsonSchema)]
pub struct RecordingReport {
    pub recording: RecordedJvm,
    pub alloc: Allocations,
    pub native: NativeMemory,
    pub jni: Ledger,
    pub gc: PauseTotals,
    /// The holders of JFR's old objects, the most samples first.
    pub suspects: Vec<OldObjectSuspect>,
    /// JFR's sampled objects that were alive at the end, the oldest first.
    pub old_objects: Vec<OldObject>,
    /// From JFR.
    pub memory: ProcessMemory,
}

#[derive(Serialize, JsonSchema)]
pub struct RecordedJvm {
    pub format: RecordingFormat,
    pub pid: u32,
    pub java: u32,
    pub vm: String,
    pub collector: String,
    /// Since the Unix epoch.
    pub started_s: f64,
    pub seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RecordingFormat {
    Tenure,
    Jfr,
}

#[derive(Serialize, JsonSchema)]
pub struct Allocations {
    pub recorded: bool,
    pub live: bool,
    pub approximate: bool,
    pub interval: u64,
    pub bytes: u64,
    /// Null where the samples tell no sizes.
    pub objects: Option<u64>,
    /// What JFR's first samples weigh from before the recording. It is no part of `bytes`.
    pub earlier_bytes: u64,
    pub samples: u64,
    pub dropped_samples: u64,
    pub too_young_samples: u64,
    /// By the application's innermost method.
    pub methods: Vec<Share>,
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
    pub fn remove_thread_names(&mut self) {
        self.alloc.threads.clear();
        let paths = self.old_objects.iter_mut().map(|it| &mut it.path);
        let paths = paths.chain(self.suspects.iter_mut().map(|it| &mut it.path));
        paths.flatten().for_each(|path| path.description = None);
    }

    pub fn read(
        session: &Session,
        path: &Path,
        debug: &DebugOptions,
        application: &[String],
    ) -> Result<Answer<RecordingReport>> {
        let recording = session.open_recording(path, debug)?;
        Ok(Answer::new(RecordingReport::of(&recording, application), super::caveats(&recording)))
    }

    pub(crate) fn of(recording: &Recording, application: &[String]) -> RecordingReport {
        let flight = recording.flight_data();
        let old_objects = flight.map(|it| it.old_objects.clone()).unwrap_or_default();
        let total = recording.total();
        let pauses = || recording.pauses().iter().map(|pause| pause.length.as_secs_f64() * 1e3);
        let started = recording.started().duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        RecordingReport {
            recording: RecordedJvm {
                format: if flight.is_some() {
                    RecordingFormat::Jfr
                } else {
                    RecordingFormat::Tenure
                },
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
                earlier_bytes: flight.map_or(0, |it| it.earlier_bytes),
                samples: total.samples,
                dropped_samples: recording.dropped_samples(),
                too_young_samples: recording.too_young_samples(),
                methods: recording.methods(),
                sites: recording.top_sites(),
                classes: recording.classes(),
                threads: recording.threads(),
            },
            native: recording.native_memory(),
            jni: recording.ledger(),
            suspects: old_object_suspects(&old_objects, application),
            old_objects,
            memory: flight.map(|it| it.memory.clone()).unwrap_or_default(),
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
        let RecordingReport { alloc, native, jni, suspects, old_objects, .. } = self;
        cut(&mut alloc.sites, rows)
            | cut(&mut alloc.methods, rows)
            | cut(&mut native.lines, rows)
            | cut(suspects, rows)
            | cut(old_objects, rows)
            | cut(&mut alloc.classes, rows)
            | cut(&mut alloc.threads, rows)
            | cut(&mut native.leaks, rows)
            | cut(&mut native.callers, rows)
            | cut(&mut jni.global_refs, rows)
            | cut(&mut jni.copies, rows)
            | cut(&mut jni.pins, rows)
    }
}
