//! A dump that was taken: by which method, and at what cost to the JVM.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_capture::{Outcome, SnapshotCost};
use tenure_hprof::facts::Facts;
use tenure_words::{bytes, count};

use crate::Caveats;

const MIN_NOTABLE_STALL_MS: u64 = 100;

/// The caveats of something just read from a JVM.
pub fn caveats_of(facts: &Facts, warnings: &[String]) -> Caveats {
    let mut all = facts.partial.clone();
    all.extend(warnings.iter().filter(|warning| !facts.partial.contains(warning)).cloned());
    Caveats { partial: !facts.partial.is_empty(), warnings: all }
}

/// A dump that was written, and by which method.
pub struct Taken {
    pub method: &'static str,
    pub outcome: Outcome,
    /// Why that method, for a pid.
    pub reason: Option<String>,
    /// This command put the agent into the JVM.
    pub agent_loaded: bool,
    /// The pause that was expected, for a pid.
    pub estimate: Option<Duration>,
}

impl Taken {
    pub fn from_file(method: &'static str, outcome: Outcome) -> Taken {
        Taken { method, outcome, reason: None, agent_loaded: false, estimate: None }
    }
}

/// Goes on from "the JVM".
pub fn pause_text(pause: Duration, method: &str, reason: &str) -> String {
    let millis = count(pause.as_micros().div_ceil(1000) as u64);
    format!("stood still for {millis} ms (method {method}: {reason}).")
}

/// What a snapshot cost the service after the fork.
#[derive(Serialize, JsonSchema)]
pub struct Cost {
    reading_ms: u64,
    processor_wait_ms: u64,
    /// The sum of the JVM's own pauses meanwhile, which copy-on-write faults lengthen.
    later_pauses_ms: Option<u64>,
    /// The longest of those pauses.
    longest_stall_ms: Option<u64>,
    huge_page_bytes_lost: u64,
}

impl From<SnapshotCost> for Cost {
    fn from(cost: SnapshotCost) -> Cost {
        let millis = |time: Duration| time.as_millis() as u64;
        Cost {
            reading_ms: millis(cost.reading),
            processor_wait_ms: millis(cost.processor_wait),
            later_pauses_ms: cost.later_pauses.map(millis),
            longest_stall_ms: cost.longest_later_pause.map(millis),
            huge_page_bytes_lost: cost.huge_page_bytes_lost,
        }
    }
}

impl Cost {
    pub fn sentences(&self) -> Vec<String> {
        let pauses = self.later_pauses_ms.map(|ms| format!("it paused for {} ms, and ", count(ms)));
        let reading = format!(
            "In the {} ms of reading its copy, {}its threads waited {} ms for a processor.",
            count(self.reading_ms),
            pauses.unwrap_or_default(),
            count(self.processor_wait_ms)
        );
        let huge_pages = (self.huge_page_bytes_lost > 0).then(|| {
            let lost = bytes(self.huge_page_bytes_lost);
            format!("{lost} of its huge pages stay split until the kernel joins them again.")
        });
        let stall = self.longest_stall_ms.filter(|&ms| ms >= MIN_NOTABLE_STALL_MS).map(|ms| {
            format!("Its longest stall was {} ms. A service that writes all over its heap may stall less with --method copy.", count(ms))
        });
        [reading].into_iter().chain(stall).chain(huge_pages).collect()
    }
}
