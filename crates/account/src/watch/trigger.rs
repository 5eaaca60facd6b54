//! Decides from the samples when the next dump is due.

use std::time::Duration;

use crate::Sample;

/// A share of a tiny heap is noise.
const MIN_GROWTH_BY_SHARE: u64 = 8 << 20;

/// Thirds add up to a little less than 1.
const ONE_COLLECTION: f64 = 0.99;

#[derive(Clone, Copy, Debug)]
pub enum Growth {
    Bytes(u64),
    Percent(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub growth: Growth,
    /// How long growth must last after a collection of the old generation, which may free it in steps.
    pub lasting: Duration,
    pub pause: Duration,
    /// The least time from a dump to the next.
    pub cooldown: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Growth { from: u64, to: u64 },
    Pause(Duration),
}

/// Made anew after each dump.
pub struct Trigger {
    thresholds: Thresholds,
    /// The least that collections have left since then.
    floor: Option<u64>,
    /// The collections of the old generation that the growth has lived through. One whole is 1.
    outlived: f64,
    above_since: Option<Duration>,
    longest_pause: Duration,
}

impl Trigger {
    pub fn new(thresholds: Thresholds) -> Trigger {
        Trigger {
            thresholds,
            floor: None,
            outlived: 0.0,
            above_since: None,
            longest_pause: Duration::ZERO,
        }
    }

    /// `elapsed` counts from the last dump.
    pub fn observe(&mut self, elapsed: Duration, sample: &Sample) -> Option<Reason> {
        self.longest_pause = self.longest_pause.max(sample.longest_pause);
        let growth = sample
            .survived
            .and_then(|survived| self.growth(elapsed, survived, sample.old_collections));
        let is_slow = self.longest_pause > self.thresholds.pause;
        let reason = growth.or(is_slow.then_some(Reason::Pause(self.longest_pause)));
        reason.filter(|_| elapsed >= self.thresholds.cooldown)
    }

    fn growth(&mut self, elapsed: Duration, survived: u64, old_collections: f64) -> Option<Reason> {
        let floor = *self.floor.insert(survived.min(self.floor.unwrap_or(u64::MAX)));
        let allowed = match self.thresholds.growth {
            Growth::Bytes(bytes) => bytes,
            Growth::Percent(share) => MIN_GROWTH_BY_SHARE.max((floor as f64 * share / 1e2) as u64),
        };
        // Until the old generation has been collected, all of the growth may be promoted garbage.
        self.outlived =
            if survived - floor > allowed { self.outlived + old_collections } else { 0.0 };
        self.above_since =
            (self.outlived > ONE_COLLECTION).then(|| self.above_since.unwrap_or(elapsed));
        let has_lasted = elapsed.saturating_sub(self.above_since?) >= self.thresholds.lasting;
        has_lasted.then_some(Reason::Growth { from: floor, to: survived })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second of the first alarm, given one sample a second: MiB survived, and a pause in ms.
    fn alarm(samples: &[(u64, u64)]) -> Option<(u64, Reason)> {
        let mut trigger = Trigger::new(Thresholds {
            growth: Growth::Percent(25.0),
            lasting: Duration::from_secs(2),
            pause: Duration::from_millis(500),
            cooldown: Duration::from_secs(2),
        });
        samples.iter().zip(0..).find_map(|(&(mib, pause), second)| {
            let (survived, longest_pause) = (Some(mib << 20), Duration::from_millis(pause));
            let sample =
                Sample { survived, longest_pause, old_collections: 1.0, ..Sample::default() };
            Some((second, trigger.observe(Duration::from_secs(second), &sample)?))
        })
    }

    #[test]
    fn growth_must_last_and_counts_from_the_lowest_point() {
        let steady = |sizes: &[u64]| alarm(&sizes.iter().map(|&it| (it, 0)).collect::<Vec<_>>());
        assert_eq!(steady(&[100, 150, 190, 101, 150, 190, 102, 125, 125, 125]), None);
        assert_eq!(steady(&[2, 9, 9, 9, 9]), None);
        let growth = Reason::Growth { from: 100 << 20, to: 128 << 20 };
        assert_eq!(steady(&[180, 100, 126, 127, 128, 129]), Some((4, growth)));
    }

    #[test]
    fn a_pause_in_the_cooldown_is_acted_on_after_it() {
        assert_eq!(alarm(&[(9, 0), (9, 500), (9, 0)]), None);
        let pause = Reason::Pause(Duration::from_millis(501));
        assert_eq!(alarm(&[(9, 501), (9, 0), (9, 0)]), Some((2, pause)));
    }
}
