//! One arena's lists of free chunks.

use std::collections::HashSet;
use std::ops::Range;

use super::{FLAGS, SMALLEST_CHUNK, Space};

/// Each bin is a forward and a backward pointer. The last is never used.
const BINS: usize = 127;
const FAST_BINS: usize = 10;
// Offsets from the first bin. What comes before the fast bins differs between releases.
const TOP_BEFORE: u64 = 16;
const FAST_BINS_BEFORE: u64 = TOP_BEFORE + 8 * FAST_BINS as u64;
const SYSTEM_BYTES_AFTER: u64 = 16 * BINS as u64 + 32;
/// The program goes on allocating while a list is read.
const ATTEMPTS: usize = 4;

pub struct Arena {
    bins: u64,
}

/// A bin stands in its ring as if it were a chunk, whose pointers follow a header.
fn ring_head(bin: u64) -> u64 {
    bin.wrapping_sub(16)
}

impl Arena {
    /// Looks for a row of rings that ends in an empty one, as an empty ring points at itself.
    pub fn find(space: &Space, within: Range<u64>) -> Option<Arena> {
        let words = space.words(within.start, (within.end - within.start) as usize / 8);
        let is_own = |index: usize, half: usize| {
            words[index + half] == ring_head(within.start + 8 * index as u64)
        };
        let is_empty = |index: usize| is_own(index, 0) && is_own(index, 1);
        let is_row = |first: usize| {
            let last = first + 2 * (BINS - 1);
            is_empty(last) && !is_empty(last + 2) && words[first..last].iter().all(|&it| it != 0)
        };
        let first = (0..words.len().saturating_sub(2 * BINS + 2)).rfind(|&first| is_row(first))?;
        Some(Arena { bins: within.start + 8 * first as u64 })
    }

    /// The free end of the arena's memory.
    pub fn top(&self, space: &Space) -> Range<u64> {
        let [top] = space.array(self.bins.wrapping_sub(TOP_BEFORE));
        let [_, size] = space.array(top);
        top..top.saturating_add(size & !FLAGS)
    }

    /// What the arena has from the kernel.
    pub fn system_bytes(&self, space: &Space) -> u64 {
        // Since glibc 2.23 a count of threads comes first.
        let [first, second] = space.array(self.bins + SYSTEM_BYTES_AFTER);
        let top = self.top(space);
        if first >= top.end - top.start && first >= super::PAGE { first } else { second }
    }

    /// Also tells whether every list could be followed to its end.
    pub fn free_chunks(&self, space: &Space, heaps: &[Range<u64>]) -> (Vec<Range<u64>>, bool) {
        let lists = Lists { space, heaps };
        let mut chunks: Vec<_> =
            lists.chunk(self.top(space).start).map(|it| it.0).into_iter().collect();
        let mut is_whole = true;
        for bin in (0..BINS as u64).map(|index| self.bins + 16 * index) {
            let kept = chunks.len();
            is_whole &= (0..ATTEMPTS).any(|_| {
                chunks.truncate(kept);
                lists.ring(bin, &mut chunks).is_some()
            });
        }
        let fast_bins = space.array::<FAST_BINS>(self.bins.wrapping_sub(FAST_BINS_BEFORE));
        for (first, size) in fast_bins.into_iter().zip((SMALLEST_CHUNK..).step_by(16)) {
            lists.stack(first, size, &mut chunks);
        }
        (chunks, is_whole)
    }
}

struct Lists<'a> {
    space: &'a Space<'a>,
    heaps: &'a [Range<u64>],
}

impl Lists<'_> {
    /// A chunk's extent, then its forward and backward pointers.
    fn chunk(&self, at: u64) -> Option<(Range<u64>, u64, u64)> {
        let heap = self.heaps.iter().find(|heap| heap.contains(&at) && at.is_multiple_of(16))?;
        let [_, size, forward, backward] = self.space.array(at);
        let end = at.checked_add(size & !FLAGS).filter(|&end| at < end && end <= heap.end)?;
        Some((at..end, forward, backward))
    }

    /// `None` where a link does not lead back, which also rules out a loop.
    fn ring(&self, bin: u64, chunks: &mut Vec<Range<u64>>) -> Option<()> {
        let (mut previous, [mut at]) = (ring_head(bin), self.space.array(bin));
        while at != ring_head(bin) {
            let (chunk, forward, _) = self.chunk(at).filter(|chunk| chunk.2 == previous)?;
            chunks.push(chunk);
            (previous, at) = (at, forward);
        }
        Some(())
    }

    /// A fast bin: a singly linked list of chunks of one size.
    fn stack(&self, mut at: u64, size: u64, chunks: &mut Vec<Range<u64>>) {
        let mut seen = HashSet::new();
        while let Some((chunk, forward, _)) = self.chunk(at) {
            if chunk.end - chunk.start != size || !seen.insert(at) {
                return;
            }
            chunks.push(chunk);
            // Since glibc 2.32 the link is masked with the page number of its own address.
            let is_plain = self.heaps.iter().any(|heap| heap.contains(&forward));
            at = if is_plain { forward } else { forward ^ ((at + 16) >> 12) };
        }
    }
}
