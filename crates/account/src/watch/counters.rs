//! What the performance counters say of the heap and its collections.

use std::ops::Range;
use std::time::Duration;

use tenure_capture::Counters;

/// No collector has more generations, spaces in one, or kinds of collection.
const MOST: usize = 3;

fn amount(counters: &Counters, name: &str) -> Option<u64> {
    counters.number(name)?.try_into().ok()
}

#[derive(Clone, Copy, Default)]
pub struct Occupancy {
    pub used: u64,
    /// The part of `used` that no collection has looked at yet.
    pub eden: u64,
    pub committed: u64,
}

impl Occupancy {
    pub fn of(counters: &Counters) -> Option<Occupancy> {
        let mut heap = None::<Occupancy>;
        for generation in (0..MOST).map(|index| format!("sun.gc.generation.{index}")) {
            for space in (0..MOST).map(|index| format!("{generation}.space.{index}")) {
                let Some(used) = amount(counters, &format!("{space}.used")) else { continue };
                let heap = heap.get_or_insert_default();
                heap.used = heap.used.saturating_add(used);
                let capacity = amount(counters, &format!("{space}.capacity")).unwrap_or(0);
                heap.committed = heap.committed.saturating_add(capacity);
                if counters.text(&format!("{space}.name")).is_some_and(|name| name == "eden") {
                    heap.eden = used;
                }
            }
        }
        heap
    }
}

/// What there is beside objects.
pub struct Population {
    pub threads: Option<u64>,
    pub classes: Option<u64>,
    pub metaspace: Option<u64>,
}

impl Population {
    pub fn of(counters: &Counters) -> Population {
        let classes = |own: &str, shared: &str| {
            let count = |name| amount(counters, &format!("java.cls.{name}Classes"));
            Some(count(own)?.saturating_add(count(shared).unwrap_or(0)))
        };
        let loaded = classes("loaded", "sharedLoaded").zip(classes("unloaded", "sharedUnloaded"));
        Population {
            threads: amount(counters, "java.threads.live"),
            classes: loaded.map(|(loaded, unloaded)| loaded.saturating_sub(unloaded)),
            metaspace: amount(counters, "sun.gc.metaspace.used"),
        }
    }
}

/// For each kind of collection, how many of its counts prove that the old generation's garbage is gone.
/// A concurrent cycle is counted by its pauses, and G1 frees most garbage only after the last of them.
fn counts_per_old_collection(collector: Option<&str>) -> [Option<u32>; MOST] {
    match collector {
        Some("G1" | "ZGC") => [None, Some(1), Some(3)],
        Some("Shenandoah") => [Some(1), Some(1), None],
        Some("CMS") => [None, Some(1), Some(2)],
        _ => [None, Some(1), None],
    }
}

/// One kind of collection, since the JVM started.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    time: Duration,
    /// Zero while one is under way.
    latest: Duration,
}

impl Tally {
    /// The JVM counts a collection when it begins, and its time when it ends.
    fn new(begun: u64, time: Duration, last: Range<Duration>) -> Tally {
        let count = begun.saturating_sub((last.start > last.end).into());
        Tally { count, time, latest: last.end.saturating_sub(last.start) }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Collections {
    kinds: [Option<Tally>; MOST],
    /// Shenandoah's tallies include its concurrent work, so the time at safepoints bounds them.
    at_safepoints: Option<Duration>,
    per_old_collection: [Option<u32>; MOST],
    /// Only where no counter tells of concurrent cycles, as under JDK 8's G1.
    old_used: Option<u64>,
}

impl Collections {
    pub fn of(counters: &Counters) -> Collections {
        let frequency = amount(counters, "sun.os.hrt.frequency").unwrap_or(0) as f64;
        let time = |name: &str| {
            Duration::try_from_secs_f64(amount(counters, name)? as f64 / frequency).ok()
        };
        let tally = |index| {
            let time = |name| time(&format!("sun.gc.collector.{index}.{name}"));
            let begun = amount(counters, &format!("sun.gc.collector.{index}.invocations"))?;
            Some(Tally::new(begun, time("time")?, time("lastEntryTime")?..time("lastExitTime")?))
        };
        let name = counters.text("sun.gc.collector.0.name").unwrap_or_default();
        let per_old_collection = counts_per_old_collection(counters.collector());
        let lacks_cycles = per_old_collection[2].is_some() && tally(2).is_none();
        Collections {
            per_old_collection,
            old_used: amount(counters, "sun.gc.generation.1.space.0.used").filter(|_| lacks_cycles),
            kinds: std::array::from_fn(tally),
            at_safepoints: time("sun.rt.safepointTime").filter(|_| name.starts_with("Shenandoah")),
        }
    }

    /// Whether what is in the heap has been through a collection, or never will.
    pub fn have_sifted(&self) -> bool {
        let mut kinds = self.kinds.iter().flatten().peekable();
        kinds.peek().is_none() || kinds.any(|kind| !kind.time.is_zero())
    }

    /// How far collections of the old generation came since `earlier`. One whole is 1.
    pub fn old_since(&self, earlier: &Collections) -> f64 {
        /// G1 gives back the old generation's garbage in up to eight steps.
        const PART_OF_ONE_FALL: f64 = 1.0 / 8.0;
        if self.kinds.iter().all(Option::is_none) {
            return 1.0;
        }
        let counted =
            self.kinds.iter().zip(&earlier.kinds).zip(self.per_old_collection).filter_map(
                |((now, then), whole)| {
                    Some(
                        now.as_ref()?.count.saturating_sub(then.as_ref()?.count) as f64
                            / f64::from(whole?),
                    )
                },
            );
        counted.sum::<f64>() + if self.old_used < earlier.old_used { PART_OF_ONE_FALL } else { 0.0 }
    }

    /// The collections since `earlier`, their time, and the longest pause that they prove.
    pub fn since(&self, earlier: &Collections) -> (u64, Duration, Duration) {
        let (mut count, mut time, mut longest) = (0u64, Duration::ZERO, Duration::ZERO);
        for (now, then) in self.kinds.iter().zip(&earlier.kinds) {
            let (now, then) = (now.unwrap_or_default(), then.unwrap_or_default());
            let (more, spent) =
                (now.count.saturating_sub(then.count), now.time.saturating_sub(then.time));
            let mean = spent.div_f64(more.max(1) as f64);
            longest = longest.max(mean).max(now.latest.min(spent));
            (count, time) = (count.saturating_add(more), time.saturating_add(spent));
        }
        match self.at_safepoints.zip(earlier.at_safepoints) {
            Some((now, then)) => {
                let stopped = now.saturating_sub(then).min(time);
                (count, stopped, stopped.div_f64(count.max(1) as f64))
            }
            None => (count, time, longest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collection_under_way_at_one_look_is_not_added_to_the_next_one() {
        let ms = Duration::from_millis;
        let look = |begun, time, entry, exit| Collections {
            kinds: [Some(Tally::new(begun, ms(time), ms(entry)..ms(exit))), None, None],
            ..Collections::default()
        };
        let (during, after) = (look(1, 0, 1000, 0), look(2, 1200, 3000, 3600));
        assert_eq!(after.since(&during), (2, ms(1200), ms(600)));
    }
}
