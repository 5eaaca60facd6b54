//! Scattered small reads, through a cache of pages.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashSet;
use tenure_vmstructs::{Address, Error, Memory, Result};

use super::{Target, number};

const PAGE: usize = 4096;
const CACHED_PAGES: usize = 512;
/// No array that the VM keeps outside the heap is larger.
const MAX_ARRAY_SIZE: u64 = 256 << 20;
/// No stack or data segment has this many unreadable words in a row; a damaged range has.
const MAX_GAP_LENGTH: u32 = 1 << 20;

struct CachedPage {
    start: Option<Address>,
    bytes: Box<[u8; PAGE]>,
}

/// One thread's view of the target.
pub(crate) struct Reader<'a> {
    pub target: &'a dyn Target,
    pages: RefCell<Vec<Option<CachedPage>>>,
}

impl<'a> Reader<'a> {
    pub fn new(target: &'a dyn Target) -> Reader<'a> {
        Reader { target, pages: RefCell::new((0..CACHED_PAGES).map(|_| None).collect()) }
    }

    pub fn bytes(&self, at: Address, length: u64) -> Result<Vec<u8>> {
        if length > MAX_ARRAY_SIZE {
            return Err(Error::Damaged { what: "array", at });
        }
        let mut bytes = vec![0; length as usize];
        self.read(at, &mut bytes)?;
        Ok(bytes)
    }

    pub fn words(&self, at: Address, count: u64) -> Result<Vec<u64>> {
        let bytes = self.bytes(at, count.saturating_mul(8))?;
        Ok(bytes.chunks_exact(8).map(|word| number::<8>(word, 0)).collect())
    }

    /// The words of a range with their addresses, without those that cannot be read.
    pub fn scan(&self, range: Range<Address>) -> impl Iterator<Item = (Address, u64)> {
        let slots = (range.start.0 & !7..range.end.0).step_by(8).map(Address);
        let mut gap = 0;
        let read = move |slot| {
            let word = self.u64(slot).ok();
            gap = if word.is_some() { 0 } else { gap + 1 };
            (gap < MAX_GAP_LENGTH).then(|| Some((slot, word?)))
        };
        slots.map_while(read).flatten()
    }

    /// The nodes of a linked list, whose link is `next` bytes into each. A loop is an error.
    pub fn list(&self, head: Address, next: u64) -> impl Iterator<Item = Result<Address>> {
        let mut seen = FxHashSet::default();
        std::iter::successors(head.non_null().map(Ok), move |node: &Result<Address>| {
            let at = *node.as_ref().ok()?;
            if !seen.insert(at) {
                return Some(Err(Error::Damaged { what: "list", at }));
            }
            self.pointer(at + next).map(Address::non_null).transpose()
        })
    }

    /// `false` if the bytes are not within one readable page.
    fn read_cached(&self, at: Address, into: &mut [u8]) -> bool {
        let offset = at.0 as usize % PAGE;
        if offset + into.len() > PAGE {
            return false;
        }
        let start = at - offset as u64;
        let mut pages = self.pages.borrow_mut();
        let page = pages[at.0 as usize / PAGE % CACHED_PAGES]
            .get_or_insert_with(|| CachedPage { start: None, bytes: Box::new([0; PAGE]) });
        if page.start != Some(start) {
            page.start = self.target.read(start, &mut page.bytes[..]).ok().map(|()| start);
        }
        into.copy_from_slice(&page.bytes[offset..][..into.len()]);
        page.start.is_some()
    }
}

impl Memory for Reader<'_> {
    fn read(&self, at: Address, into: &mut [u8]) -> Result<()> {
        if let Some(bytes) = self.target.mapped(at).and_then(|bytes| bytes.get(..into.len())) {
            into.copy_from_slice(bytes);
        } else if !self.read_cached(at, into) {
            self.target.read(at, into)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Registers;

    /// Has only its third page.
    struct OnePage;

    impl Memory for OnePage {
        fn read(&self, at: Address, _: &mut [u8]) -> Result<()> {
            (at.0 as usize / PAGE == 2).then_some(()).ok_or(Error::Unreadable(at))
        }
    }

    impl Target for OnePage {
        fn processor(&self) -> &'static crate::Processor {
            crate::Processor::X86_64
        }

        fn symbol(&self, _: &str) -> Option<Address> {
            None
        }

        fn library_data(&self) -> Vec<Range<Address>> {
            Vec::new()
        }

        fn registers(&self) -> Vec<Registers> {
            Vec::new()
        }
    }

    #[test]
    fn a_scan_crosses_a_hole_and_gives_up_on_a_damaged_range() {
        assert_eq!(Reader::new(&OnePage).scan(Address(0)..Address(u64::MAX)).count(), PAGE / 8);
    }
}
