//! Memory for the allocator that lies in a nameless file, so that its pages can be released.
//!
//! The file is mapped once, at the most that it may grow to, and dlmalloc shares it out.
#![allow(unsafe_code, reason = "it backs the global allocator")]

use std::alloc::Layout;
use std::cell::Cell;
use std::fs::File;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use dlmalloc::Dlmalloc;

use super::mapping::Mapping;
use crate::lock;

const GROWTH_STEP: usize = 16 << 20;
/// Some filesystems claim exabytes, which is more than the address space.
const MAX_FILE_BYTES: u64 = 1 << 40;

/// The file, and the most bytes that it may have.
static FILE: OnceLock<(File, usize)> = OnceLock::new();
static MAPPING: OnceLock<Option<Mapping>> = OnceLock::new();
static ARENA: Mutex<Dlmalloc<Pages>> =
    Mutex::new(Dlmalloc::new_with_allocator(Pages { used: Cell::new(0) }));

/// Creates the file ahead of need, because that allocates. It may take half of the free space.
pub(super) fn prepare(folder: &Path) {
    let create = || {
        let max_bytes = (fs4::available_space(folder).ok()? / 2).min(MAX_FILE_BYTES);
        Some((tempfile::tempfile_in(folder).ok()?, usize::try_from(max_bytes).ok()?))
    };
    if is_on_disk(folder)
        && let Some(file) = create()
    {
        let _ = FILE.set(file);
    }
}

/// A file in tmpfs would take the same memory, only out of our sight.
#[cfg(target_os = "linux")]
fn is_on_disk(folder: &Path) -> bool {
    const TMPFS_MAGIC: u32 = 0x0102_1994;
    const RAMFS_MAGIC: u32 = 0x8584_58f6;
    rustix::fs::statfs(folder)
        .is_ok_and(|it| !matches!(it.f_type as u32, TMPFS_MAGIC | RAMFS_MAGIC))
}

/// Only Unix releases a mapping's pages, and maps a file past its end.
#[cfg(not(target_os = "linux"))]
fn is_on_disk(_: &Path) -> bool {
    cfg!(unix)
}

/// Null if there is no file, or no room in it.
pub(super) fn allocate(layout: Layout) -> *mut u8 {
    // SAFETY: the alignment of a layout is a power of two.
    unsafe { lock(&ARENA).c_memalign(layout.align(), layout.size()) }
}

/// # Safety
///
/// `block` must come from `allocate`, and must not be used again.
pub(super) unsafe fn free(block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { lock(&ARENA).c_free(block) }
}

#[inline]
pub(super) fn contains(block: *mut u8) -> bool {
    matches!(MAPPING.get(), Some(Some(mapping)) if mapping.addresses().contains(&block))
}

pub(super) fn release() {
    MAPPING.get().into_iter().flatten().for_each(Mapping::release);
}

/// Gives dlmalloc the file's pages in order, and never takes any back.
struct Pages {
    used: Cell<usize>,
}

impl Pages {
    fn grow(&self, bytes: usize) -> Option<(*mut u8, usize)> {
        let (file, max_bytes) = FILE.get()?;
        let (start, bytes) = (self.used.get(), bytes.checked_next_multiple_of(GROWTH_STEP)?);
        let end = start.checked_add(bytes).filter(|end| end <= max_bytes)?;
        let mapping = MAPPING.get_or_init(|| Mapping::growing(file, *max_bytes).ok()).as_ref()?;
        // Reserved now, because a full disk under a mapping is a SIGBUS.
        fs4::FileExt::allocate(file, end as u64).ok()?;
        self.used.set(end);
        Some((mapping.addresses().start.wrapping_add(start), bytes))
    }
}

// SAFETY: each region is writable, lies within the file, is given out once and stays mapped for ever.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, bytes: usize) -> (*mut u8, usize, u32) {
        let (start, bytes) = self.grow(bytes).unwrap_or((null_mut(), 0));
        (start, bytes, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        4096
    }
}
