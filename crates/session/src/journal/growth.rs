//! Which parts of a JVM's memory grew, and from when.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Part, Parts, timestamp};

const MIN_BYTES: u64 = 4 << 20;
/// A part is listed if it has this fraction of all growth.
const MIN_FRACTION: u64 = 20;
/// A part still grows if it has this fraction of the last third of all growth.
const MIN_RECENT_FRACTION: u64 = 5;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GrownPart {
    pub part: Part,
    /// From its lowest point to the last account.
    pub bytes: u64,
    /// In the last account.
    pub resident: u64,
    /// When it was last near its lowest point.
    pub since: String,
    /// It did not only warm up, as a heap does while the JVM first touches its pages.
    pub still_growing: bool,
    #[serde(skip)]
    pub(crate) since_unix_ms: u64,
    #[serde(skip)]
    recent: u64,
}

/// `accounts` have their times, and are in order. The parts that grew most of late come first.
pub fn grown_parts(accounts: &[(u64, &Parts)]) -> Vec<GrownPart> {
    let Some(&(_, last)) = accounts.last() else { return Vec::new() };
    let total =
        |parts: &Parts| parts.bytes.values().fold(0, |sum: u64, &it| sum.saturating_add(it));
    let of = |parts: &Parts, part| parts.bytes.get(&part).copied().unwrap_or(0);
    let lowest = accounts.iter().map(|(_, parts)| total(parts)).min().unwrap_or(0);
    let rise = total(last) - lowest;
    // The latest account that leaves a fair part of the rise after it.
    let earlier = accounts
        .iter()
        .rfind(|(_, parts)| total(parts) <= total(last) - rise / 3)
        .map_or(last, |it| it.1);
    let recent = |part| of(last, part).saturating_sub(of(earlier, part));
    let all_recent = last.bytes.keys().fold(0, |sum: u64, &part| sum.saturating_add(recent(part)));
    let grown = last.bytes.iter().filter_map(|(&part, &resident)| {
        let least = accounts.iter().map(|(_, parts)| of(parts, part)).min()?;
        let bytes =
            Some(resident - least).filter(|&bytes| bytes >= MIN_BYTES.max(rise / MIN_FRACTION))?;
        let (since, _) =
            accounts.iter().rfind(|(_, parts)| of(parts, part) <= least + bytes / MIN_FRACTION)?;
        let still_growing = recent(part) > all_recent / MIN_RECENT_FRACTION;
        Some(GrownPart {
            part,
            bytes,
            resident,
            since: timestamp(*since),
            since_unix_ms: *since,
            still_growing,
            recent: recent(part),
        })
    });
    let mut grown: Vec<_> = grown.collect();
    grown.sort_by_key(|it| Reverse((it.still_growing.then_some(it.recent), it.bytes)));
    grown
}

#[test]
fn a_heap_that_warmed_up_comes_after_what_still_grows() {
    let accounts = [(20, 10), (300, 10), (300, 11), (301, 150), (301, 280)].map(
        |(heap, malloc): (u64, u64)| Parts {
            bytes: [(Part::JavaHeap, heap << 20), (Part::MallocInUse, malloc << 20)].into(),
            ..Parts::default()
        },
    );
    let grown = grown_parts(&(0..).step_by(1000).zip(&accounts).collect::<Vec<_>>());
    let rows: Vec<_> = grown
        .iter()
        .map(|it| (it.part, it.bytes >> 20, it.still_growing, &it.since[17..19]))
        .collect();
    assert_eq!(rows, [(Part::MallocInUse, 270, true, "02"), (Part::JavaHeap, 281, false, "00")]);
}
