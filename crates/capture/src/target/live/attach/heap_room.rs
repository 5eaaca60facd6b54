//! Whether the heap has room for the few objects of a new thread.

use std::time::{Duration, Instant};

use super::view::View;
use crate::target::live::counters::Counters;

/// A thread needs about a kilobyte. The rest is for what the application allocates meanwhile.
const MIN_FREE_BYTES: u64 = 256 << 10;
/// The counters lag, and count the unusable ends of regions as free. So they must show this share
/// of the space to be free.
const COUNTED_MARGIN_DIVISOR: u64 = 32;
/// A heap that is only full of garbage has room again after its next collection.
const WATCH_TIME: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapRoom {
    Enough,
    Unknown,
    Full,
}

/// Returns as soon as room is seen.
pub fn watch(view: &View) -> HeapRoom {
    let deadline = Instant::now() + WATCH_TIME;
    loop {
        match now(view) {
            room if room == HeapRoom::Enough || Instant::now() > deadline => return room,
            _ => std::thread::sleep(POLL),
        }
    }
}

fn now(view: &View) -> HeapRoom {
    let counters = view.counters();
    let counted = by_counters(&counters);
    match view.vm.and_then(|vm| vm.free_bytes().ok()) {
        Some(free) if free >= MIN_FREE_BYTES => HeapRoom::Enough,
        // Eden is full, and a collection makes room there if the old generation has some.
        Some(_) if has_fixed_eden(&counters) && counted == Some(HeapRoom::Enough) => {
            HeapRoom::Enough
        }
        Some(_) if view.vm.is_some_and(|vm| is_half_empty(vm)) => HeapRoom::Enough,
        Some(_) => HeapRoom::Full,
        None => counted.unwrap_or(HeapRoom::Unknown),
    }
}

/// No collector wastes as much as half of a heap.
fn is_half_empty(vm: &tenure_hotspot::Vm) -> bool {
    vm.number_flag("MaxHeapSize").is_some_and(|max| (1..max / 2).contains(&vm.used_bytes()))
}

fn has_fixed_eden(counters: &Counters) -> bool {
    matches!(counters.collector(), Some("Serial" | "Parallel" | "CMS"))
}

fn by_counters(counters: &Counters) -> Option<HeapRoom> {
    let amount = |name: &str| u64::try_from(counters.number(&format!("sun.gc.{name}"))?).ok();
    // Where generations share regions, the old one may grow to the whole heap.
    let max = amount("generation.1.maxCapacity")?;
    let old_free = max.saturating_sub(amount("generation.1.space.0.used")?);
    let young_used = |space: u32| amount(&format!("generation.0.space.{space}.used")).unwrap_or(0);
    let margin = (max / COUNTED_MARGIN_DIVISOR).max(MIN_FREE_BYTES);
    if has_fixed_eden(counters) {
        let eden_free = amount("generation.0.space.0.capacity")?.saturating_sub(young_used(0));
        return Some(match (old_free >= margin, eden_free >= MIN_FREE_BYTES) {
            (true, _) => HeapRoom::Enough,
            // Eden's counter can be as old as the last collection.
            (false, true) => HeapRoom::Unknown,
            (false, false) => HeapRoom::Full,
        });
    }
    let free = (0..3).map(young_used).fold(old_free, u64::saturating_sub);
    // G1 collects fully only when it has run out of regions, which can be half empty.
    let last_end = |kind: u32| amount(&format!("collector.{kind}.lastExitTime"));
    let has_run_out = counters.collector() == Some("G1") && last_end(1) > last_end(0);
    Some(if old_free < margin {
        HeapRoom::Full
    } else if free < margin || has_run_out && free < max / 2 {
        HeapRoom::Unknown
    } else {
        HeapRoom::Enough
    })
}
