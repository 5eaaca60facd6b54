//! How much more memory a process can take before the kernel steps in.

mod cgroup;
mod cpu_quota;
mod own;
#[cfg(test)]
mod tests;

use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use self::cgroup::{CgroupPlace, Controller};
pub use self::cpu_quota::own_cpu_quota;
use crate::Pid;

/// The kernel gives it a fixed number.
const FIRST_NAMESPACE: &str = "cgroup:[4026531835]";

/// Version 1 shows a number above this for a group without a limit.
const NO_LIMIT: u64 = 1 << 62;

/// The limits that bind a process: the host's, and those of its memory cgroup and the ones above.
pub struct Headroom {
    meminfo: PathBuf,
    cgroup: Option<CgroupPlace>,
    /// The paths of `cgroup` may lead through this.
    _mount: Option<fs::File>,
}

/// What is left under one limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Room {
    /// What can be taken without slowing anything down.
    pub bytes: u64,
    pub scope: Scope,
    /// What can be taken at all, with every cached file dropped.
    before_kill: u64,
    /// What is in use, and is no cached file.
    occupied: u64,
}

/// What the out-of-memory killer goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitUsage {
    /// Without cached files, which the kernel drops before it kills.
    pub used: u64,
    pub limit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Host,
    Cgroup,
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
        is_known.then(|| Headroom { meminfo: "/proc/meminfo".into(), cgroup, _mount: None })
    }

    /// The way through a process's own mounts ends with it. An open folder can still be read then.
    pub fn outlasting_the_process(mut self) -> Headroom {
        self._mount = self.cgroup.as_mut().and_then(CgroupPlace::hold_open);
        self
    }

    /// The room under the tightest limit. Swap does not count: a JVM that is swapped out is harmed.
    pub fn now(&self) -> Room {
        self.cgroup_rooms().fold(self.host_room(), Room::min)
    }

    /// Under the cgroup limit that is nearest, if there is one and its group still exists.
    pub fn usage(&self) -> Option<LimitUsage> {
        let room = self.cgroup_rooms().min_by_key(|room| room.before_kill)?;
        // A group that was removed meanwhile would read as full.
        let exists = !read(&self.cgroup.as_ref()?.folder.join("memory.stat")).is_empty();
        exists.then(|| LimitUsage { used: room.occupied, limit: room.occupied + room.before_kill })
    }

    /// How many processes of the cgroup the kernel has killed for lack of memory.
    pub fn oom_kills(&self) -> Option<u64> {
        let place = self.cgroup.as_ref()?;
        let file = if place.version == 1 { "memory.oom_control" } else { "memory.events" };
        // Version 2 also counts them in the groups above, which outlast a container.
        let groups = place.lineage().take(if place.version == 1 { 1 } else { 2 });
        groups.filter_map(|folder| value(&read(&folder.join(file)), "oom_kill")).max()
    }

    /// Whether the kernel, or systemd after it, would end the whole group for one of its processes.
    pub fn kills_together(&self) -> bool {
        let is_one_unit = |folder: &Path| read(&folder.join("memory.oom.group")).trim() == "1";
        self.cgroup.as_ref().is_some_and(|place| {
            let is_service = place.version == 2 && place.name.ends_with(".service");
            is_service || place.lineage().any(is_one_unit)
        })
    }

    /// Whether the tightest limit may be on a group above those that we can see, as a pod's is.
    ///
    /// A pod's limit is at least the sum of its containers' own, so one of those settles it.
    pub fn may_have_unseen_limit(&self) -> bool {
        let Some(place) = &self.cgroup else { return false };
        let Some(top) = place.lineage().last() else { return false };
        if place.version == 2 {
            // Each group has this file, except the root of them all.
            return top.join("cgroup.events").exists() && self.cgroup_rooms().next().is_none();
        }
        // Version 1 tells the limit above, but not who else uses it.
        let inherited = value(&read(&top.join("memory.stat")), "hierarchical_memory_limit");
        let limits = place.lineage().filter_map(|it| number(&it.join("memory.limit_in_bytes")));
        let host_bytes = value(&read(&self.meminfo), "MemTotal:").map(|it| it << 10);
        inherited
            .is_some_and(|it| Some(it) < host_bytes && limits.min().is_some_and(|own| it < own))
    }

    /// Whether both processes count against one limit, other than the host's.
    pub fn shares_limit_with(&self, other: &Headroom) -> bool {
        let limited = |headroom: &Headroom| -> Vec<u64> {
            let Some(place) = &headroom.cgroup else { return Vec::new() };
            let folders = place.lineage().filter(|it| room_in(it, place.version == 1).is_some());
            // One group can have two paths, in two mount namespaces.
            folders.filter_map(|folder| Some(folder.metadata().ok()?.ino())).collect()
        };
        let own = limited(self);
        limited(other).iter().any(|group| own.contains(group))
    }

    fn rooms(&self) -> impl Iterator<Item = Room> {
        self.cgroup_rooms().chain([self.host_room()])
    }

    fn host_room(&self) -> Room {
        let bytes = value(&read(&self.meminfo), "MemAvailable:").unwrap_or(0) << 10;
        Room { bytes, scope: Scope::Host, before_kill: bytes, occupied: 0 }
    }

    fn cgroup_rooms(&self) -> impl Iterator<Item = Room> {
        self.cgroup.iter().flat_map(|place| {
            place.lineage().filter_map(|folder| room_in(folder, place.version == 1))
        })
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
fn room_in(folder: &Path, is_v1: bool) -> Option<Room> {
    let number = |file| number(&folder.join(file));
    let stat = || read(&folder.join("memory.stat"));
    let (limit, stat, usage, prefix) = if is_v1 {
        let stat = stat();
        let limit = value(&stat, "hierarchical_memory_limit").filter(|&it| it < NO_LIMIT)?;
        (limit, stat, "memory.usage_in_bytes", "total_")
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
    let usage = number(usage).unwrap_or(limit);
    let occupied = usage.saturating_sub(cache("inactive") + cache("active"));
    Some(Room {
        bytes: limit.saturating_sub(usage.saturating_sub(reclaimable)),
        scope: Scope::Cgroup,
        before_kill: limit.saturating_sub(occupied),
        occupied,
    })
}

fn number(file: &Path) -> Option<u64> {
    read(file).trim().parse().ok()
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn value(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))?;
    rest.split_whitespace().next()?.parse().ok()
}
