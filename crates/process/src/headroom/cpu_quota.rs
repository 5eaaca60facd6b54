//! How much processor time the cgroups of this process allow it.

use std::path::Path;

use super::{CgroupPlace, Controller, read};
use crate::Pid;

/// In processors, such as 0.1 for a container with a limit of `100m`. `None` if there is no quota.
///
/// The standard library rounds this up to one processor, which hides how slowly a small sidecar works.
pub fn own_cpu_quota() -> Option<f64> {
    smallest_quota(&CgroupPlace::of(Pid::own(), Controller::Cpu)?)
}

pub(super) fn smallest_quota(cgroup: &CgroupPlace) -> Option<f64> {
    let quota = |folder: &Path| {
        let text = match cgroup.version {
            1 => {
                ["cpu.cfs_quota_us", "cpu.cfs_period_us"].map(|it| read(&folder.join(it))).join(" ")
            }
            _ => read(&folder.join("cpu.max")),
        };
        // Without a quota, version 1 has -1 and version 2 has "max".
        let mut micros =
            text.split_whitespace().map(|word| word.parse::<std::num::NonZeroU64>().ok());
        Some(micros.next()??.get() as f64 / micros.next()??.get() as f64)
    };
    cgroup.lineage().filter_map(quota).reduce(f64::min)
}
