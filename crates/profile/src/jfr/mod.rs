//! Turns the events of a JFR file, or of a repository of chunks, into a [`Recording`].

mod allocations;
mod collections;
mod jvm;
mod malloc;
mod memory;
mod names;
mod old_objects;
mod tally;

use std::path::{Path, PathBuf};
use std::time::Duration;

use tenure_files::Kind;
use tenure_jfr::{Chunk, Chunks, Error};

use self::allocations::{AllocationEvent, Allocations};
use self::collections::GcEvent;
pub use self::collections::{Collection, CollectionKind, Collections, PausePhase};
use self::malloc::{MallocEvent, Mallocs};
pub use self::memory::{Gauge, ProcessMemory};
use self::memory::{MemoryEvent, Series};
use self::names::Names;
use self::old_objects::OldObjects;
pub use self::old_objects::{OldObject, OldObjectPath, OldObjectStep};
use crate::Recording;

/// What only a JFR recording has.
#[derive(Default)]
pub struct FlightData {
    pub collections: Collections,
    pub old_objects: Vec<OldObject>,
    pub memory: ProcessMemory,
    /// The part of the samples' weights that was allocated before the recording began.
    pub earlier_bytes: u64,
}

#[derive(Clone, Copy)]
enum EventType {
    Allocation(AllocationEvent),
    Gc(GcEvent),
    Malloc(MallocEvent),
    Memory(MemoryEvent),
    ThreadAllocation,
    OldObject,
    LiveObject,
    Jvm,
    DataLoss,
}

impl EventType {
    fn named(name: &str) -> Option<EventType> {
        let single = match name {
            "jdk.ThreadAllocationStatistics" => Some(EventType::ThreadAllocation),
            "jdk.OldObjectSample" => Some(EventType::OldObject),
            "profiler.LiveObject" => Some(EventType::LiveObject),
            "jdk.JVMInformation" => Some(EventType::Jvm),
            "jdk.DataLoss" => Some(EventType::DataLoss),
            _ => None,
        };
        single
            .or_else(|| AllocationEvent::named(name).map(EventType::Allocation))
            .or_else(|| GcEvent::named(name).map(EventType::Gc))
            .or_else(|| MallocEvent::named(name).map(EventType::Malloc))
            .or_else(|| MemoryEvent::named(name).map(EventType::Memory))
    }
}

/// A chunk, with times that count from the start of the recording.
#[derive(Clone, Copy)]
struct Timed<'a> {
    chunk: &'a Chunk<'a>,
    /// Since the Unix epoch.
    origin: Duration,
}

impl Timed<'_> {
    #[inline]
    fn at(self, ticks: u64) -> Duration {
        self.chunk.time(ticks).saturating_sub(self.origin)
    }
}

#[derive(Default)]
struct Loader {
    recording: Recording,
    chunks: u64,
    jvm_started: Option<Duration>,
    names: Names,
    allocations: Allocations,
    mallocs: Mallocs,
    collections: Collections,
    old_objects: OldObjects,
    memory: Series,
    lost_bytes: u64,
}

/// The chunks in a folder, the oldest first; or those in its one subfolder, since the JVM makes one
/// under the repository that the user names. Empty for any other folder.
pub fn repository_files(folder: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect::<Vec<_>>()
    };
    let chunks = |mut files: Vec<PathBuf>| {
        files.retain(|file| Kind::of(file) == Some(Kind::Jfr));
        files.sort_by_cached_key(|file| {
            let mut input = tenure_files::open_decompressed(file).ok()?;
            Chunks::start(&mut input)
        });
        files
    };
    match &entries(folder)[..] {
        [only] if only.is_dir() => chunks(entries(only)),
        several => chunks(several.to_vec()),
    }
}

pub(crate) fn load(files: &[PathBuf]) -> Result<Recording, crate::ReadFailure> {
    let (mut loader, mut chunks) = (Loader::default(), Chunks::default());
    for file in files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut input = tenure_files::open_decompressed(file)?;
        let loss = loop {
            match chunks.next(&mut input) {
                Ok(None) => break None,
                Ok(Some(chunk)) => {
                    loader.add_chunk(&chunk)?;
                    if !chunk.is_whole() {
                        break Some(
                            "its last chunk is cut or unfinished, as after a crash".to_owned(),
                        );
                    }
                }
                Err(error) if loader.chunks == 0 => return Err(error.into()),
                Err(Error::NotJfr) => {
                    break Some("what follows its last chunk is no chunk".to_owned());
                }
                Err(error) => break Some(error.to_string()),
            }
        };
        loader.recording.losses.extend(loss.map(|loss| format!("{name} was read in part: {loss}")));
    }
    if loader.chunks == 0 {
        return Err(Error::NotJfr.into());
    }
    Ok(loader.finish())
}

impl Loader {
    fn add_chunk(&mut self, chunk: &Chunk) -> Result<(), crate::ReadFailure> {
        if self.chunks == 0 {
            self.recording.start.started = chunk.start();
        }
        self.chunks += 1;
        let timed = Timed { chunk, origin: self.recording.start.started };
        let mut end = (chunk.start() + chunk.duration()).saturating_sub(timed.origin);
        let (allocation_layouts, malloc_layouts) =
            (AllocationEvent::layouts(chunk), MallocEvent::layouts(chunk));
        self.names.begin_chunk();
        for (ty, event) in chunk.events(EventType::named) {
            let (names, value) = (&mut self.names, chunk.value(event));
            let read = match ty {
                EventType::Allocation(ty) => {
                    self.allocations.add(ty, event, &allocation_layouts, timed, names)
                }
                EventType::Malloc(ty) => self.mallocs.add(ty, event, &malloc_layouts, timed, names),
                EventType::Gc(ty) => self.collections.add(ty, value, timed),
                EventType::Memory(ty) => self.memory.add(ty, value, timed),
                EventType::ThreadAllocation => self.allocations.add_statistics(value, timed),
                EventType::OldObject => self.old_objects.add(value, timed, names),
                EventType::LiveObject => self.old_objects.add_live(value, timed, names),
                EventType::Jvm => {
                    let started = jvm::describe(value, &mut self.recording.start);
                    if jvm::are_different(self.jvm_started, started) {
                        return Err(crate::ReadFailure::SeveralJvms);
                    }
                    self.jvm_started = started;
                    Some(())
                }
                EventType::DataLoss => value
                    .number("amount")
                    .map(|lost| self.lost_bytes = self.lost_bytes.saturating_add(lost)),
            };
            self.names.unreadable += u64::from(read.is_none());
            if !chunk.is_whole() {
                end = end.max(value.number("startTime").map_or(end, |ticks| timed.at(ticks)));
            }
        }
        self.mallocs.end_chunk();
        self.recording.end = self.recording.end.max(end);
        Ok(())
    }

    fn finish(mut self) -> Recording {
        let mut recording = self.recording;
        let jvm_age = self.jvm_started.map(|it| recording.start.started.saturating_sub(it));
        let earlier_bytes = self.allocations.finish(&mut recording, jvm_age, &mut self.names);
        self.mallocs.finish(&mut recording);
        self.collections.finish(&mut recording);
        if self.lost_bytes > 0 {
            recording.losses.push(format!(
                "the JVM dropped {} bytes of events, so counts are too low; raise JFR's memorysize",
                self.lost_bytes
            ));
        }
        let old_objects = self.old_objects.finish(&self.names);
        self.names.finish(&mut recording);
        let (collections, memory) = (self.collections, self.memory.finish());
        recording.flight = Some(FlightData { collections, old_objects, memory, earlier_bytes });
        recording
    }
}
