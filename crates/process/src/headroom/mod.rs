//! How much more memory a process can take before the kernel steps in.

mod cgroup;
#[cfg(test)]
mod tests;

use std::fs;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

pub use self::cgroup::{CgroupPlace, Controller};
use crate::Pid;

/// The kernel gives it a fixed number.
const FIRST_NAMESPACE: &str = "cgroup:[4026531835]";

/// The limits that bind a process: the host's, and those of its memory cgroup and the ones above.
pub struct Headroom {
    meminfo: PathBuf,
    cgroup: Option<CgroupPlace>,
}

/// What is left under the tightest limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Room {
    pub bytes: u64,
    /// `the host` or `the JVM's cgroup`.
    pub within: &'static str,
}

impl Headroom {
    /// `None` if the process is in a cgroup whose files are out of our sight.
    pub fn of(pid: Pid) -> Option<Headroom> {
        let (cgroup, memberships) =
            (CgroupPlace::of(pid, Controller::Memory), read(&pid.entry("cgroup")));
        let is_known = cgroup.as_ref().map_or_else(
            || {
                cgroup::membership(&memberships, Controller::Memory)
                    .is_none_or(|(_, name)| name == "/" && sees_the_top())
            },
            |place| place.folder.is_dir(),
        );
        is_known.then(|| Headroom { meminfo: "/proc/meminfo".into(), cgroup })
    }

    /// Swap does not count: a JVM that is swapped out is harmed.
    pub fn now(&self) -> Room {
        let available = value(&read(&self.meminfo), "MemAvailable:").unwrap_or(0) << 10;
        let host = Room { bytes: available, within: "the host" };
        let rooms = self.cgroup.iter().flat_map(|place| {
            place.lineage().filter_map(|folder| room_in(folder, place.version == 1))
        });
        rooms.map(|bytes| Room { bytes, within: "the JVM's cgroup" }).fold(host, Room::min)
    }
}

/// Whether a file or folder is on tmpfs or ramfs, where all that is written takes memory.
pub fn is_in_memory(file: impl AsFd) -> bool {
    const RAMFS_MAGIC: i64 = 0x8584_58f6;
    rustix::fs::fstatfs(file).is_ok_and(|it| matches!(it.f_type, libc::TMPFS_MAGIC | RAMFS_MAGIC))
}

/// In a cgroup namespace, `/` is a container's group, which may have a limit.
fn sees_the_top() -> bool {
    fs::read_link("/proc/self/ns/cgroup").map_or(true, |it| it == Path::new(FIRST_NAMESPACE))
}

/// `None` where there is no limit.
fn room_in(folder: &Path, is_v1: bool) -> Option<u64> {
    let number = |file| read(&folder.join(file)).trim().parse::<u64>().ok();
    let stat = || read(&folder.join("memory.stat"));
    let (limit, stat, usage, prefix) = if is_v1 {
        let stat = stat();
        (value(&stat, "hierarchical_memory_limit")?, stat, "memory.usage_in_bytes", "total_")
    } else {
        // Above `memory.high` the kernel stalls whoever allocates.
        let limit = ["memory.max", "memory.high"].into_iter().filter_map(number).min()?;
        (limit, stat(), "memory.current", "")
    };
    let cache = |list| value(&stat, &format!("{prefix}{list}_file")).unwrap_or(0);
    // The service would miss some of the files that it keeps reading.
    let cached = cache("inactive") + cache("active") / 2;
    // Only version 2 has these keys. Version 1 lets a dump's own unwritten pages fill any limit.
    let unwritten = ["file_dirty", "file_writeback"].iter().filter_map(|key| value(&stat, key));
    let reclaimable = cached.saturating_sub(unwritten.sum());
    Some(limit.saturating_sub(number(usage).unwrap_or(limit).saturating_sub(reclaimable)))
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn value(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))?;
    rest.split_whitespace().next()?.parse().ok()
}
