//! Collections with their pauses, the phases of those, and the heap around them.

use std::collections::BTreeMap;
use std::time::Duration;

use tenure_jfr::Value;
use tenure_recording::Pause;

use super::Timed;
use crate::Recording;

#[derive(Clone, Copy)]
pub(super) enum GcEvent {
    Collection,
    G1Type,
    Pause,
    Phase,
    Heap,
    Configuration,
    Stall,
}

impl GcEvent {
    pub fn named(name: &str) -> Option<GcEvent> {
        Some(match name {
            "jdk.GarbageCollection" => GcEvent::Collection,
            "jdk.G1GarbageCollection" => GcEvent::G1Type,
            "jdk.GCPhasePause" => GcEvent::Pause,
            "jdk.GCPhasePauseLevel1" => GcEvent::Phase,
            "jdk.GCHeapSummary" => GcEvent::Heap,
            "jdk.GCConfiguration" => GcEvent::Configuration,
            "jdk.ZAllocationStall" => GcEvent::Stall,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Collections {
    /// By the JVM's number.
    pub all: BTreeMap<u32, Collection>,
    /// How long single threads waited for ZGC.
    pub stalls: Vec<Duration>,
    collector: Option<&'static str>,
}

#[derive(Default)]
pub struct Collection {
    /// `None` if the recording ended first.
    pub kind: Option<CollectionKind>,
    pub cause: Option<String>,
    pub pauses: Vec<PausePhase>,
    /// The parts of those pauses.
    pub phases: Vec<PausePhase>,
    pub used_before: Option<u64>,
    /// With its time.
    pub used_after: Option<(Duration, u64)>,
    is_mixed: bool,
    /// It stands in for `pauses` where their event was turned off.
    sum_of_pauses: Option<PausePhase>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollectionKind {
    Young,
    /// G1's collection of the young generation and some of the old.
    Mixed,
    Full,
    /// G1's or CMS's marking of the old generation, which frees little by itself.
    Marking,
    /// ZGC's or Shenandoah's cycle over the whole heap.
    Concurrent,
    ConcurrentYoung,
}

pub struct PausePhase {
    pub name: String,
    pub at: Duration,
    pub length: Duration,
}

/// By JFR's name for one of its algorithms: the collector, and what that algorithm does.
fn algorithm(name: &str) -> Option<(&'static str, CollectionKind)> {
    Some(match name {
        "DefNew" => ("Serial", CollectionKind::Young),
        "SerialOld" => ("Serial", CollectionKind::Full),
        "ParallelScavenge" => ("Parallel", CollectionKind::Young),
        "ParallelOld" | "PSMarkSweep" => ("Parallel", CollectionKind::Full),
        "ParNew" => ("CMS", CollectionKind::Young),
        "ConcurrentMarkSweep" => ("CMS", CollectionKind::Marking),
        "G1New" => ("G1", CollectionKind::Young),
        "G1Old" => ("G1", CollectionKind::Marking),
        "G1Full" => ("G1", CollectionKind::Full),
        "Z" | "ZGC" | "ZGC Major" => ("ZGC", CollectionKind::Concurrent),
        "ZGC Minor" => ("ZGC", CollectionKind::ConcurrentYoung),
        "Shenandoah" | "Shenandoah Old" => ("Shenandoah", CollectionKind::Concurrent),
        "Shenandoah Young" => ("Shenandoah", CollectionKind::ConcurrentYoung),
        _ => return None,
    })
}

impl Collections {
    pub(super) fn add(&mut self, ty: GcEvent, event: Value, timed: Timed) -> Option<()> {
        let at = timed.at(event.number("startTime")?);
        let timespan = |field| Some(timed.chunk.timespan(event.number(field)?));
        let phase = |length| {
            let name = event.text("name")?.trim().to_owned();
            Some(PausePhase { name, at, length: timespan(length)? })
        };
        let id = event.number("gcId").map(|id| id as u32);
        match ty {
            GcEvent::Configuration => {
                let named = ["youngCollector", "oldCollector"].map(|field| event.text(field));
                self.collector = named.iter().flatten().find_map(|name| Some(algorithm(name)?.0));
            }
            GcEvent::Stall => self.stalls.push(timespan("duration")?),
            GcEvent::Pause => self.all.entry(id?).or_default().pauses.push(phase("duration")?),
            GcEvent::Phase => self.all.entry(id?).or_default().phases.push(phase("duration")?),
            GcEvent::G1Type => {
                self.all.entry(id?).or_default().is_mixed = event.text("type")? == "Mixed";
            }
            GcEvent::Heap => {
                let (collection, used) =
                    (self.all.entry(id?).or_default(), event.number("heapUsed")?);
                match &*event.text("when")? {
                    "Before GC" => collection.used_before = Some(used),
                    _ => collection.used_after = Some((at, used)),
                }
            }
            GcEvent::Collection => {
                let (collection, sum) = (self.all.entry(id?).or_default(), phase("sumOfPauses")?);
                let known = algorithm(&sum.name);
                self.collector = self.collector.or(known.map(|it| it.0));
                collection.kind = known.map(|it| it.1);
                collection.cause = event.text("cause").map(String::from);
                collection.sum_of_pauses = Some(sum);
            }
        }
        Some(())
    }

    pub(super) fn finish(&mut self, recording: &mut Recording) {
        recording.start.collector = self.collector.unwrap_or_default().to_owned();
        let has_pauses = self.all.values().any(|collection| !collection.pauses.is_empty());
        for collection in self.all.values_mut() {
            if collection.is_mixed {
                collection.kind = Some(CollectionKind::Mixed);
            }
            collection.pauses.extend(collection.sum_of_pauses.take().filter(|_| !has_pauses));
            recording.pauses.extend(collection.pauses.iter().map(|pause| Pause {
                at: pause.at,
                length: pause.length,
                cause: collection.cause.clone(),
                used_after: None,
            }));
        }
    }
}
