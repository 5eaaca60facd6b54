//! A window that slides over a range of the input.

use std::ops::Range;

use super::{Error, Input};

/// Stays within a core's cache between the read and the parse.
const MAX_WINDOW: usize = 256 << 10;

/// Reads little after a jump and more as it runs on, so that skipping big arrays costs nothing.
pub(super) struct Cursor<'a> {
    input: &'a Input,
    buffer: Vec<u8>,
    /// The unread part of the buffer.
    unread: Range<usize>,
    /// The input offset of the buffer's first byte.
    base: u64,
    end: u64,
    window: usize,
    least_window: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(input: &'a Input, least_window: usize) -> Self {
        Cursor {
            input,
            buffer: Vec::new(),
            unread: 0..0,
            base: 0,
            end: 0,
            window: least_window,
            least_window,
        }
    }

    pub fn enter(&mut self, range: Range<u64>) {
        (self.base, self.end, self.unread, self.window) =
            (range.start, range.end, 0..0, self.least_window);
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.base + self.unread.start as u64
    }

    #[inline]
    pub fn remaining(&self) -> u64 {
        self.end - self.offset()
    }

    /// The bytes at hand: at least `least` of them, unless the range ends first.
    #[inline]
    pub fn peek(&mut self, least: usize) -> Result<&[u8], Error> {
        if self.unread.end - self.unread.start < least {
            self.refill(least)?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    /// Consumes bytes that `peek` has shown.
    #[inline]
    pub fn take(&mut self, len: usize) -> &[u8] {
        self.unread.start += len;
        &self.buffer[self.unread.start - len..self.unread.start]
    }

    /// `len` must not pass `remaining`.
    #[inline]
    pub fn skip(&mut self, len: u64) {
        if len <= (self.unread.end - self.unread.start) as u64 {
            self.unread.start += len as usize;
        } else {
            if len > 8 * self.least_window as u64 {
                self.window = self.least_window;
            }
            (self.base, self.unread) = (self.offset() + len, 0..0);
        }
    }

    #[cold]
    fn refill(&mut self, least: usize) -> Result<(), Error> {
        let kept = self.unread.len();
        let wanted = (least.max(self.window) as u64).min(self.remaining()) as usize;
        if wanted <= kept {
            return Ok(());
        }
        self.base = self.offset();
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..kept;
        if self.buffer.len() < wanted {
            self.buffer.resize(wanted, 0);
        }
        self.input.read_exact_at(self.base + kept as u64, &mut self.buffer[kept..wanted])?;
        self.unread.end = wanted;
        self.window = (self.window * 4).min(MAX_WINDOW);
        Ok(())
    }
}
