//! The moments when pauses or the live size moved to another level.

use std::ops::Range;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::levels::{self, Change, Criteria};
use super::{Clock, LiveSize, Pause, Timeline, median};

const OF_A_KIND: Criteria = Criteria { shortest: 8, ratio: 1.4, difference: 1.0 };
/// Stricter, because a series of mixed collections is part of G1's normal cycle.
const OF_ALL_KINDS: Criteria = Criteria { shortest: 20, ratio: 2.0, difference: 1.0 };
/// Logs round sizes down to whole megabytes.
const OF_LIVE_SIZE: Criteria = Criteria { shortest: 5, ratio: 1.3, difference: 4.0 * 1048576.0 };
/// What a JVM allocates as it starts is copied by up to 15 collections before it is promoted.
const WARM_UP: usize = 20;
const BURST_S: f64 = 5.0;
const MAX_BURST_LENGTH: usize = 50;
/// Phases are compared over this many pauses on each side.
const PHASE_SAMPLE: usize = 500;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PauseShift {
    /// The start of the first pause at the new level.
    pub at_s: f64,
    /// Medians.
    pub before_ms: f64,
    pub after_ms: f64,
    /// `None` when the mix of kinds changed, and no kind by itself.
    pub kind: Option<String>,
    /// A drift rather than a step: `at_s` is its middle.
    pub gradual: bool,
    /// The phases that moved the same way, the most first.
    pub phases: Vec<PhaseChange>,
    /// From the first pause at the old level to the last at the new.
    #[serde(skip)]
    pub span_s: Range<f64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PhaseChange {
    pub name: String,
    pub before_ms: f64,
    pub after_ms: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LiveShift {
    pub at_s: f64,
    pub before_bytes: u64,
    pub after_bytes: u64,
    #[serde(skip)]
    pub span_s: Range<f64>,
}

impl Timeline {
    /// In order of time.
    pub fn pause_shifts(&self) -> Vec<PauseShift> {
        let kinds = self.by_kind();
        let of_kind = |(kind, pauses): &(&str, Vec<_>)| self.shifts(Some(kind), pauses, OF_A_KIND);
        let mut shifts: Vec<_> = kinds.iter().flat_map(of_kind).collect();
        if kinds.len() > 1 {
            let number = |at_s| self.pauses.partition_point(|pause| pause.at_s < at_s);
            let mut mixed =
                self.shifts(None, &self.pauses.iter().collect::<Vec<_>>(), OF_ALL_KINDS);
            mixed.retain(|all| {
                let near = |one: &PauseShift| {
                    number(one.at_s).abs_diff(number(all.at_s)) <= OF_ALL_KINDS.shortest
                        || (one.gradual && one.span_s.contains(&all.at_s))
                };
                !shifts.iter().any(near)
            });
            shifts.extend(mixed);
        }
        shifts.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        shifts
    }

    /// Steps only: steady growth is the trend's to tell.
    pub fn live_shifts(&self, live: &LiveSize) -> Vec<LiveShift> {
        let values: Vec<_> = live.points.iter().map(|point| point.value).collect();
        let (span, at_s) = (self.span(), |number: usize| live.points[number].at_s);
        let filling_up = |change: &Change| {
            self.begins_with_the_jvm(change)
                && at_s(change.after.start) - span.start < (span.end - span.start) / 10.0
        };
        (levels::changes(&values, OF_LIVE_SIZE).iter())
            .filter(|change| !change.gradual && !filling_up(change))
            .map(|change| LiveShift {
                at_s: at_s(change.after.start),
                before_bytes: change.from as u64,
                after_bytes: change.to as u64,
                span_s: at_s(change.before.start)..at_s(change.after.end - 1),
            })
            .collect()
    }

    fn shifts(&self, kind: Option<&str>, pauses: &[&Pause], criteria: Criteria) -> Vec<PauseShift> {
        let lengths: Vec<_> = pauses.iter().map(|pause| pause.ms).collect();
        let warming_up = |change: &Change| {
            let brief = change.to < change.from || change.before.end * 10 <= pauses.len();
            self.begins_with_the_jvm(change) && change.before.end <= WARM_UP && brief
        };
        let shortest = criteria.shortest.max(self.pauses_in_a_burst(pauses));
        (levels::changes(&lengths, Criteria { shortest, ..criteria }).into_iter())
            .filter(|change| !warming_up(change))
            .map(|change| PauseShift {
                at_s: pauses[change.after.start].at_s,
                before_ms: change.from,
                after_ms: change.to,
                kind: kind.map(str::to_owned),
                gradual: change.gradual,
                phases: phase_changes(pauses, &change),
                span_s: pauses[change.before.start].at_s..pauses[change.after.end - 1].end_s(),
            })
            .collect()
    }

    /// Where pauses come fast, a busy moment of the machine lengthens many in a row.
    fn pauses_in_a_burst(&self, pauses: &[&Pause]) -> usize {
        let span = self.span();
        let share = (BURST_S / (span.end - span.start)).min(1.0 / 6.0);
        ((share * pauses.len() as f64) as usize).min(MAX_BURST_LENGTH)
    }

    /// Whether the old level is the first of the JVM's life, for all we know.
    fn begins_with_the_jvm(&self, change: &Change) -> bool {
        let late_start = self.clock == Clock::Uptime && self.span().start > 60.0;
        let late_id = self.pauses.first().and_then(|pause| pause.id).is_some_and(|id| id > 1);
        change.before.start == 0 && !late_start && !late_id
    }
}

fn phase_changes(pauses: &[&Pause], change: &Change) -> Vec<PhaseChange> {
    let before = phase_medians(&pauses[change.before.clone()]);
    let after = phase_medians(&pauses[change.after.clone()]);
    let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
    let compare = |&name: &&str| PhaseChange {
        name: name.to_owned(),
        before_ms: before.get(name).copied().unwrap_or(0.0),
        after_ms: after.get(name).copied().unwrap_or(0.0),
    };
    let share =
        |phase: &PhaseChange| (phase.after_ms - phase.before_ms) / (change.to - change.from);
    let mut changes: Vec<_> = names.map(compare).filter(|phase| share(phase) >= 0.1).collect();
    changes.sort_by(|a, b| share(b).total_cmp(&share(a)).then_with(|| a.name.cmp(&b.name)));
    changes.truncate(3);
    changes
}

/// A phase that a pause lacks took no time in it.
fn phase_medians<'a>(pauses: &[&'a Pause]) -> FxHashMap<&'a str, f64> {
    let sample: Vec<_> = pauses.iter().step_by(pauses.len().div_ceil(PHASE_SAMPLE)).collect();
    let mut lengths: FxHashMap<&str, Vec<f64>> = FxHashMap::default();
    for (number, pause) in sample.iter().enumerate() {
        for phase in &pause.phases {
            lengths.entry(&phase.name).or_insert_with(|| vec![0.0; sample.len()])[number] +=
                phase.ms;
        }
    }
    lengths.into_iter().map(|(name, mut lengths)| (name, median(&mut lengths))).collect()
}
