//! The live size, from samples that mostly still hold old garbage.
//!
//! Use after young collections is a sawtooth: promoted garbage piles up until the old generation
//! is collected. What was live is at most what that later collection left, so samples above that
//! are dropped, and the troughs remain.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Clock, HeapSample, Reach, Timeline, median};

/// The trend compares all pairs of this many points.
const TREND_POINTS: usize = 300;
/// With fewer, the samples between them are needed to see a trend.
const ENOUGH_TROUGHS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at_s: f64,
    pub value: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LiveSize {
    pub first_bytes: u64,
    pub last_bytes: u64,
    /// The median slope between pairs of points (Theil and Sen), which outliers do not move.
    pub bytes_per_s: Option<f64>,
    /// No collection of the old generation confirms the last figure: it may include garbage.
    pub upper_bound: bool,
    #[serde(skip)]
    pub points: Vec<Point>,
}

impl Timeline {
    pub fn live_size(&self) -> Option<LiveSize> {
        let samples: Vec<_> = self.heap.iter().filter(|s| s.reach != Reach::Nothing).collect();
        let point = |sample: &&HeapSample| Point {
            at_s: sample.at_s,
            value: sample.live.unwrap_or(sample.used) as f64,
        };
        let mut teeth: Vec<_> = samples.chunk_by(|a, b| !is_trough(a.reach, b.reach)).collect();
        let tail = teeth.pop_if(|last| !is_trough(last[last.len() - 1].reach, Reach::Young));
        let mut lengths: Vec<_> = teeth.iter().map(|tooth| tooth.len() as f64).collect();
        let longest = lengths.iter().copied().fold(0.0, f64::max);
        let usual = if teeth.len() < ENOUGH_TROUGHS { 0.0 } else { median(&mut lengths) };
        let mut points = Vec::new();
        for tooth in teeth {
            let trough = tooth.last().map(point)?;
            // A tooth of the usual length has nothing to add to its trough.
            let shown =
                if tooth.len() as f64 > 4.0 * usual { tooth } else { &tooth[tooth.len() - 1..] };
            points.extend(shown.iter().map(point).filter(|point| point.value <= trough.value));
        }
        // What follows the last trough is one more tooth, unless it outlasts all the others.
        let tail = tail.filter(|tail| tail.len() as f64 > 1.5 * longest);
        points.extend(tail.into_iter().flatten().map(point));
        Some(LiveSize {
            first_bytes: points.first()?.value as u64,
            last_bytes: points.last()?.value as u64,
            bytes_per_s: slope(&points).filter(|_| self.clock != Clock::None),
            upper_bound: tail.is_some(),
            points,
        })
    }
}

fn is_trough(reach: Reach, next: Reach) -> bool {
    reach == Reach::Whole || (reach == Reach::SomeOld && next == Reach::Young)
}

fn slope(points: &[Point]) -> Option<f64> {
    // Evenly in time, or a storm of full collections at the end would outvote all before it.
    let gap = (points.last()?.at_s - points.first()?.at_s) / TREND_POINTS as f64;
    let mut spaced = points.to_vec();
    spaced.dedup_by(|next, kept| next.at_s - kept.at_s <= gap);
    let mut slopes = Vec::new();
    for (number, a) in spaced.iter().enumerate() {
        let later = spaced[number + 1..].iter();
        slopes.extend(later.map(|b| (b.value - a.value) / (b.at_s - a.at_s)));
    }
    (spaced.len() >= 3).then(|| median(&mut slopes).round())
}
