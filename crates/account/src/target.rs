//! One running JVM, which a later process with the same pid is never taken for.

use std::fs;

use tenure_process::{Jvm, Pid};

use crate::{Account, Result};

pub struct Target {
    pub(crate) jvm: Jvm,
    started: Option<u64>,
}

impl Target {
    pub fn find(pid: u32) -> Result<Target> {
        Ok(Target { jvm: Jvm::find(Pid(pid))?, started: start_time(Pid(pid)) })
    }

    /// A process that is exiting has lost its memory, and counts as ended.
    pub fn is_alive(&self) -> bool {
        let pid = self.jvm.pid();
        rss(pid).is_some_and(|rss| rss > 0) && start_time(pid) == self.started
    }

    pub fn account(&self) -> Result<Account> {
        Account::of_process(self.jvm.pid())
    }
}

/// The kernel's running count, which costs the process nothing.
pub(crate) fn rss(pid: Pid) -> Option<u64> {
    let sizes = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    Some(sizes.split(' ').nth(1)?.parse::<u64>().ok()? * rustix::param::page_size() as u64)
}

/// The 22nd field of `stat`. The second is a name in parentheses, which may hold anything.
fn start_time(pid: Pid) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(22 - 3)?.parse().ok()
}
