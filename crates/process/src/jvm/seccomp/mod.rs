//! What a JVM's seccomp filters would do to a fork. A filter can kill for it, rather than refuse it.

mod bpf;
mod trial;

use std::fs;

use super::{Jvm, KnownThread};
use crate::procfs::Status;

use crate::{Pid, Result, frozen, processor};

/// The calls that the agent makes in the JVM to create and to end the copy, with their arguments.
const CALLS: [(libc::c_long, [u64; 6]); 3] = [
    (libc::SYS_clone, [0; 6]),
    (libc::SYS_kill, [2, libc::SIGKILL as u64, 0, 0, 0, 0]),
    (libc::SYS_wait4, [2, 0, libc::__WALL as u64, 0, 0, 0]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForkPolicy {
    Allowed,
    Forbidden,
    /// There is a filter that we can neither read nor account for.
    Unknown,
}

impl Jvm {
    /// Where the filters can be read, this stops one thread of the JVM for microseconds.
    pub fn fork_policy(&self) -> Result<ForkPolicy> {
        // Filters belong to threads, and this is the one that forks.
        let thread = self.thread_id(KnownThread::Vm).unwrap_or(self.pid);
        let confinement = Confinement::of(thread)?;
        if confinement.filters == 0 {
            return Ok(ForkPolicy::Allowed);
        }
        let own = Confinement::of(Pid(std::process::id()))?;
        // The kernel shows filters only to a tracer that has CAP_SYS_ADMIN and no filter itself.
        let may_read = own.filters == 0 && rustix::process::geteuid().is_root();
        if let Some(filters) = may_read.then(|| frozen::seccomp_filters(thread).ok()).flatten() {
            return Ok(policy_of(&filters));
        }
        let is_container_profile = if self.shares_our_container() {
            confinement == own
        } else {
            confinement.filters == 1
                && self.container_init().is_some_and(|init| {
                    Confinement::of(init).is_ok_and(|of_init| of_init == confinement)
                })
        };
        Ok(match is_container_profile {
            // If the filter that we share kills for a fork, it kills us here and not the JVM later.
            true if self.shares_our_container() && !trial::can_fork() => ForkPolicy::Forbidden,
            true => ForkPolicy::Allowed,
            false => ForkPolicy::Unknown,
        })
    }

    fn shares_our_container(&self) -> bool {
        let own = Pid(std::process::id());
        let mounts = |pid: Pid| pid.entry("ns/mnt").read_link().ok();
        let cgroups = |pid: Pid| fs::read(pid.entry("cgroup")).ok();
        mounts(self.pid) == mounts(own) && cgroups(self.pid) == cgroups(own)
    }

    /// The process that a container runtime started: the JVM or an ancestor, with pid 1 inside, or
    /// with a parent out of our sight.
    fn container_init(&self) -> Option<Pid> {
        let parent = |pid: &Pid| Status::of(*pid).ok()?.numbers("PPid").next().map(Pid);
        std::iter::successors(Some(self.pid), parent).find(|&pid| {
            let is_first_inside = Status::of(pid).is_ok_and(|it| it.inner_id() == Some(1));
            is_first_inside || parent(&pid) == Some(Pid(0))
        })
    }
}

/// What `/proc` tells of a thread's filters.
#[derive(PartialEq, Eq)]
struct Confinement {
    filters: u32,
    /// A program must set this before it adds a filter of its own.
    no_new_privileges: bool,
}

impl Confinement {
    fn of(thread: Pid) -> Result<Confinement> {
        let status = Status::of(thread)?;
        let is_set = |key| status.numbers(key).any(|value| value != 0);
        Ok(Confinement {
            // Before Linux 5.9 there is no count.
            filters: status.numbers("Seccomp_filters").next().unwrap_or(is_set("Seccomp").into()),
            no_new_privileges: is_set("NoNewPrivs"),
        })
    }
}

fn policy_of(filters: &[Vec<libc::sock_filter>]) -> ForkPolicy {
    for (number, arguments) in CALLS {
        let data = seccomp_data(number, arguments);
        for filter in filters {
            match bpf::run(filter, &data).map(|result| result & libc::SECCOMP_RET_ACTION_FULL) {
                Some(libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG) => {}
                Some(_) => return ForkPolicy::Forbidden,
                None => return ForkPolicy::Unknown,
            }
        }
    }
    ForkPolicy::Allowed
}

/// The kernel's `seccomp_data` as words: the call, the architecture, the caller's address and the
/// arguments.
fn seccomp_data(number: libc::c_long, arguments: [u64; 6]) -> Vec<u32> {
    let halves = arguments.into_iter().flat_map(|value| [value as u32, (value >> 32) as u32]);
    let architecture = processor::host().map_or(0, |kernel| kernel.audit_arch());
    [number as u32, architecture, 0, 0].into_iter().chain(halves).collect()
}
