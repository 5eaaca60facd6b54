//! Borrowed access to the part of the heap that a thread works on.

use std::borrow::Cow;
use std::ops::Range;

use tenure_vmstructs::{Address, Memory};

use super::Reader;

/// A visit that reads this often is likely to go on, and is better served by one large read.
const MISSES_BEFORE_LOADING: u32 = 24;

#[derive(Default)]
pub(crate) struct Window<'a> {
    start: Address,
    data: Cow<'a, [u8]>,
    /// What to load at once, if it proves to be worth it.
    focus: Range<Address>,
    misses: u32,
    /// Holds the last read from outside `data`.
    spill: Vec<u8>,
}

impl<'a> Window<'a> {
    pub fn focus_on(&mut self, range: Range<Address>) {
        self.focus = range;
        self.misses = 0;
    }

    #[inline]
    pub fn bytes(&mut self, reader: &Reader<'a>, at: Address, length: usize) -> Option<&[u8]> {
        let offset = at.since(self.start) as usize;
        if offset <= self.data.len() && length <= self.data.len() - offset {
            return Some(&self.data[offset..offset + length]);
        }
        self.miss(reader, at, length)
    }

    #[cold]
    fn miss(&mut self, reader: &Reader<'a>, at: Address, length: usize) -> Option<&[u8]> {
        let start = if self.focus.contains(&at) { self.focus.start } else { at };
        let offset = at.since(start) as usize;
        if let Some(mapped) = reader.target.mapped(start)
            && let Some(bytes) = mapped.get(offset..offset + length)
        {
            (self.start, self.data) = (start, Cow::Borrowed(mapped));
            return Some(bytes);
        }
        self.misses = self.misses.saturating_add(1);
        if self.misses == MISSES_BEFORE_LOADING {
            self.load_focus(reader);
        }
        self.spill.resize(length, 0);
        reader.read(at, &mut self.spill).ok()?;
        Some(&self.spill)
    }

    fn load_focus(&mut self, reader: &Reader<'a>) {
        let mut buffer = match std::mem::take(&mut self.data) {
            Cow::Owned(buffer) => buffer,
            Cow::Borrowed(_) => Vec::new(),
        };
        buffer.resize(self.focus.end.since(self.focus.start) as usize, 0);
        if reader.target.read(self.focus.start, &mut buffer).is_ok() {
            (self.start, self.data) = (self.focus.start, Cow::Owned(buffer));
        }
    }
}
