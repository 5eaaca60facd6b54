//! The live size, from samples that mostly still hold old garbage.
//!
//! Use after young collections is a sawtooth: promoted garbage piles up until the old generation
//! is collected. What was live is at most what that later collection left, so samples above that
//! are dropped, and the troughs remain.

use serde::Serialize;

use super::{Clock, Reach, Timeline, median};

/// The trend compares all pairs of this many points.
const TREND_POINTS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at_s: f64,
    pub value: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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
        let mut points = Vec::new();
        let mut troughs = Vec::new();
        let (mut ceiling, mut later) = (u64::MAX, Reach::Young);
        for sample in self.heap.iter().rev().filter(|sample| sample.reach != Reach::Nothing) {
            let bytes = sample.live.unwrap_or(sample.used);
            let is_trough = sample.reach == Reach::Whole
                || (sample.reach == Reach::SomeOld && later == Reach::Young);
            if is_trough {
                ceiling = bytes;
                troughs.push(sample.at_s);
            }
            if bytes <= ceiling {
                points.push(Point { at_s: sample.at_s, value: bytes as f64 });
            }
            later = sample.reach;
        }
        points.reverse();
        troughs.push(self.span().start);
        // What follows the last trough is one more tooth, unless it outlasts all the others.
        let longest = troughs.windows(2).map(|pair| pair[0] - pair[1]).fold(0.0, f64::max);
        let upper_bound = troughs.len() == 1 || points.last()?.at_s - troughs[0] > 1.5 * longest;
        points.retain(|point| upper_bound || point.at_s <= troughs[0]);
        Some(LiveSize {
            first_bytes: points.first()?.value as u64,
            last_bytes: points.last()?.value as u64,
            bytes_per_s: slope(&points).filter(|_| self.clock != Clock::None),
            upper_bound,
            points,
        })
    }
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
