//! Whether a copy of a JVM can be forked without harm to it, as far as `/proc` tells.

use std::fs;

use super::Jvm;
use crate::procfs::Status;
use crate::{Mapping, Result, mappings};

/// The process name that the agent gives the copy.
pub(super) const COPY_NAME: &[u8] = b"tenure-snapshot\n";
const STRICT_OVERCOMMIT: &[u8] = b"2\n";

impl Jvm {
    /// The most that a copy can come to cost: what the JVM has written to.
    pub fn private_bytes(&self) -> Result<u64> {
        let status = Status::of(self.pid)?;
        // Before Linux 4.5 there is only the sum.
        let resident = status.numbers("RssAnon").chain(status.numbers("VmRSS")).take(1);
        Ok(resident.chain(status.numbers("VmSwap")).map(u64::from).sum::<u64>() << 10)
    }

    /// A copy gets page tables of its own, as large as these.
    pub fn page_table_bytes(&self) -> Result<u64> {
        Ok(Status::of(self.pid)?.bytes("VmPTE").unwrap_or(0))
    }

    pub fn obstacle_to_fork(&self) -> Result<Option<&'static str>> {
        let overcommit = fs::read("/proc/sys/vm/overcommit_memory").unwrap_or_default();
        Ok(if mappings(self.pid)?.iter().any(is_z_heap) {
            Some("ZGC's heap is shared memory, so a copy of it would not stand still")
        } else if Status::of(self.pid)?.numbers("HugetlbPages").any(|size| size > 0) {
            Some("it uses reserved huge pages, and a copy could exhaust their pool")
        } else if overcommit == STRICT_OVERCOMMIT {
            Some("vm.overcommit_memory is 2, and a copy could make its allocations fail")
        } else if self.reads_directly() {
            Some("it reads a file with O_DIRECT, which a fork can corrupt")
        } else if Status::of(self.pid)?.bytes("VmPin") > Some(0) && !forks_pinned_pages_safely() {
            Some("it has pinned memory for a device, which a fork can corrupt before Linux 5.19")
        } else {
            None
        })
    }

    /// See the notes on O_DIRECT in open(2).
    fn reads_directly(&self) -> bool {
        let descriptors = fs::read_dir(self.pid.entry("fd")).into_iter().flatten().flatten();
        let files = descriptors.filter(|it| it.path().read_link().is_ok_and(|to| to.has_root()));
        let flags = |file: fs::DirEntry| {
            let info = fs::read_to_string(self.pid.entry("fdinfo").join(file.file_name())).ok()?;
            let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
            i32::from_str_radix(octal.trim(), 8).ok()
        };
        (files.filter_map(flags))
            .any(|flags| flags & libc::O_DIRECT != 0 && flags & libc::O_ACCMODE != libc::O_WRONLY)
    }
}

/// An older kernel can leave the device with the copy's page once the JVM writes to its own.
fn forks_pinned_pages_safely() -> bool {
    is_at_least(&rustix::system::uname().release().to_string_lossy(), [5, 19])
}

fn is_at_least(release: &str, wanted: [u32; 2]) -> bool {
    release.split(['.', '-']).map_while(|part| part.parse::<u32>().ok()).ge(wanted)
}

fn is_z_heap(mapping: &Mapping) -> bool {
    mapping.shared && mapping.is_of("memfd:java_heap")
}

#[test]
fn kernel_releases_compare_by_number() {
    let releases = ["4.18.0-553.el8", "5.4.0", "5.19.0-1", "6.1.0-40-amd64", "unknown"];
    assert_eq!(releases.map(|it| is_at_least(it, [5, 19])), [false, false, true, true, false]);
}
