//! The holders that grew at every step of a series of dumps.
//!
//! A [`GrowthStep`] is all that is needed of two neighbours, so a long series needs no old dumps.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Diff, GrownHolder};
use crate::Path;

/// A step that adds less than this part of a holder's mean growth counts as standing still.
const MIN_PART_OF_MEAN: f64 = 0.05;
/// So many holders of a step are kept.
pub const MAX_HOLDERS: usize = 200;

/// The least growth between two dumps that is worth following, for a heap of this size.
pub fn min_growth(heap_bytes: u64) -> u64 {
    (heap_bytes / 20_000).max(2 << 10)
}

/// What grew from one dump to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowthStep {
    /// When the two were taken, in milliseconds since the Unix epoch.
    pub times_ms: [u64; 2],
    /// By field or root.
    pub holders: BTreeMap<String, HolderStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HolderStep {
    pub retained: [u64; 2],
    pub entries: [u64; 2],
    /// Without that of other holders inside it.
    pub growth: u64,
    pub shared_with: Vec<String>,
    pub path: Path,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SteadyHolder {
    /// The field or root, looking through collections.
    pub holder: String,
    /// In the last dump.
    pub path: Path,
    /// In each dump, with its part of what it shares with other growing holders.
    pub retained: Vec<u64>,
    /// In each dump: the size of its collections, or else the number of its objects.
    pub entries: Vec<u64>,
    /// From the first dump to the last, without that of other holders inside it.
    pub growth: u64,
    /// Null unless the dumps' times are in order.
    pub bytes_per_s: Option<f64>,
    pub shared_with: Vec<String>,
}

impl GrowthStep {
    pub fn of(diff: &Diff) -> GrowthStep {
        let mut holders = BTreeMap::<String, HolderStep>::new();
        let is_growing = |field: &&String| diff.holders.iter().any(|it| it.field == **field);
        // A holder's collection comes before the entries that it shares, and gives the path and the count.
        let mut grown: Vec<&GrownHolder> = diff.holders.iter().collect();
        grown.sort_by_key(|it| (it.length_after.is_none(), it.path.steps.len()));
        for it in grown {
            let others = it.held_by.iter().filter(|&field| *field != it.field).filter(is_growing);
            let sharers: Vec<_> = std::iter::once(&it.field).chain(others).collect();
            let part = |bytes: u64| bytes / sharers.len() as u64;
            for &field in &sharers {
                let step = holders.entry(field.clone()).or_insert_with(|| HolderStep {
                    retained: [0; 2],
                    entries: match it.length_after {
                        Some(after) => [it.length_before.unwrap_or(0), after],
                        None => [it.count_before, it.count_after],
                    },
                    growth: 0,
                    shared_with: Vec::new(),
                    path: it.path.clone(),
                });
                step.retained[0] += part(it.retained_before);
                step.retained[1] += part(it.retained_after);
                step.growth += part(it.own_delta.max(0) as u64);
                step.shared_with
                    .extend(sharers.iter().filter(|&&it| it != field).map(|&it| it.clone()));
            }
        }
        let times_ms = [&diff.old, &diff.new].map(|summary| summary.totals.dumped_at_unix_ms);
        GrowthStep { times_ms, holders }
    }
}

/// The most growth first.
pub fn steady_holders(steps: &[GrowthStep]) -> Vec<SteadyHolder> {
    let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return Vec::new() };
    let is_in_order = steps.iter().all(|step| step.times_ms[0] < step.times_ms[1]);
    let seconds = last.times_ms[1].saturating_sub(first.times_ms[0]) as f64 / 1e3;
    let steady = last.holders.iter().filter_map(|(holder, latest)| {
        let series: Vec<_> =
            steps.iter().map(|it| it.holders.get(holder)).collect::<Option<_>>()?;
        let growth: u64 = series.iter().map(|step| step.growth).sum();
        // A step that took long has had more time to grow.
        let share = |step: &GrowthStep| match is_in_order {
            true => ((step.times_ms[1] - step.times_ms[0]) as f64 / 1e3 / seconds)
                .min(1.0 / steps.len() as f64),
            false => 1.0 / steps.len() as f64,
        };
        let keeps_growing = series
            .iter()
            .zip(steps)
            .all(|(own, step)| own.growth as f64 >= MIN_PART_OF_MEAN * share(step) * growth as f64);
        let over_time = |figures: fn(&HolderStep) -> [u64; 2]| {
            series.iter().map(|it| figures(it)[0]).chain([figures(latest)[1]]).collect()
        };
        let mut shared_with = latest.shared_with.clone();
        shared_with.sort();
        shared_with.dedup();
        keeps_growing.then(|| SteadyHolder {
            holder: holder.clone(),
            path: latest.path.clone(),
            retained: over_time(|it| it.retained),
            entries: over_time(|it| it.entries),
            growth,
            bytes_per_s: (is_in_order && seconds > 0.0).then(|| (growth as f64 / seconds).round()),
            shared_with,
        })
    });
    let mut steady: Vec<_> = steady.collect();
    steady.sort_by_key(|holder| std::cmp::Reverse(holder.growth));
    steady
}
