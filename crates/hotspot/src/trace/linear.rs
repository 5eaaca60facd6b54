//! Steps from one object to the next, through garbage too.
//!
//! Traced objects are firm ground. Where the way is lost, as at an object whose class was unloaded,
//! the walk goes on from the next of them.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenure_vmstructs::{Address, Memory};

use super::marks::pieces;
use super::{Marks, in_parallel, worker_count};
use crate::collector::Space;
use crate::object::Flaw;
use crate::{Cursor, Heap, Progress};

/// How far to walk to learn whether a guessed reference points to the start of an object.
const MAX_CHECK_LENGTH: u64 = 1 << 20;
/// CMS hands out no less.
const SMALLEST_CHUNK: u64 = 24;

pub(crate) struct Walker<'h> {
    pub heap: &'h Heap<'h>,
    pub marks: &'h Marks,
    /// The unused ends of the threads' allocation buffers, sorted.
    pub gaps: &'h [Range<Address>],
}

struct Stride {
    bytes: u64,
    is_object: bool,
}

impl Walker<'_> {
    /// Marks the objects that were not traced, and returns the bytes that could not be walked.
    pub fn mark_garbage(&self, progress: Progress) -> u64 {
        let spaces = self.heap.spaces.iter();
        let work: Vec<_> = spaces
            .flat_map(|space| pieces(space.start..space.end).map(move |piece| (space, piece)))
            .collect();
        let next = AtomicUsize::new(0);
        let lost = in_parallel(worker_count(), || {
            let mut cursor = self.heap.cursor();
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            taken
                .inspect(|&index| progress("Finding garbage", index as u64, work.len() as u64))
                .map_while(|index| work.get(index))
                .map(|(space, piece)| self.mark_piece(&mut cursor, space, piece.clone()))
                .sum::<u64>()
        });
        lost.into_iter().sum()
    }

    /// Whether an address with a plausible header is not in fact within an object, or in a gap.
    pub fn could_start_object(&self, cursor: &mut Cursor, candidate: Address) -> bool {
        let Some(space) = self.heap.spaces.holding(candidate) else { return false };
        if self.gap_at(candidate).is_some() {
            return false;
        }
        let mut at = self.marks.last_traced(space.start..candidate + 8).unwrap_or(space.start);
        while at < candidate {
            let Some(stride) = self.stride(cursor, space, at) else { return true };
            at = at + stride.bytes;
            if at + MAX_CHECK_LENGTH < candidate {
                return true;
            }
        }
        at == candidate
    }

    /// Walks from the first firm ground in a piece to the first after it.
    fn mark_piece(&self, cursor: &mut Cursor, space: &Space, piece: Range<Address>) -> u64 {
        let first = Some(space.start).filter(|&start| start == piece.start);
        let Some(mut at) = first.or_else(|| self.marks.first_traced(piece.clone())) else {
            return 0;
        };
        let mut focus = Range::default();
        let mut lost = 0;
        while at < piece.end {
            let ground = self.marks.first_traced(at + 8..space.end).unwrap_or(space.end);
            let mut is_traced = self.marks.is_traced(at);
            while at < ground {
                if !focus.contains(&at) {
                    focus = pieces(at..space.end).next().unwrap_or_default();
                    cursor.focus_on(focus.clone());
                }
                let stride = self.stride(cursor, space, at);
                let Some(stride) = stride.filter(|stride| stride.bytes <= ground.since(at)) else {
                    lost += ground.since(at);
                    break;
                };
                if stride.is_object && !is_traced {
                    self.marks.offer(at);
                }
                (at, is_traced) = (at + stride.bytes, false);
            }
            at = ground;
        }
        lost
    }

    #[inline]
    fn stride(&self, cursor: &mut Cursor, space: &Space, at: Address) -> Option<Stride> {
        let skip = |bytes| Some(Stride { bytes, is_object: false });
        if let Some(gap) = self.gap_at(at) {
            return skip(gap.end.since(at));
        }
        if space.has_free_chunks
            && let Some(bytes) = self.free_chunk(cursor, at)
        {
            return skip(bytes);
        }
        match cursor.examine(at) {
            Ok(object) => {
                let least = if space.has_free_chunks { cursor.aligned(SMALLEST_CHUNK) } else { 0 };
                Some(Stride { bytes: object.size.max(least), is_object: !object.class.is_filler() })
            }
            Err(Flaw::Dormant(klass)) => skip(cursor.dormant_size(at, klass)?),
            Err(_) => None,
        }
    }

    #[inline]
    fn gap_at(&self, at: Address) -> Option<&Range<Address>> {
        self.gaps.get(self.gaps.partition_point(|gap| gap.end <= at)).filter(|gap| gap.start <= at)
    }

    /// The bytes of the free chunk of CMS that starts at `at`.
    fn free_chunk(&self, cursor: &Cursor, at: Address) -> Option<u64> {
        let first = cursor.reader.u64(at).ok()?;
        let words = if self.heap.references.compression.is_some() {
            // An unlocked mark word with a bit for "free", and the size above that.
            (first & 0x87 == 0x81).then_some(first >> 8)?
        } else {
            // The size, and an odd link where an object has its class.
            (cursor.reader.u64(at + 8).ok()? & 1 == 1).then_some(first)?
        };
        words.checked_mul(8).filter(|&bytes| bytes >= SMALLEST_CHUNK)
    }
}
