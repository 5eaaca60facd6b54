//! The bound on this process's memory.

use std::sync::LazyLock;

use crate::Session;
use crate::cache::{Area, Cache};

/// It is taken once, before this process has grown.
static DEFAULT_BOUND: LazyLock<u64> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    if let Some(headroom) = tenure_process::Headroom::of(tenure_process::Pid::own()) {
        let budget = headroom.budget();
        headroom.yield_memory_first(|| {
            tenure_heap::report_out_of_memory(tenure_heap::OutOfMemory::NeededByOthers);
            std::process::abort()
        });
        return budget;
    }
    tenure_heap::available_memory() / 10 * 6
});

impl Session {
    /// Holds the process to `wanted` or to the default from here on, and returns that bound.
    pub(crate) fn enforce_memory_bound(&self, wanted: Option<u64>) -> u64 {
        let bound = wanted.unwrap_or(*DEFAULT_BOUND);
        let folder = match self.no_cache {
            true => self.work_folder(),
            false => Cache::locate(self).and_then(|cache| cache.folder(Area::Index)),
        };
        tenure_heap::enforce_memory_bound(bound, &folder.unwrap_or_else(|_| std::env::temp_dir()));
        bound
    }
}
