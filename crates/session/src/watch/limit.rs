//! Follows the usage of a JVM's cgroup, and tells when its limit is near.

use std::collections::VecDeque;
use std::time::Duration;

use tenure_process::LimitUsage;

/// The rate that decides on an incident is taken over this time, and the rate that is shown over the longer one.
const SHORT_SPAN: Duration = Duration::from_secs(3);
const LONG_SPAN: Duration = Duration::from_secs(600);
/// Usage wavers by less than this.
const NOISE_BYTES: u64 = 256 << 10;

/// What taking the evidence needs.
#[derive(Clone, Copy)]
pub struct Lead {
    pub time: Duration,
    /// Of the JVM's own limit.
    pub bytes: u64,
}

pub struct LimitAlarm {
    share: f64,
    cooldown: Duration,
    /// The times and the usage, as far back as `LONG_SPAN`.
    history: VecDeque<(Duration, u64)>,
    last: Option<(Duration, LimitUsage)>,
}

impl LimitAlarm {
    pub fn new(share: f64, cooldown: Duration) -> LimitAlarm {
        LimitAlarm { share, cooldown, history: VecDeque::new(), last: None }
    }

    /// Whether evidence is due. `at` counts from the start of the watch.
    pub fn observe(&mut self, at: Duration, usage: LimitUsage, lead: Lead) -> bool {
        self.history.push_back((at, usage.used));
        self.history.drain(..self.history.partition_point(|&(then, _)| then + LONG_SPAN < at));
        let room = |usage: LimitUsage| usage.limit - usage.used;
        let is_over = |usage: LimitUsage| usage.used as f64 >= self.share * usage.limit as f64;
        // A JVM that starts takes memory fast, and then stops.
        let is_rushing = room(usage) < usage.used
            && self.time_left_over(SHORT_SPAN, usage).is_some_and(|left| left < lead.time);
        let is_near = is_over(usage) || is_rushing || room(usage) < lead.bytes.min(usage.used);
        let is_due = match self.last {
            None => is_near,
            Some((then, earlier)) => {
                let has_cooled = at - then >= self.cooldown;
                if has_cooled && !is_near {
                    self.last = None;
                }
                // A service may live just under its limit for weeks, so only coming nearer counts.
                is_near
                    && room(usage) + NOISE_BYTES <= room(earlier) / 2
                    && (has_cooled || (is_over(usage) && !is_over(earlier)))
            }
        };
        if is_due {
            self.last = Some((at, usage));
        }
        is_due
    }

    /// At the faster of the two rates.
    pub fn time_left(&self, usage: LimitUsage) -> Option<Duration> {
        [SHORT_SPAN, LONG_SPAN]
            .into_iter()
            .filter_map(|span| self.time_left_over(span, usage))
            .min()
    }

    /// Usage must have risen in both halves of the span, since one step is no rate.
    fn time_left_over(&self, span: Duration, usage: LimitUsage) -> Option<Duration> {
        let &(now, used) = self.history.back()?;
        // After a gap, such as a dump leaves, the span reaches back to before it.
        let before = |time: Duration| {
            self.history.partition_point(|&(then, _)| then <= time).saturating_sub(1)
        };
        let first = before(now.saturating_sub(span));
        let (start, used_at_start) = self.history[first];
        let middle = before(start + (now - start) / 2).max(first + 1);
        let &(_, used_in_middle) = self.history.get(middle)?;
        let rise = used.checked_sub(used_at_start)?;
        let least = NOISE_BYTES.max(rise / 10);
        (used_in_middle >= used_at_start + least && used >= used_in_middle + least).then_some(())?;
        Duration::try_from_secs_f64(
            (usage.limit - usage.used) as f64 / rise as f64 * (now - start).as_secs_f64(),
        )
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of the incidents, given the MiB of 1,000 that are used in each second.
    fn incidents(used: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut alarm = LimitAlarm::new(0.9, Duration::from_secs(300));
        let lead = Lead { time: Duration::from_secs(10), bytes: 0 };
        let usage = |used: u64| LimitUsage { used: used << 20, limit: 1000 << 20 };
        let due = (0..).zip(used).filter(|&(second, used)| {
            alarm.observe(Duration::from_secs(second), usage(used), lead)
        });
        due.map(|(second, _)| second).collect()
    }

    #[test]
    fn a_slow_rise_is_met_at_the_share_and_a_fast_one_in_time() {
        assert_eq!(incidents(800..960), [100]);
        assert_eq!(incidents((0..50).map(|second| second * 20)), [41, 46]);
    }

    #[test]
    fn one_step_is_no_rate_and_a_life_under_the_limit_is_one_incident() {
        assert_eq!(incidents([300, 300, 300, 300, 850, 850, 850, 850, 850]), [0u64; 0]);
        assert_eq!(incidents((0..2000).map(|second| 920 + second % 3)), [0]);
    }
}
