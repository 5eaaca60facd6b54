//! How long each method stops a JVM. `cargo xtask bench copy` compares these figures with the truth.

use std::time::Duration;

use tenure_process::{CopyStore, DiskWrites, own_cpu_quota};

use super::copy::Room;

const GIB: f64 = (1u64 << 30) as f64;

/// What is in the heap, garbage included.
#[derive(Clone, Copy)]
pub struct Contents {
    pub bytes: u64,
    pub objects: u64,
}

/// A fork copies page tables, of which a huge page needs almost none.
pub fn snapshot(private_bytes: u64, huge_page_bytes: u64) -> Duration {
    let small = private_bytes.saturating_sub(huge_page_bytes);
    Duration::from_secs_f64(
        0.003 + 0.021 * small as f64 / GIB + 0.002 * huge_page_bytes as f64 / GIB,
    )
}

pub fn copy(bytes: u64, room: Room) -> Duration {
    /// Beyond these, the memory bus sets the pace.
    const USEFUL_THREADS: usize = 6;
    let seconds_per_gib = match room {
        Room::Memory { .. } => 0.36 / CopyStore::threads().min(USEFUL_THREADS) as f64,
        // Writes to one file take turns.
        Room::Disk { writing: DiskWrites::Cached, .. } => 0.8,
        // This is the speed of a common network volume.
        Room::Disk { writing: DiskWrites::Flushed, .. } => 4.0,
    };
    under_own_quota(Duration::from_secs_f64(0.01 + seconds_per_gib * bytes as f64 / GIB))
}

/// For work that tenure does while the JVM waits. The rates assume at least one whole processor.
fn under_own_quota(work: Duration) -> Duration {
    work.div_f64(own_cpu_quota().map_or(1.0, |quota| quota.min(1.0)))
}

/// The JVM's dumper collects first, and then writes each object.
pub fn jvm(heap: Contents) -> Duration {
    by_contents(heap, 0.6, 180.0)
}

pub fn freeze(heap: Contents, gzip: Option<u32>) -> Duration {
    under_own_quota(by_contents(heap, 0.9 + 2.0 * f64::from(gzip.unwrap_or(0)), 80.0))
}

fn by_contents(heap: Contents, seconds_per_gib: f64, nanoseconds_per_object: f64) -> Duration {
    let objects = nanoseconds_per_object * heap.objects as f64 / 1e9;
    Duration::from_secs_f64(0.04 + seconds_per_gib * heap.bytes as f64 / GIB + objects)
}
