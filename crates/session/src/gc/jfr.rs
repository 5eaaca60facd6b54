//! JFR's collections as a timeline, with the kinds of pause that a GC log would give them.

use tenure_logs::gc::{HeapSample, Pause, Phase, Reach, Timeline};
use tenure_profile::{Collection, CollectionKind, FlightData, PausePhase};

pub fn add_collections(timeline: &mut Timeline, flight: &FlightData) {
    let mut is_after_marking = false;
    for (&id, collection) in &flight.collections.all {
        timeline.pauses.extend(collection.pauses.iter().map(|it| pause(id, collection, it)));
        let (reach, is_stopped) = match collection.kind {
            // CMS sweeps the old generation between two young collections.
            Some(CollectionKind::Young) if is_after_marking => (Reach::SomeOld, true),
            Some(CollectionKind::Young) => (Reach::Young, true),
            Some(CollectionKind::Mixed) => (Reach::SomeOld, true),
            Some(CollectionKind::Full) => (Reach::Whole, true),
            Some(CollectionKind::Concurrent) => (Reach::Whole, false),
            Some(CollectionKind::ConcurrentYoung) => (Reach::Nothing, false),
            Some(CollectionKind::Marking) | None => {
                is_after_marking = collection.kind.is_some();
                continue;
            }
        };
        is_after_marking = false;
        timeline.heap.extend(collection.used_after.map(|(at, used)| HeapSample {
            // While a cycle runs beside the application, the heap shrinks by less than is freed.
            freed: collection.used_before.filter(|_| is_stopped).map(|it| it.saturating_sub(used)),
            ..HeapSample::new(at.as_secs_f64(), used, reach)
        }));
    }
    timeline.pauses.sort_by(|one, other| one.at_s.total_cmp(&other.at_s));
    timeline.heap.sort_by(|one, other| one.at_s.total_cmp(&other.at_s));
    timeline.stalls.extend(flight.collections.stalls.iter().map(|it| it.as_secs_f64() * 1e3));
}

fn pause(id: u32, collection: &Collection, pause: &PausePhase) -> Pause {
    let millis = |phase: &PausePhase| phase.length.as_nanos() as f64 / 1e6;
    let inside =
        collection.phases.iter().filter(|it| (pause.at..=pause.at + pause.length).contains(&it.at));
    Pause {
        cause: collection.cause.as_deref().map(Into::into),
        id: Some(id),
        phases: inside.map(|it| Phase { name: it.name.as_str().into(), ms: millis(it) }).collect(),
        ..Pause::new(
            pause.at.as_secs_f64(),
            millis(pause),
            kind(collection.kind, &pause.name).into(),
        )
    }
}

/// Only the pauses of a concurrent cycle have names of their own, as in `Pause Init Mark (unload classes)`.
fn kind(collection: Option<CollectionKind>, pause: &str) -> &str {
    let name = pause.trim_start_matches("Pause ").split(" (").next().unwrap_or(pause);
    match (collection, name) {
        (Some(CollectionKind::Young), _) => "Young",
        (Some(CollectionKind::Mixed), _) => "Mixed",
        (Some(CollectionKind::Full), _) => "Full",
        (_, "GC remark" | "Final Mark") if collection == Some(CollectionKind::Marking) => "Remark",
        (_, "GC cleanup") => "Cleanup",
        _ => name,
    }
}
