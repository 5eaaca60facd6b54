//! The memory cgroup of a process: what the out-of-memory killer goes by.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_process::{CgroupPlace as Place, Controller, Pid};

use crate::target::rss;

/// Version 1 writes the largest number of pages for "no limit".
const UNLIMITED: u64 = 1 << 62;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cgroup {
    pub version: u8,
    pub path: String,
    /// The lowest of its own and its ancestors'.
    pub limit: Option<u64>,
    pub usage: u64,
    pub peak: Option<u64>,
    /// Without tmpfs.
    pub page_cache: u64,
    /// Shared memory too, and so ZGC's heap.
    pub tmpfs: u64,
    pub kernel: Option<u64>,
    pub oom_kills: Option<u64>,
    pub other_process_count: u64,
    pub other_processes_rss: u64,
    /// The largest first.
    pub other_processes: Vec<Neighbour>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Neighbour {
    pub pid: u32,
    pub name: String,
    pub rss: u64,
}

impl Cgroup {
    /// `None` in the root of version 2, and where no memory controller is mounted.
    pub(crate) fn of(pid: Pid) -> Option<Cgroup> {
        Cgroup::read(&Place::of(pid, Controller::Memory)?, pid)
    }

    fn read(place: &Place, pid: Pid) -> Option<Cgroup> {
        let folder = &place.folder;
        let one = |file| number(folder, file);
        let stat = |key| keyed(folder, "memory.stat", key);
        let mut others: Vec<_> = members(folder).into_iter().filter(|&it| it != pid).collect();
        others.sort();
        others.dedup();
        let mut others: Vec<_> = others.into_iter().filter_map(Neighbour::of).collect();
        others.sort_by_key(|other| Reverse(other.rss));

        let is_v1 = place.version == 1;
        let by_version = |v1, v2| if is_v1 { v1 } else { v2 };
        let tmpfs = stat(by_version("total_shmem", "shmem")).unwrap_or(0);
        let limit = match is_v1 {
            true => stat("hierarchical_memory_limit"),
            false => place.lineage().filter_map(|folder| number(folder, "memory.max")).min(),
        };
        Some(Cgroup {
            version: place.version,
            path: place.name.clone(),
            limit: limit.filter(|&limit| limit < UNLIMITED),
            usage: one(by_version("memory.usage_in_bytes", "memory.current"))?,
            peak: one(by_version("memory.max_usage_in_bytes", "memory.peak")),
            page_cache: stat(by_version("total_cache", "file"))?.saturating_sub(tmpfs),
            tmpfs,
            kernel: if is_v1 { one("memory.kmem.usage_in_bytes") } else { stat("kernel") },
            oom_kills: keyed(folder, by_version("memory.oom_control", "memory.events"), "oom_kill"),
            other_process_count: others.len() as u64,
            other_processes_rss: others.iter().map(|other| other.rss).sum(),
            other_processes: others,
        })
    }
}

impl Neighbour {
    fn of(pid: Pid) -> Option<Neighbour> {
        let name = fs::read(format!("/proc/{pid}/comm")).ok()?;
        let name = String::from_utf8_lossy(name.trim_ascii_end()).into_owned();
        Some(Neighbour { pid: pid.0, name, rss: rss(pid).filter(|&rss| rss > 0)? })
    }
}

/// The processes of a cgroup and of those below it, whose memory it is charged for.
fn members(folder: &Path) -> Vec<Pid> {
    let own = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    let children = fs::read_dir(folder).into_iter().flatten().flatten();
    let children = children.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let below = children.flat_map(|child| members(&child.path()));
    own.lines().filter_map(|line| line.parse().ok()).chain(below).collect()
}

fn number(folder: &Path, file: &str) -> Option<u64> {
    fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok()
}

fn keyed(folder: &Path, file: &str, key: &str) -> Option<u64> {
    let text = fs::read_to_string(folder.join(file)).ok()?;
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}
