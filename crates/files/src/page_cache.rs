//! Advice to the kernel about a file's cached pages.

use std::fs::File;
use std::ops::Range;

/// Frees the cached pages of a range that was read and is not needed soon. Only Linux is told.
pub fn drop_cached_pages(file: &File, range: Range<u64>) {
    #[cfg(target_os = "linux")]
    if let Some(len) = std::num::NonZeroU64::new(range.end - range.start) {
        // It is only advice, so a failure changes no result.
        let _ = rustix::fs::fadvise(file, range.start, Some(len), rustix::fs::Advice::DontNeed);
    }
    let _ = (file, range);
}
