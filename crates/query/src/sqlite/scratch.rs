//! Bounds SQLite's memory, and the files in which it sorts what does not fit.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::limits::Limit;
use tenure_heap::Heap;

use crate::Error;
use crate::functions::max_value_bytes;

const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// The disk space that a query may take: so much, and more for each object of the heap.
const BASE_DISK_BYTES: u64 = 1 << 30;
const DISK_BYTES_PER_OBJECT: u64 = 1024;

pub(super) fn limit(connection: &Connection, heap: &Heap) -> rusqlite::Result<()> {
    let max_value = max_value_bytes(heap);
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, max_value as i32)?;
    let max_memory = (heap.max_memory() / 2).clamp(4 * max_value as u64, i64::MAX as u64);
    connection.pragma_update(None, "hard_heap_limit", max_memory as i64)?;
    // The system's temporary folder is often held in memory.
    connection.pragma_update(None, "temp_store_directory", heap.work_folder().to_string_lossy())
}

/// Stops an endless query before its files fill the disk. They have no names, so it watches the free space.
pub(super) struct DiskLimit {
    folder: PathBuf,
    allowed: u64,
    min_free: u64,
    last_check: Mutex<Instant>,
}

impl DiskLimit {
    pub fn new(heap: &Heap) -> DiskLimit {
        let folder = heap.work_folder().to_owned();
        let free = fs4::available_space(&folder).unwrap_or(0);
        let wanted = BASE_DISK_BYTES + DISK_BYTES_PER_OBJECT * heap.object_limit() as u64;
        let allowed = wanted.min(free / 2);
        DiskLimit { folder, allowed, min_free: free - allowed, last_check: Instant::now().into() }
    }

    pub fn check(&self) -> Result<(), Error> {
        match self.last_check.try_lock() {
            Ok(mut last) if last.elapsed() >= CHECK_INTERVAL => *last = Instant::now(),
            _ => return Ok(()),
        }
        if fs4::available_space(&self.folder).is_ok_and(|free| free < self.min_free) {
            return Err(Error::OutOfDisk { folder: self.folder.clone(), allowed: self.allowed });
        }
        Ok(())
    }
}
