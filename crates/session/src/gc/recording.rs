//! A recording's collections as a timeline, and what was allocated around a shift.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::Serialize;
use tenure_logs::gc::{Clock, HeapSample, Pause, Reach, Timeline};
use tenure_profile::{Frame, Recording, SiteChange};

const MAX_SHOWN: usize = 5;
/// What counts as having grown.
const GROWTH: f64 = 1.5;
/// Fewer samples than this may be chance.
const MIN_SAMPLES: u64 = 8;

/// What appeared or grew at the time of a shift. Nothing here shows that it was the cause.
#[derive(Serialize, JsonSchema)]
pub struct Coincidence {
    /// Sites are compared over this long on each side of the shift.
    pub window_s: f64,
    pub huge_arrays: Vec<GrownArray>,
    pub sites: Vec<SiteChange>,
}

#[derive(Serialize, JsonSchema)]
pub struct GrownArray {
    pub at_s: f64,
    pub class: String,
    pub bytes: u64,
    /// The largest that was sampled at the same site before.
    pub earlier_bytes: Option<u64>,
    pub stack: Vec<Frame>,
    #[serde(skip)]
    pub origin: Option<Frame>,
}

pub fn timeline(recording: &Recording) -> Timeline {
    let mut timeline = Timeline {
        collector: Some(recording.collector().to_owned()).filter(|name| !name.is_empty()),
        clock: Clock::Start,
        epoch_s: recording.started().duration_since(UNIX_EPOCH).ok().map(|s| s.as_secs_f64()),
        ..Timeline::default()
    };
    let start = recording.duration().saturating_sub(recording.length());
    timeline.covered.push(start.as_secs_f64()..recording.duration().as_secs_f64());
    if let Some(flight) = recording.flight_data() {
        super::jfr::add_collections(&mut timeline, flight);
        return timeline;
    }
    // The JVM does not tell an agent what kind of pause it makes.
    let kind: Arc<str> = "All".into();
    let mut recorded: Vec<_> = recording.pauses().iter().collect();
    recorded.sort_by_key(|pause| pause.at);
    for recorded in recorded {
        let ms = recorded.length.as_micros() as f64 / 1000.0;
        let mut pause = Pause::new(recorded.at.as_secs_f64(), ms, kind.clone());
        pause.cause = recorded.cause.as_deref().map(Arc::from);
        if let Some(used) = recorded.used_after {
            // Only a collection of the old generation makes use fall by much.
            let fell = timeline.heap.last().is_some_and(|last| used < last.used / 10 * 9);
            let reach = if fell { Reach::SomeOld } else { Reach::Young };
            timeline.heap.push(HeapSample::new(pause.at_s, used, reach));
        }
        timeline.pauses.push(pause);
    }
    timeline
}

/// A live recording keeps only what survived.
pub fn allocation_rate(recording: &Recording) -> Option<f64> {
    let seconds =
        Some(recording.length().as_secs_f64()).filter(|&s| s > 0.0 && !recording.is_live());
    seconds.map(|seconds| (recording.total().bytes as f64 / seconds).round())
}

/// `span_s` has the levels on both sides of the shift at `at_s`.
pub fn coincidence(
    recording: &Recording,
    timeline: &Timeline,
    at_s: f64,
    span_s: &Range<f64>,
) -> Coincidence {
    // What the first changed pause met was allocated since the pause before it.
    let earlier = &timeline.pauses[..timeline.pauses.partition_point(|pause| pause.at_s < at_s)];
    let split_s = earlier.last().map_or(at_s, |pause| pause.at_s);
    let window_s = (split_s - span_s.start).min(span_s.end - split_s).max(0.0);
    let old = recording.sites(window(split_s - window_s..split_s));
    let new = recording.sites(window(split_s..split_s + window_s));
    let total: f64 = new.iter().map(|site| site.bytes as f64).sum();
    let mut sites = tenure_profile::compare(&old, &new);
    sites.retain(|site| {
        let (old, new) = (site.old_bytes as f64, site.new_bytes as f64);
        site.new_samples >= MIN_SAMPLES && new >= GROWTH * old && new - old >= total / 200.0
    });
    sites.truncate(MAX_SHOWN);
    // An array is allocated some time before it is full enough to slow a collection.
    let huge_arrays = grown_arrays(recording, split_s - window_s / 2.0..split_s + window_s / 2.0);
    Coincidence { window_s, huge_arrays, sites }
}

/// For each site, its largest array in the stretch, if that is huge and outgrew all before it.
fn grown_arrays(recording: &Recording, stretch_s: Range<f64>) -> Vec<GrownArray> {
    let huge = recording.huge_arrays(window(stretch_s.clone()));
    let earlier = recording.sites(window(0.0..stretch_s.start));
    let mut sites = tenure_profile::compare(&earlier, &recording.sites(window(stretch_s)));
    sites.retain(|site| site.new_largest as f64 >= GROWTH * site.old_largest as f64);
    sites.sort_by_key(|site| std::cmp::Reverse(site.new_largest));
    let grown = |site: SiteChange| {
        let array = huge.iter().find(|a| a.size == site.new_largest && a.class == site.class)?;
        Some(GrownArray {
            at_s: array.at.as_secs_f64(),
            bytes: array.size,
            earlier_bytes: Some(site.old_largest).filter(|&bytes| bytes > 0),
            origin: site.origin().cloned(),
            class: site.class,
            stack: site.stack,
        })
    };
    sites.into_iter().filter_map(grown).take(MAX_SHOWN).collect()
}

fn window(seconds: Range<f64>) -> Range<Duration> {
    let time = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    time(seconds.start)..time(seconds.end)
}
