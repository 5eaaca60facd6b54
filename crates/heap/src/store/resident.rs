//! How much of this process is in memory, and how much more the host has.

#[derive(Clone, Copy, Default)]
pub(super) struct Resident {
    pub total: u64,
    /// The part that no file backs, and that we cannot give back. It is 0 where the system does not tell.
    pub anonymous: u64,
}

#[cfg(target_os = "linux")]
pub(super) struct Meter(Option<std::fs::File>);

#[cfg(target_os = "linux")]
impl Meter {
    pub fn new() -> Meter {
        Meter(std::fs::File::open("/proc/self/statm").ok())
    }

    /// It takes one system call and no allocation, since it may run thousands of times a second.
    pub fn read(&mut self) -> Option<Resident> {
        use std::os::unix::fs::FileExt;
        let mut line = [0; 128];
        let length = self.0.as_ref()?.read_at(&mut line, 0).ok()?;
        let mut pages = str::from_utf8(&line[..length]).ok()?.split(' ').skip(1);
        let mut bytes =
            || Some(pages.next()?.parse::<u64>().ok()? * rustix::param::page_size() as u64);
        let (total, in_files) = (bytes()?, bytes()?);
        Some(Resident { total, anonymous: total.saturating_sub(in_files) })
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) struct Meter;

#[cfg(not(target_os = "linux"))]
impl Meter {
    pub fn new() -> Meter {
        Meter
    }

    pub fn read(&mut self) -> Option<Resident> {
        Some(Resident { total: memory_stats::memory_stats()?.physical_mem as u64, anonymous: 0 })
    }
}

/// The host's available memory. It knows nothing of cgroups.
#[cfg(not(target_os = "macos"))]
pub fn available_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    system.available_memory()
}

/// macOS keeps little memory free, and compresses what is idle, so this is a share of all that it has.
#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "the standard library does not tell the size of memory")]
pub fn available_memory() -> u64 {
    // SAFETY: neither call takes a pointer.
    let (pages, size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    u64::try_from(pages * size).unwrap_or(0) / 3 * 2
}
