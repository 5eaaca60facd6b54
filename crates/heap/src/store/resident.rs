//! How much of this process is in memory.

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
pub(super) struct Meter(sysinfo::System);

#[cfg(not(target_os = "linux"))]
impl Meter {
    pub fn new() -> Meter {
        Meter(sysinfo::System::new())
    }

    pub fn read(&mut self) -> Option<Resident> {
        let pid = sysinfo::get_current_pid().ok()?;
        let memory_only = sysinfo::ProcessRefreshKind::nothing().without_tasks().with_memory();
        let process = sysinfo::ProcessesToUpdate::Some(&[pid]);
        self.0.refresh_processes_specifics(process, false, memory_only);
        Some(Resident { total: self.0.process(pid)?.memory(), anonymous: 0 })
    }
}
