//! Percentiles, throughput and allocation rate.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Clock, Timeline};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Summary {
    /// The time observed. This and the rates are `None` for a log without times.
    pub duration_s: Option<f64>,
    /// The share of that time outside pauses, from 0 to 1.
    pub throughput: Option<f64>,
    pub allocation_bytes_per_s: Option<f64>,
    /// From the first collection to the last.
    pub allocated_bytes: Option<u64>,
    #[serde(flatten)]
    pub all: PauseStats,
    /// The most time first.
    pub kinds: Vec<PauseStats>,
    pub stalls: Option<PauseStats>,
}

/// Percentiles are by nearest rank, so each is a pause that happened.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PauseStats {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    pub count: usize,
    pub total_ms: f64,
    pub p50_ms: Option<f64>,
    pub p90_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub max_ms: Option<f64>,
}

impl PauseStats {
    fn of(kind: Option<&str>, mut lengths: Vec<f64>) -> PauseStats {
        let count = lengths.len();
        let total_ms = lengths.iter().fold(0.0, |sum, ms| sum + ms);
        let mut percentile = |percent: usize| {
            let rank = (count * percent).div_ceil(100).checked_sub(1)?;
            Some(*lengths.select_nth_unstable_by(rank, f64::total_cmp).1)
        };
        PauseStats {
            kind: kind.map(str::to_owned),
            count,
            total_ms: (total_ms * 1e6).round() / 1e6,
            p50_ms: percentile(50),
            p90_ms: percentile(90),
            p99_ms: percentile(99),
            max_ms: percentile(100),
        }
    }
}

impl Timeline {
    pub fn summary(&self) -> Summary {
        let all = PauseStats::of(None, self.pauses.iter().map(|pause| pause.ms).collect());
        let mut kinds: Vec<_> = (self.by_kind().iter())
            .map(|(kind, pauses)| PauseStats::of(Some(kind), pauses.iter().map(|p| p.ms).collect()))
            .collect();
        kinds.sort_by(|a, b| b.total_ms.total_cmp(&a.total_ms));
        let observed: f64 = self.covered.iter().map(|stretch| stretch.end - stretch.start).sum();
        let duration_s =
            Some((observed * 1e6).round() / 1e6).filter(|&s| s > 0.0 && self.clock != Clock::None);
        // With plain `-Xlog:gc`, ZGC logs its collections but not their pauses.
        let has_pauses = !self.pauses.is_empty() || self.heap.is_empty();
        let allocation = self.allocation();
        let rate = |(bytes, seconds): (u64, f64)| (bytes as f64 / seconds).round();
        Summary {
            duration_s,
            throughput: duration_s
                .filter(|_| has_pauses)
                .map(|s| (1.0 - all.total_ms / 1000.0 / s).max(0.0)),
            allocation_bytes_per_s: duration_s.and(allocation).map(rate),
            allocated_bytes: allocation.map(|(bytes, _)| bytes),
            all,
            kinds,
            stalls: (!self.stalls.is_empty()).then(|| PauseStats::of(None, self.stalls.clone())),
        }
    }

    /// Between two samples, what was allocated is what was freed plus the growth in use.
    /// Returns those bytes, and the seconds in which they were allocated.
    fn allocation(&self) -> Option<(u64, f64)> {
        let stretch = |at_s| self.covered.partition_point(|stretch| stretch.start <= at_s);
        let (mut bytes, mut seconds) = (0.0, 0.0);
        for (last, next) in self.heap.iter().zip(self.heap.iter().skip(1)) {
            if let Some(freed) = next.freed.filter(|_| stretch(last.at_s) == stretch(next.at_s)) {
                bytes += next.used.saturating_add(freed).saturating_sub(last.used) as f64;
                seconds += next.at_s - last.at_s;
            }
        }
        (seconds > 0.0).then_some((bytes as u64, seconds))
    }
}
