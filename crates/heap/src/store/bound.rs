//! Holds the whole process to its bound on memory, however many heaps it has open.
//!
//! There are three means, in this order. Allocations move to a file once memory is nearly full. A thread
//! releases the pages of mapped files. If memory still passes the bound, that thread ends the process.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once, OnceLock, Weak};
use std::time::Duration;

use super::mapping::Mapping;
use super::resident::Meter;
use super::spill;
use crate::lock;

/// How far past the bound the process may go before we act. The promise to the user is 64 MB; the
/// rest is for the program's code, and for what is touched between two checks.
const TOLERANCE: u64 = 24 << 20;
/// Small allocations stay in memory up to here, however low the bound.
const MIN_ANONYMOUS: u64 = 12 << 20;
/// Releasing pages gains nothing until this much has been mapped again.
const MIN_MAPPED: u64 = 6 << 20;
/// How fast the resident set can grow, which it does by mapping pages that are in the page cache.
const MAX_BYTES_PER_MICROSECOND: u64 = 64 << 10;
const MIN_INTERVAL: Duration = Duration::from_micros(200);
const MAX_INTERVAL: Duration = Duration::from_millis(100);

static BOUND: AtomicU64 = AtomicU64::new(u64::MAX);
/// The allocations and arrays in memory, which count before their pages are touched.
static RESERVED: AtomicU64 = AtomicU64::new(0);
/// As of the last check. It includes what C libraries allocate.
static ANONYMOUS: AtomicU64 = AtomicU64::new(0);
static FILES: Mutex<Vec<Weak<Mapping>>> = Mutex::new(Vec::new());
static HANDLER: OnceLock<fn(OutOfMemory) -> !> = OnceLock::new();

/// Why the work cannot go on.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum OutOfMemory {
    #[error(
        "this needs more than the {} MiB of memory allowed, and the rest cannot move to disk; raise --max-memory, name a folder on a disk with more room with --cache-dir, or ask for less",
        bound >> 20
    )]
    PastBound { bound: u64 },
    #[error(
        "the system refused {} MiB more memory; raise the limits that `ulimit -v` and `ulimit -d` show, or lower --max-memory where the command has it",
        bytes.div_ceil(1 << 20)
    )]
    Refused { bytes: usize },
    #[error(
        "memory was about to run out here, so tenure stopped before the kernel killed a process; read the dump on another machine, or lower --max-memory"
    )]
    NeededByOthers,
}

/// Names the function that ends the process when memory runs out. It may run on any thread, and
/// must not allocate.
pub fn on_out_of_memory(handler: fn(OutOfMemory) -> !) {
    let _ = HANDLER.set(handler);
}

/// Holds the process to `bound` bytes for the rest of its life, since results outlive their heap.
///
/// What does not fit moves to `folder`, if [`SpillingAllocator`] is the global allocator. A later call
/// changes the bound, and keeps the first folder.
///
/// [`SpillingAllocator`]: crate::SpillingAllocator
pub fn enforce_memory_bound(bound: u64, folder: &Path) {
    static START: Once = Once::new();
    BOUND.store(bound, Relaxed);
    START.call_once(|| {
        spill::prepare(folder);
        // At the limit on threads, the allocator still holds the bound.
        let _ = std::thread::Builder::new().name("memory bound".to_owned()).spawn(watch);
    });
}

pub fn report_out_of_memory(failure: OutOfMemory) {
    if let Some(handler) = HANDLER.get() {
        handler(failure);
    }
}

#[inline]
pub(super) fn current() -> u64 {
    BOUND.load(Relaxed)
}

/// The memory that the process holds or has reserved, apart from mapped files.
#[inline]
pub(super) fn held() -> u64 {
    RESERVED.load(Relaxed).max(ANONYMOUS.load(Relaxed))
}

/// Whether so many more bytes leave a quarter of the bound to small allocations and mapped files.
pub(super) fn has_room_for(bytes: u64, bound: u64) -> bool {
    held().saturating_add(bytes) <= bound / 4 * 3
}

#[inline]
pub(super) fn has_room_for_small_blocks() -> bool {
    held() <= (current() / 8 * 7).max(MIN_ANONYMOUS)
}

pub(super) fn reserve(bytes: usize) {
    RESERVED.fetch_add(bytes as u64, Relaxed);
}

pub(super) fn unreserve(bytes: usize) {
    RESERVED.fetch_sub(bytes as u64, Relaxed);
}

/// Lets the pages of a mapped file be released as needed.
pub(super) fn watched(mapping: Mapping) -> Arc<Mapping> {
    let (mapping, mut files) = (Arc::new(mapping), lock(&FILES));
    files.retain(|file| file.strong_count() > 0);
    files.push(Arc::downgrade(&mapping));
    mapping
}

pub(super) fn release_files() {
    lock(&FILES).iter().filter_map(Weak::upgrade).for_each(|mapping| mapping.release());
    spill::release();
}

fn watch() {
    let mut meter = Meter::new();
    // What could not be released last time.
    let mut floor = 0;
    while let Some(mut resident) = meter.read() {
        let bound = current();
        ANONYMOUS.store(resident.anonymous, Relaxed);
        if resident.anonymous > bound.saturating_add(TOLERANCE) {
            report_out_of_memory(OutOfMemory::PastBound { bound });
        }
        floor = resident.total.min(floor);
        if resident.total > release_level(bound, floor) {
            release_files();
            resident = meter.read().unwrap_or(resident);
            floor = resident.total;
        }
        let room = release_level(bound, floor).saturating_sub(resident.total);
        let interval = Duration::from_micros(room / MAX_BYTES_PER_MICROSECOND);
        std::thread::sleep(interval.clamp(MIN_INTERVAL, MAX_INTERVAL));
    }
}

/// The resident size past which mapped pages are released.
fn release_level(bound: u64, floor: u64) -> u64 {
    let wanted = (bound / 8 * 7).max(floor + (bound / 16).max(MIN_MAPPED));
    wanted.min(bound.saturating_add(TOLERANCE))
}
