//! How a watched JVM ended.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_words::bytes;

use crate::journal::{CgroupFigures, End, Entry, Journal, timestamp};

/// A JVM that was last seen with this share of its limit, or with this little time left, was about to be killed.
const DOOMED: (f64, f64) = (0.95, 10.0);

#[derive(Serialize, JsonSchema)]
pub struct Ended {
    pub reason: EndReason,
    /// When the end was noticed, or else the time of the last entry.
    pub time: String,
    /// All of this in a sentence.
    pub text: String,
    /// As it was last seen.
    pub cgroup: Option<CgroupFigures>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    /// The kernel counted a kill in the JVM's cgroup as it ended.
    OomKill,
    /// It was at its limit when the watch or the cgroup went with it, so the kill was not seen.
    ProbableOomKill,
    /// It ended, and not by a kill for lack of memory in its cgroup.
    Exit,
    /// The series stops, or the JVM went with its cgroup, and it was not near a limit.
    Unknown,
    /// The watch ended, and the JVM ran on.
    WatchEnded,
    /// It is still being watched.
    Running,
}

impl Ended {
    pub(super) fn of(journal: &Journal, is_watched: bool) -> Ended {
        let mut lines = journal.lines.iter().rev();
        let end = lines.clone().find_map(|line| {
            if let Entry::End(end) = line.entry { Some((end, line.unix_ms)) } else { None }
        });
        let last_time =
            journal.lines.last().map_or(journal.header.started_unix_ms, |line| line.unix_ms);
        let time = timestamp(end.map_or(last_time, |(_, time)| time));
        let cgroup = lines.find_map(|line| {
            if let Entry::Sample(figures) = &line.entry { figures.cgroup } else { None }
        });
        let is_doomed = cgroup.is_some_and(|it| {
            it.usage as f64 >= DOOMED.0 * it.limit as f64
                || it.time_left_s.is_some_and(|left| left <= DOOMED.1)
        });
        let (reason, what) = match end.map(|(end, _)| end) {
            Some(End::OomKill) => {
                (EndReason::OomKill, "The kernel killed the JVM for lack of memory")
            }
            Some(End::Exit) if cgroup.is_some() => (
                EndReason::Exit,
                "The JVM exited or was stopped, and not killed for its memory limit",
            ),
            Some(End::Exit) => (EndReason::Exit, "The JVM ended"),
            Some(End::WatchEnded) => (EndReason::WatchEnded, "The watch ended while the JVM ran"),
            None if is_watched => {
                (EndReason::Running, "The JVM is still being watched, and was last seen running")
            }
            Some(End::Vanished) if is_doomed => (
                EndReason::ProbableOomKill,
                "The JVM was probably killed for lack of memory: it went with its cgroup",
            ),
            None if is_doomed => (
                EndReason::ProbableOomKill,
                "The JVM was probably killed for lack of memory, and the watch with it: the series stops",
            ),
            Some(End::Vanished) => (EndReason::Unknown, "The JVM went with its cgroup"),
            None => {
                (EndReason::Unknown, "The series stops while the JVM ran, as when a pod is deleted")
            }
        };
        let usage = cgroup.map(|it| {
            format!(
                " It was last seen with {} of its limit of {}.",
                bytes(it.usage),
                bytes(it.limit)
            )
        });
        let text =
            format!("{what}, at {}.{}", super::words::moment(&time), usage.unwrap_or_default());
        Ended { reason, time, text, cgroup }
    }
}
