//! Whether a JVM can start more threads. HotSpot exits when it cannot start one of its own.

use std::fs;
use std::path::Path;
use std::sync::RwLock;

use rustix::process::{Resource, Rlimit, getrlimit, getuid, setrlimit};

use super::Jvm;
use crate::procfs::Status;
use crate::{CgroupPlace, Controller, Pid, Result, mappings};

/// The address space that glibc reserves while it makes a thread's malloc arena.
const ARENA_BYTES: u64 = 128 << 20;
/// A stack and its guard pages, and an arena's used and unused parts.
const MAPPINGS_PER_THREAD: u64 = 4;
/// For the sockets of the listener and the agent, and the files that they open.
const DESCRIPTORS: u64 = 8;
const STRICT_OVERCOMMIT: u64 = 2;

/// One limit, and what we would take of it.
struct Limit {
    name: &'static str,
    unit: &'static str,
    max: u64,
    used: u64,
    needed: u64,
}

impl Jvm {
    /// Names the limit that leaves no room for `count` more threads or processes, if there is one.
    pub fn obstacle_to_threads(&self, count: u64, stack_bytes: u64) -> Result<Option<String>> {
        let status = Status::of(self.pid)?;
        let rlimits = Rlimits(String::from_utf8_lossy(&self.pid.read("limits")?).into_owned());
        let user = status.numbers("Uid").next().unwrap_or_default();
        let user_limit = rlimits.soft("Max processes").filter(|_| !is_host_root(user));

        let mut limits = self.thread_limits(count, user, user_limit);
        limits.extend(self.memory_limits(count, stack_bytes, &status, &rlimits)?);
        limits.extend(rlimits.soft("Max open files").map(|max| Limit {
            name: "RLIMIT_NOFILE (ulimit -n)",
            unit: "files",
            max,
            used: fs::read_dir(self.pid.entry("fd")).map_or(0, |all| all.count() as u64),
            needed: DESCRIPTORS,
        }));
        let tightest = limits.into_iter().find(|it| it.used.saturating_add(it.needed) > it.max);
        if let Some(Limit { name, unit, max, used, needed }) = tightest {
            return Ok(Some(format!(
                "{name} allows {max} {unit}, {used} are in use, and {needed} more must fit"
            )));
        }
        let shared_limit = user_limit.filter(|_| user == getuid().as_raw());
        let hidden = "a limit on threads that it may share with tenure is nearly reached";
        Ok((!can_start_threads(count, shared_limit)).then(|| hidden.to_owned()))
    }

    fn thread_limits(&self, needed: u64, user: u32, user_limit: Option<u64>) -> Vec<Limit> {
        let limit = |name, max: Option<u64>, used: Option<u64>| {
            Some(Limit { name, unit: "threads", max: max?, used: used?, needed })
        };
        let on_host = threads_on_host();
        let kernel = |name| number_in(&Path::new("/proc/sys/kernel").join(name));
        // Counting a user's threads reads every process, so a limit that is far away is left out.
        let near_limit = user_limit.filter(|&max| on_host.is_none_or(|all| all + needed > max));
        let of_user = near_limit.map(|_| threads_of_user(user));
        let mut limits = vec![
            limit("its user's RLIMIT_NPROC (ulimit -u)", near_limit, of_user),
            limit("kernel.threads-max", kernel("threads-max"), on_host),
            limit("kernel.pid_max", kernel("pid_max"), on_host),
        ];
        let cgroup = CgroupPlace::of(self.pid, Controller::Pids);
        limits.extend(cgroup.iter().flat_map(CgroupPlace::lineage).map(|folder| {
            let number = |file| number_in(&folder.join(file));
            limit("its cgroup's pids.max", number("pids.max"), number("pids.current"))
        }));
        limits.into_iter().flatten().collect()
    }

    fn memory_limits(
        &self,
        threads: u64,
        stack_bytes: u64,
        status: &Status,
        rlimits: &Rlimits,
    ) -> Result<Vec<Limit>> {
        let limit = |name, max: Option<u64>, used: Option<u64>, needed: u64| {
            Some(Limit {
                name,
                unit: "MiB",
                max: max? >> 20,
                used: used? >> 20,
                needed: needed >> 20,
            })
        };
        let stacks = threads.saturating_mul(stack_bytes);
        let is_strict =
            number_in(Path::new("/proc/sys/vm/overcommit_memory")) == Some(STRICT_OVERCOMMIT);
        let host = Status::of_host_memory();
        let mapping_count = mappings(self.pid)?.len() as u64;
        let limits = [
            limit(
                "RLIMIT_AS (ulimit -v)",
                rlimits.soft("Max address space"),
                status.bytes("VmSize"),
                stacks.saturating_add(ARENA_BYTES),
            ),
            limit(
                "RLIMIT_DATA (ulimit -d)",
                rlimits.soft("Max data size"),
                status.bytes("VmData"),
                stacks,
            ),
            limit(
                "vm.overcommit_memory=2",
                host.bytes("CommitLimit").filter(|_| is_strict),
                host.bytes("Committed_AS"),
                stacks,
            ),
            number_in(Path::new("/proc/sys/vm/max_map_count")).map(|max| Limit {
                name: "vm.max_map_count",
                unit: "mappings",
                max,
                used: mapping_count,
                needed: threads * MAPPINGS_PER_THREAD,
            }),
        ];
        Ok(limits.into_iter().flatten().collect())
    }
}

/// The text of `/proc/PID/limits`.
struct Rlimits(String);

impl Rlimits {
    /// `None` if it is unlimited.
    fn soft(&self, name: &str) -> Option<u64> {
        let columns = self.0.lines().find_map(|line| line.strip_prefix(name))?;
        columns.split_whitespace().next()?.parse().ok()
    }
}

/// RLIMIT_NPROC binds the root of a user namespace, but not the host's.
fn is_host_root(user: u32) -> bool {
    let maps_root_to_root = |map: String| map.split_whitespace().take(2).eq(["0", "0"]);
    user == 0 && fs::read_to_string("/proc/self/uid_map").map_or(true, maps_root_to_root)
}

/// The kernel counts threads by their real user.
fn threads_of_user(user: u32) -> u64 {
    let processes = Pid::all().into_iter().filter_map(|pid| Status::of(pid).ok());
    let of_user = processes.filter(|status| status.numbers("Uid").next() == Some(user));
    of_user.filter_map(|status| status.numbers("Threads").next()).map(u64::from).sum()
}

/// This figure takes in all pid namespaces.
fn threads_on_host() -> Option<u64> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

/// A container sees neither its pod's `pids.max` nor its user's threads in other containers. Those
/// limits bind us as well, so we try them with threads of our own, under the JVM's RLIMIT_NPROC.
fn can_start_threads(count: u64, user_limit: Option<u64>) -> bool {
    let own = getrlimit(Resource::Nproc);
    let current = own.current.into_iter().chain(user_limit).min();
    let _ = setrlimit(Resource::Nproc, Rlimit { current, ..own });
    let gate = RwLock::new(());
    let all_started = std::thread::scope(|scope| {
        let _closed = gate.write();
        let wait_at_gate = || drop(gate.read());
        (0..count).all(|_| std::thread::Builder::new().spawn_scoped(scope, wait_at_gate).is_ok())
    });
    let _ = setrlimit(Resource::Nproc, own);
    all_started
}

fn number_in(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}
