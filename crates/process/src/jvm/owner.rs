//! Acting as the JVM's user.

use std::io;

use rustix::process::{Gid, Uid, getegid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use crate::procfs::Status;

#[derive(Clone)]
pub struct Owner {
    pub user: Uid,
    pub group: Gid,
    groups: Vec<Gid>,
}

impl Owner {
    pub fn of(status: &Status) -> Owner {
        let effective = |key| status.numbers(key).nth(1).unwrap_or_default();
        Owner {
            user: Uid::from_raw(effective("Uid")),
            group: Gid::from_raw(effective("Gid")),
            groups: status.numbers("Groups").map(Gid::from_raw).collect(),
        }
    }

    /// Does `work` with the JVM's ids: JDK 8 listens to no others, not even root's, and links in
    /// its folders then lead nowhere that it could not go itself.
    pub fn act<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        if (geteuid(), getegid()) == (self.user, self.group) {
            return work();
        }
        // To the kernel, ids belong to a thread.
        let as_owner = || {
            set_thread_groups(&self.groups)?;
            set_thread_res_gid(None, self.group, None)?;
            set_thread_res_uid(None, self.user, None)?;
            work()
        };
        std::thread::scope(|scope| scope.spawn(as_owner).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
