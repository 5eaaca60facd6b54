//! The allocator that lets every list, map and string work from disk when memory is short.
#![allow(unsafe_code, reason = "it is a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;

use super::bound::{self, OutOfMemory};
use super::spill;

/// Blocks of this size go to disk first, since they are mostly used in order.
const LARGE: usize = 256 << 10;
/// Smaller blocks are counted by a sample, so that threads do not contend for the counter.
const MIN_COUNTED: usize = 4 << 10;
const SAMPLE_RATE: usize = 64;
/// What the system's allocator adds to a block, on average.
const BLOCK_OVERHEAD: usize = 16;
/// A block on disk is cleared or copied in pieces of this size, whose pages are released in between.
const PIECE: usize = 4 << 20;

/// The system's allocator until memory nears the bound of [`enforce_memory_bound`], and then a file.
///
/// The file is mapped shared, so the child of a `fork` must neither allocate nor write to a block.
///
/// [`enforce_memory_bound`]: crate::enforce_memory_bound
pub struct SpillingAllocator;

// SAFETY: a block comes from `System` or from `spill`, and its address tells which one takes it back.
unsafe impl GlobalAlloc for SpillingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match on_disk_if_needed(layout, layout.size()) {
            Some(block) => block,
            // SAFETY: the caller's promise about the layout.
            None => counted(unsafe { System.alloc(layout) }, layout.size()),
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(block) = on_disk_if_needed(layout, layout.size()) else {
            // SAFETY: the caller's promise about the layout.
            return counted(unsafe { System.alloc_zeroed(layout) }, layout.size());
        };
        // SAFETY: each piece lies within the new block.
        in_pieces(layout.size(), |piece| unsafe {
            block.add(piece.start).write_bytes(0, piece.len())
        });
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if spill::contains(block) {
            // SAFETY: it came from `spill`, and the caller is done with it.
            return unsafe { spill::free(block) };
        }
        uncount(block, layout.size());
        // SAFETY: it came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size is valid with this alignment.
        let new_layout = unsafe { Layout::from_size_align_unchecked(new_size, layout.align()) };
        let growth = new_size.checked_sub(layout.size());
        let moved = if spill::contains(block) {
            // SAFETY: as above.
            unsafe { self.alloc(new_layout) }
        } else if let Some(moved) = growth.and_then(|growth| on_disk_if_needed(new_layout, growth))
        {
            moved
        } else {
            // SAFETY: it came from `System`, with this layout.
            let resized = unsafe { System.realloc(block, layout, new_size) };
            if !resized.is_null() {
                uncount(block, layout.size());
            }
            return counted(resized, new_size);
        };
        if !moved.is_null() {
            // SAFETY: each piece lies within both blocks, which are distinct.
            in_pieces(layout.size().min(new_size), |piece| unsafe {
                moved.add(piece.start).copy_from_nonoverlapping(block.add(piece.start), piece.len())
            });
            // SAFETY: the caller gives up the old block.
            unsafe { self.dealloc(block, layout) };
        }
        moved
    }
}

/// Has the C library give back the freed memory that it keeps, which the next step's arrays cannot use.
pub(crate) fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's declaration, and any argument is valid.
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

/// A block on disk, if memory has no room for `growth` more bytes and the disk has.
#[inline]
fn on_disk_if_needed(layout: Layout, growth: usize) -> Option<*mut u8> {
    let has_room = if layout.size() < LARGE {
        bound::has_room_for_small_blocks()
    } else {
        bound::has_room_for(growth as u64, bound::current())
    };
    if has_room { None } else { Some(spill::allocate(layout)).filter(|block| !block.is_null()) }
}

/// Accounts for the system's answer to a request for `size` bytes, and returns it.
#[inline]
fn counted(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        bound::report_out_of_memory(OutOfMemory::Refused { bytes: size });
    } else if let Some(bytes) = weight(block, size) {
        bound::reserve(bytes);
    }
    block
}

#[inline]
fn uncount(block: *mut u8, size: usize) {
    if let Some(bytes) = weight(block, size) {
        bound::unreserve(bytes);
    }
}

/// The bytes that a block stands for. Its address chooses the sample, so freeing it takes off as many.
#[inline]
fn weight(block: *mut u8, size: usize) -> Option<usize> {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    if size >= MIN_COUNTED {
        return Some(size);
    }
    let product = (block.addr() as u64).wrapping_mul(GOLDEN_RATIO);
    // Without a second round, blocks at some strides would all be in the sample, or none.
    let hash = (product ^ (product >> 32)).wrapping_mul(GOLDEN_RATIO);
    (hash < u64::MAX / SAMPLE_RATE as u64).then_some((size + BLOCK_OVERHEAD) * SAMPLE_RATE)
}

fn in_pieces(bytes: usize, work: impl Fn(Range<usize>)) {
    for start in (0..bytes).step_by(PIECE) {
        if start > 0 {
            spill::release();
        }
        work(start..bytes.min(start + PIECE));
    }
}
