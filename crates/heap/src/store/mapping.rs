//! Mapped memory as typed slices.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32};

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

use super::bound;

pub(super) struct Mapping {
    raw: MmapRaw,
    in_file: bool,
}

impl Mapping {
    pub fn anonymous(bytes: usize) -> io::Result<Mapping> {
        let raw = MmapRaw::from(MmapOptions::new().len(bytes.max(1)).no_reserve_swap().map_anon()?);
        #[cfg(target_os = "linux")]
        let _ = raw.advise(memmap2::Advice::HugePage);
        bound::reserve(raw.len());
        Ok(Mapping { raw, in_file: false })
    }

    /// `file` must be nameless, so that nothing else can change it.
    pub fn scratch(file: &File) -> io::Result<Mapping> {
        Ok(Mapping { raw: MmapOptions::new().map_raw(file)?, in_file: true })
    }

    /// As `scratch`, for a file that may grow to `max_bytes`. What lies past its end must not be touched.
    pub fn growing(file: &File, max_bytes: usize) -> io::Result<Mapping> {
        Ok(Mapping::at_random(MmapOptions::new().len(max_bytes).map_raw(file)?))
    }

    /// Reading ahead would make large folios, and one touch maps all of such a folio, up to 2 MiB.
    fn at_random(raw: MmapRaw) -> Mapping {
        #[cfg(unix)]
        let _ = raw.advise(memmap2::Advice::Random);
        Mapping { raw, in_file: true }
    }

    /// A finished part of an index. Indexes are replaced, never changed.
    pub fn section(file: &File, range: Range<u64>) -> io::Result<Mapping> {
        let len = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
        let raw = match len {
            // An empty section may start past the file's end, where Windows maps nothing.
            0 => MmapOptions::new().len(0).map_anon()?.into(),
            _ => MmapOptions::new().offset(range.start).len(len).map_raw_read_only(file)?,
        };
        Ok(Mapping { raw, in_file: true })
    }

    #[inline]
    pub fn addresses(&self) -> Range<*mut u8> {
        self.raw.as_mut_ptr()..self.raw.as_mut_ptr().wrapping_add(self.raw.len())
    }

    /// Only for sections: a [`Buffer`] may be writing to the others.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and nobody writes to a section.
        unsafe { std::slice::from_raw_parts(self.raw.as_ptr(), self.raw.len()) }
    }

    /// Has the kernel clear the pages now, so that whoever touches them first need not wait.
    pub fn populate(&self) {
        // In pieces, since a long call would keep other threads from mapping.
        #[cfg(target_os = "linux")]
        for start in (0..self.raw.len()).step_by(4 << 20) {
            let _ = self.raw.advise_range(
                memmap2::Advice::PopulateWrite,
                start,
                (self.raw.len() - start).min(4 << 20),
            );
        }
    }

    /// Takes a file's pages out of our resident set. They come back, unchanged, when touched.
    pub fn release(&self) {
        #[cfg(unix)]
        if self.in_file {
            // SAFETY: a shared file mapping keeps its contents through MADV_DONTNEED.
            let _ = unsafe { self.raw.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.in_file {
            bound::unreserve(self.raw.len());
        }
    }
}

/// A zeroed array of fixed length, whose pages cost nothing until they are touched.
pub(crate) struct Buffer<T> {
    start: NonNull<u8>,
    len: usize,
    mapping: Arc<Mapping>,
    _items: PhantomData<T>,
}

// SAFETY: a buffer owns its items as a Vec does; other holders of the mapping only release pages.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T: Pod> Buffer<T> {
    /// `mapping` must be writable and back no other buffer.
    pub(super) fn new(mapping: Arc<Mapping>, len: usize) -> Buffer<T> {
        assert!(len * size_of::<T>() <= mapping.raw.len());
        let start = NonNull::new(mapping.raw.as_mut_ptr()).expect("a mapping is never at 0");
        Buffer { start, len, mapping, _items: PhantomData }
    }

    /// Says that all of it will be used, so that an idle thread can make its pages ready.
    pub fn prepared(self) -> Self {
        if !self.is_in_file() && self.mapping.raw.len() > 8 << 20 {
            let mapping = self.mapping.clone();
            rayon::spawn(move || mapping.populate());
        }
        self
    }

    pub(super) fn is_in_file(&self) -> bool {
        self.mapping.in_file
    }

    /// The same bytes as items of another type of the same size.
    pub fn recast<U: Pod>(self) -> Buffer<U> {
        const { assert!(size_of::<T>() == size_of::<U>()) };
        Buffer { start: self.start, len: self.len, mapping: self.mapping, _items: PhantomData }
    }
}

impl Buffer<u32> {
    /// For threads that fill different parts, however those interleave.
    pub fn as_atomic(&mut self) -> &[AtomicU32] {
        // SAFETY: the mapping is page-aligned, the types have one size, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len) }
    }
}

impl Buffer<u16> {
    pub fn as_atomic(&mut self) -> &[AtomicU16] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len) }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned and long enough, and any bytes are a valid `Pod`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and this buffer alone hands out references into the mapping.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.len) }
    }
}
