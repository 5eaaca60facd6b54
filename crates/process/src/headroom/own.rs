//! Keeps tenure's own work from taking memory that a service beside it needs.

use std::time::Duration;

use super::{Headroom, Room, Scope};
use crate::Pid;
use crate::procfs::Status;

/// The share of the room that the work may take where nothing else needs it, in percent.
const SHARE_PERCENT: u64 = 60;
/// The process may pass its budget by this much.
const OVERSHOOT_BYTES: u64 = 64 << 20;
const MIN_BUDGET_BYTES: u64 = 16 << 20;
/// With less room than this, the kernel is about to kill.
const LAST_BYTES: u64 = 24 << 20;
/// Ending a process that holds less than this would help nobody.
const MIN_HELD_BYTES: u64 = 16 << 20;
const MAX_GROWTH_BYTES_PER_SECOND: f64 = 8e9;
const MIN_INTERVAL: Duration = Duration::from_millis(2);
const MAX_INTERVAL: Duration = Duration::from_millis(200);

impl Headroom {
    /// The memory that this process may take by default. Whatever else lives under a cgroup's limit
    /// is left room to double, or else two thirds of the room.
    pub fn budget(&self) -> u64 {
        let budget = |room: Room| {
            let share = room.bytes / 100 * SHARE_PERCENT;
            let for_others = room.occupied.min(room.bytes / 3 * 2);
            match room.scope {
                Scope::Host => share,
                Scope::Cgroup => {
                    share.min((room.bytes - for_others).saturating_sub(OVERSHOOT_BYTES))
                }
            }
        };
        self.rooms().map(budget).min().unwrap_or(0).max(MIN_BUDGET_BYTES)
    }

    /// Makes this process the first to go when memory runs out: by `give_up` shortly before that,
    /// or else by the kernel's choice.
    pub fn yield_memory_first(self, give_up: fn() -> !) {
        // Where the kernel kills a group whole, drawing its choice to us would kill the service.
        if !self.kills_together() {
            let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
        }
        let held = || Status::of(Pid::own()).ok()?.bytes("RssAnon");
        let watch = move || {
            loop {
                let room = self.rooms().map(|room| room.before_kill).min().unwrap_or(u64::MAX);
                if room < LAST_BYTES && held() > Some(MIN_HELD_BYTES) {
                    give_up();
                }
                let seconds = room.saturating_sub(LAST_BYTES) as f64 / MAX_GROWTH_BYTES_PER_SECOND;
                std::thread::sleep(
                    Duration::from_secs_f64(seconds).clamp(MIN_INTERVAL, MAX_INTERVAL),
                );
            }
        };
        let _ = std::thread::Builder::new().name("memory room".to_owned()).spawn(watch);
    }
}
