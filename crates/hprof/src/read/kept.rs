//! The members of a gzip that were inflated to find them, kept so that no later pass inflates them again.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock};

use tenure_files::{DiskReserve, Positioned};

use super::Spool;

/// The rest of the spare disk is left to the index.
const DISK_SHARE_DIVISOR: u64 = 4;

/// A nameless file. It only saves time, so whatever does not fit or cannot be written is left out.
pub(super) struct Kept {
    file: File,
    room: u64,
    end: AtomicU64,
    /// By a member's offset in the gzip, its offset here.
    offsets: RwLock<HashMap<u64, u64>>,
}

impl Kept {
    pub fn new(spool: &Spool) -> Option<Kept> {
        let spare = DiskReserve::on(&spool.folder).spare_bytes() / DISK_SHARE_DIVISOR;
        let room = Some(spool.max_kept_bytes.min(spare)).filter(|&room| room > 0)?;
        let file = tempfile::tempfile_in(&spool.folder).ok()?;

        Some(Kept { file, room, end: AtomicU64::new(0), offsets: RwLock::default() })
    }

    pub fn add(&self, packed_at: u64, block: &[u8]) {
        let offset = self.end.fetch_add(block.len() as u64, Ordering::Relaxed);
        let fits = offset + block.len() as u64 <= self.room;
        if fits && self.file.write_all_at(offset, block).is_ok() {
            self.offsets.write().unwrap_or_else(PoisonError::into_inner).insert(packed_at, offset);
        }
    }

    /// `None` if the member was not kept.
    pub fn read(&self, packed_at: u64, skip: usize, out: &mut [u8]) -> Option<io::Result<()>> {
        let offset =
            *self.offsets.read().unwrap_or_else(PoisonError::into_inner).get(&packed_at)?;
        Some(self.file.read_exact_at(offset + skip as u64, out))
    }
}
