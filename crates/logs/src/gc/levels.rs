//! Splits a noisy series of positive values where its level changes.
//!
//! On logarithms, since noise grows with the level: an optimal partition proposes splits, those
//! that are too small or within the noise are merged away, and the rest are placed exactly.

use std::ops::Range;

use super::median;

/// The partition takes quadratic time, so longer series are read as medians of blocks.
const MAX_BLOCKS: usize = 1000;
/// In standard errors. High, because every place in the series gets its chance.
const SIGNIFICANCE: f64 = 5.5;
/// This many rises and as many falls are a rhythm, not events.
const RHYTHM: usize = 3;

#[derive(Clone, Copy)]
pub struct Criteria {
    /// The fewest values that make a level.
    pub shortest: usize,
    pub ratio: f64,
    pub difference: f64,
}

#[derive(Debug)]
pub struct Change {
    /// The values at the old level and at the new.
    pub before: Range<usize>,
    pub after: Range<usize>,
    /// Their medians.
    pub from: f64,
    pub to: f64,
    /// A straight line fits the two levels better than a step.
    pub gradual: bool,
}

pub fn changes(values: &[f64], criteria: Criteria) -> Vec<Change> {
    let block = values.len().div_ceil(MAX_BLOCKS).max(1);
    // Keeps zeros finite, and changes among negligible values small.
    let floor = criteria.difference / 10.0;
    let logs: Vec<_> = values.chunks(block).map(|block| median_of(block).max(floor).ln()).collect();
    let mut shortest = criteria.shortest;
    while 2 * shortest <= values.len() {
        let mut bounds = partition(&logs, shortest.div_ceil(block));
        let levels = merge(&logs, &mut bounds, criteria);
        let rises = levels.windows(2).filter(|pair| pair[1] > pair[0]).count();
        if rises.min(levels.len() - 1 - rises) < RHYTHM {
            let bounds = bounds.iter().map(|bound| (bound * block).min(values.len())).collect();
            return describe(values, bounds, criteria);
        }
        shortest = 2 * shortest.max(block);
    }
    Vec::new()
}

fn median_of(values: &[f64]) -> f64 {
    median(&mut values.to_vec())
}

/// The standard deviation, from differences of neighbours, which a few steps hardly affect.
fn noise(logs: &[f64]) -> f64 {
    let jumps: f64 = logs.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
    (jumps / logs.len() as f64 * std::f64::consts::PI.sqrt() / 2.0).max(0.02)
}

/// The bounds, both ends included, that minimise the squared error plus a price for each.
fn partition(logs: &[f64], shortest: usize) -> Vec<usize> {
    let price = 2.0 * noise(logs).powi(2) * (logs.len() as f64).ln();
    let mut sums = vec![0.0];
    logs.iter().for_each(|value| sums.push(sums[sums.len() - 1] + value));
    // For each end: the least cost up to it, and where its last level starts.
    let mut best = vec![(f64::INFINITY, 0); logs.len() + 1];
    best[0].0 = 0.0;
    for end in shortest..=logs.len() {
        for start in 0..=end - shortest {
            // The sum of squares is the same for every partition, and left out.
            let cost =
                best[start].0 + price - (sums[end] - sums[start]).powi(2) / (end - start) as f64;
            if cost < best[end].0 {
                best[end] = (cost, start);
            }
        }
    }
    let earlier = |&end: &usize| (end > 0).then(|| best[end].1);
    let mut bounds: Vec<_> = std::iter::successors(Some(logs.len()), earlier).collect();
    bounds.reverse();
    bounds
}

/// The mean of the middle half: spikes do not move it, and it does not flip between two modes.
fn level(logs: &[f64]) -> f64 {
    let mut sorted = logs.to_vec();
    sorted.sort_by(f64::total_cmp);
    let middle = &sorted[sorted.len() / 4..sorted.len() - sorted.len() / 4];
    middle.iter().sum::<f64>() / middle.len() as f64
}

/// Removes the weakest bound until all that are left meet the criteria. Returns the levels.
fn merge(logs: &[f64], bounds: &mut Vec<usize>, criteria: Criteria) -> Vec<f64> {
    let noise = noise(logs);
    let mut levels: Vec<_> = bounds.windows(2).map(|at| level(&logs[at[0]..at[1]])).collect();
    loop {
        let strength = |number: usize| {
            let (from, to) = (levels[number - 1], levels[number]);
            let share = |number: usize| 1.0 / (bounds[number + 1] - bounds[number]) as f64;
            let error = noise * (share(number - 1) + share(number)).sqrt();
            let relative = (to - from).abs() / criteria.ratio.ln().max(SIGNIFICANCE * error);
            (relative.min((to.exp() - from.exp()).abs() / criteria.difference), number)
        };
        let weakest = (1..levels.len()).map(strength).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, number)) = weakest.filter(|&(strength, _)| strength < 1.0) else {
            return levels;
        };
        bounds.remove(number);
        levels.remove(number);
        levels[number - 1] = level(&logs[bounds[number - 1]..bounds[number]]);
    }
}

fn describe(values: &[f64], mut bounds: Vec<usize>, criteria: Criteria) -> Vec<Change> {
    for number in 1..bounds.len() - 1 {
        let (start, end) = (bounds[number - 1], bounds[number + 1]);
        bounds[number] =
            start + best_split(&values[start..end], bounds[number] - start, criteria.shortest);
    }
    let change = |bounds: &[usize]| {
        let (before, after) = (bounds[0]..bounds[1], bounds[1]..bounds[2]);
        let (old, new) = (&values[before.clone()], &values[after.clone()]);
        let (from, to) = (median_of(old), median_of(new));
        let large = from.max(to) >= criteria.ratio * from.min(to);
        large.then(|| Change { before, after, from, to, gradual: is_ramp(old, new, from, to) })
    };
    bounds.windows(3).filter_map(change).collect()
}

/// The line goes through each side's median, at that side's middle.
fn is_ramp(old: &[f64], new: &[f64], from: f64, to: f64) -> bool {
    let slope = (to - from) / ((old.len() + new.len()) as f64 / 2.0);
    let line = |at: usize| from + slope * (at as f64 - (old.len() / 2) as f64);
    let step = |at: usize| if at < old.len() { from } else { to };
    let gain = |(at, value): (usize, &f64)| (value - step(at)).abs() - (value - line(at)).abs();
    old.iter().chain(new).enumerate().map(gain).sum::<f64>() > 0.0
}

/// Where the values are closest to the median of their side. A spike counts no more than any
/// other value beyond a median.
fn best_split(values: &[f64], rough: usize, shortest: usize) -> usize {
    let (from, to) = (median_of(&values[..rough]), median_of(&values[rough..]));
    let (mut cost, mut best) = (0.0, (f64::INFINITY, rough));
    for (value, split) in values.iter().zip(1..values.len()) {
        cost += (value - from).abs() - (value - to).abs();
        if cost < best.0 && split.min(values.len() - split) >= shortest {
            best = (cost, split);
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRITERIA: Criteria = Criteria { shortest: 8, ratio: 1.4, difference: 1.0 };

    /// Log-normal noise, and one spike in fifty.
    fn series(seed: u64, length: usize, spread: f64, level: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let value = |at| {
            let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            level(at) * (spread * normal).exp() * if random.u8(..50) == 0 { 8.0 } else { 1.0 }
        };
        (0..length).map(value).collect()
    }

    #[test]
    fn steady_series_have_no_change() {
        for seed in 0..150 {
            let length = [30, 100, 500][seed as usize % 3];
            for spread in [0.0, 0.1, 0.3, 0.8] {
                let found = changes(&series(seed, length, spread, |_| 200.0), CRITERIA);
                assert!(found.is_empty(), "seed {seed}, spread {spread}: {found:?}");
            }
            let two_modes = |at| {
                if fastrand::Rng::with_seed(seed << 20 | at as u64).bool() { 5.0 } else { 20.0 }
            };
            assert!(changes(&series(seed, length, 0.1, two_modes), CRITERIA).is_empty(), "{seed}");
        }
    }

    #[test]
    fn a_doubling_is_found_and_placed() {
        for (seed, (length, at)) in (0..).zip([(60, 30), (400, 380), (50_000, 49_900)].repeat(4)) {
            let values = series(seed, length, 0.15, |n| if n < at { 200.0 } else { 400.0 });
            let found = changes(&values, CRITERIA);
            let [change] = found.as_slice() else { panic!("seed {seed}: {found:?}") };
            assert!(change.after.start.abs_diff(at) <= 2 && !change.gradual, "{change:?}");
            assert!((1.7..2.4).contains(&(change.to / change.from)), "{change:?}");
        }
    }

    #[test]
    fn an_episode_has_two_changes_a_rhythm_none_and_a_ramp_is_gradual() {
        let episode = series(1, 600, 0.1, |at| if (300..340).contains(&at) { 30.0 } else { 10.0 });
        let places: Vec<_> = changes(&episode, CRITERIA).iter().map(|c| c.after.start).collect();
        assert_eq!(places, [300, 340]);
        let rhythm = series(2, 900, 0.1, |at| if at % 40 < 12 { 30.0 } else { 10.0 });
        assert!(changes(&rhythm, CRITERIA).is_empty());
        let ramp = changes(&series(3, 900, 0.03, |at| 100.0 + at as f64), CRITERIA);
        assert!(!ramp.is_empty() && ramp.iter().all(|change| change.gradual), "{ramp:?}");
    }
}
