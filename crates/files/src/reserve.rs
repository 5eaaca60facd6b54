//! The disk space that tenure leaves free, because a service may write to the same filesystem.

use std::io;
use std::path::{Path, PathBuf};

const MAX_RESERVE_BYTES: u64 = 512 << 20;
const FILESYSTEM_SHARE_DIVISOR: u64 = 20;
/// The free space is read again after this much has been written, since others write too.
const CHECK_INTERVAL_BYTES: u64 = 4 << 20;

/// The free space that one piece of work must leave on a filesystem.
#[derive(Clone, Debug)]
pub struct DiskReserve {
    path: PathBuf,
    min_free: u64,
    /// What may be written before the next check.
    allowance: u64,
}

impl DiskReserve {
    /// For the filesystem that holds `path`. On one that is nearly full, half of the rest is kept.
    pub fn on(path: &Path) -> DiskReserve {
        let min_free = fs4::statvfs(path).map_or(0, |space| {
            let share = space.total_space() / FILESYSTEM_SHARE_DIVISOR;
            MAX_RESERVE_BYTES.min(share).min(space.available_space() / 2)
        });
        DiskReserve { path: path.to_owned(), min_free, allowance: 0 }
    }

    /// What may still be written. It is unbounded on a filesystem that does not tell its size.
    pub fn spare_bytes(&self) -> u64 {
        let space = fs4::statvfs(&self.path).ok().filter(|space| space.total_space() > 0);
        space.map_or(u64::MAX, |space| space.available_space().saturating_sub(self.min_free))
    }

    /// Accounts for a write, and fails with `StorageFull` if it would take from the reserve.
    pub fn claim(&mut self, bytes: u64) -> io::Result<()> {
        if bytes > self.allowance {
            self.allowance = self.spare_bytes().min(bytes.max(CHECK_INTERVAL_BYTES));
        }
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(|| {
            let kept = self.min_free >> 20;
            let message = format!("the disk is nearly full, and its last {kept} MiB are left free");
            io::Error::new(io::ErrorKind::StorageFull, message)
        })?;
        Ok(())
    }
}
