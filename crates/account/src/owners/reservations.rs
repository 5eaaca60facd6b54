//! Metaspace and the collector's tables: what the JVM maps for itself and exports no list of.
//!
//! Every such mapping is described by a start beside an end or a size, in one of libjvm's variables
//! or in a structure a few pointers away. Metaspace is the one kind that holds C++ objects.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use super::{Space, malloc};
use crate::PartName::{self, CodeCache, GcStructures, MallocInUse, Metaspace};
use crate::claims::Claims;
use crate::hotspot::HotSpot;
use crate::resident::PAGE;

/// The pointers followed from a variable, or from the last structure that described a mapping.
const MAX_HOPS: u32 = 3;
const MAX_STRUCTURES: usize = 200_000;
const MAX_STRUCTURE_SIZE: u64 = 256 << 10;
/// What is read of a structure when the allocator does not tell its size.
const TYPICAL_STRUCTURE: u64 = 1 << 10;
const MAX_VARIABLES_SIZE: u64 = 64 << 20;
/// The JVM's size of a stack leaves out the C library's guard.
const MAX_GUARD_SIZE: u64 = 64 << 10;
const PAGES_SAMPLED: usize = 4;

struct Reservation {
    range: Range<u64>,
    /// The structure gave it as a start, then an end or a size in bytes.
    is_plain: bool,
    /// The structure also points at generated code, of which this is then the index.
    is_beside_code: bool,
    /// The structure gave it twice, as that of a metaspace mapping does.
    is_confirmed: bool,
}

struct Search<'a> {
    space: &'a Space<'a>,
    claims: &'a Claims,
    stacks: &'a [Range<u64>],
    knows_malloc: bool,
}

/// The mappings that are given as a start, then an end or a size in bytes. Returns the others.
pub fn claim_plain(
    space: &Space,
    hotspot: &HotSpot,
    stacks: &[Range<u64>],
    knows_malloc: bool,
    claims: &mut Claims,
) -> Vec<Range<u64>> {
    let libjvm = hotspot.data();
    let mut found = Search { space, claims, stacks, knows_malloc }.run(&libjvm);
    // The smallest first: two starts side by side look like one mapping that spans several.
    // But metaspace comes before its own chunks, which can pass for the collector's tables.
    found.sort_by_cached_key(|it| {
        let is_metaspace =
            it.is_plain && it.is_confirmed && holds_metadata(space, &it.range, &libjvm);
        (!is_metaspace, it.range.end - it.range.start, it.range.start)
    });
    let (plain, others): (Vec<_>, _) = found.into_iter().partition(|it| it.is_plain);
    for Reservation { range, is_beside_code, .. } in plain {
        let owner = match claims.owner(range.start) {
            Some(owner) => owner,
            None if holds_metadata(space, &range, &libjvm) => Metaspace,
            None if is_beside_code => CodeCache,
            None => GcStructures,
        };
        let covers_chunk = || {
            let mut gaps = claims.gaps(range.clone()).into_iter();
            gaps.any(|gap| malloc::mapped_chunk(space, gap.start).is_some())
        };
        if !covers_chunk() {
            claim_unless_taken(range, owner, claims);
        }
    }
    others.into_iter().map(|it| it.range).collect()
}

/// Tables whose size stands first, or is in words. A reading is wrong if it runs into another owner.
pub fn claim_others(readings: Vec<Range<u64>>, claims: &mut Claims) {
    readings.into_iter().for_each(|range| claim_unless_taken(range, GcStructures, claims));
}

fn claim_unless_taken(range: Range<u64>, owner: PartName, claims: &mut Claims) {
    if claims.touching(range.clone()).all(|(_, other)| other == owner) {
        claims.claim(range, owner);
    }
}

/// Classes and methods start with a pointer to a vtable in libjvm.
fn holds_metadata(space: &Space, range: &Range<u64>, libjvm: &[Range<u64>]) -> bool {
    let pages = space.resident.pages(range.clone());
    let stride = (space.resident.bytes_in(range.clone()) / PAGE) as usize / PAGES_SAMPLED;
    let is_vtable = |word: &u64| libjvm.iter().any(|data| data.contains(word));
    let first = space.resident.pages(range.clone()).take(PAGES_SAMPLED);
    (first.chain(pages.step_by(stride.max(1))))
        .any(|page| space.words(page, PAGE as usize / 8).iter().any(is_vtable))
}

impl Search<'_> {
    fn run(&self, variables: &[Range<u64>]) -> Vec<Reservation> {
        let mut pending: VecDeque<_> = (variables.iter())
            .map(|data| (data.start & !7, (data.end - data.start).min(MAX_VARIABLES_SIZE), 0))
            .collect();
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some((start, length, hops)) = pending.pop_front() {
            let words = self.space.words(start, length as usize / 8);
            let described = self.described_in(&words, hops > 0);
            // Metaspace's mappings are a linked list of any length.
            let hops = if described.iter().any(|it| it.is_plain) { hops.min(1) } else { hops };
            found.extend(described);
            for &pointer in words.iter().filter(|_| hops < MAX_HOPS) {
                if self.is_allocated(pointer) && seen.len() < MAX_STRUCTURES && seen.insert(pointer)
                {
                    pending.extend(self.length_of(pointer).map(|it| (pointer, it, hops + 1)));
                }
            }
        }
        found
    }

    fn is_allocated(&self, pointer: u64) -> bool {
        let owner = self.knows_malloc.then_some(MallocInUse);
        pointer >= PAGE
            && pointer.is_multiple_of(16)
            && self.space.resident.bytes_in(pointer..pointer.saturating_add(1)) > 0
            && self.claims.owner(pointer) == owner
    }

    fn length_of(&self, structure: u64) -> Option<u64> {
        match self.knows_malloc {
            true => {
                malloc::block_size(self.space, structure).filter(|&it| it <= MAX_STRUCTURE_SIZE)
            }
            false => Some(TYPICAL_STRUCTURE),
        }
    }

    fn described_in(&self, words: &[u64], is_one_structure: bool) -> Vec<Reservation> {
        let mut found = Vec::<Reservation>::new();
        for (index, &start) in words.iter().enumerate() {
            if start == 0 || !start.is_multiple_of(PAGE) || !self.is_vacant(start, PAGE) {
                continue;
            }
            let before = index.checked_sub(1).map_or(0, |index| words[index]);
            let after = words.get(index + 1).copied().unwrap_or(0);
            if self.is_stack_top(start, after) {
                continue;
            }
            let is_beside_code = is_one_structure
                && self.knows_malloc
                && words[..index].iter().rev().take(32).any(|&word| {
                    word.is_multiple_of(PAGE) && self.claims.owner(word) == Some(CodeCache)
                });
            let earlier = if is_one_structure { found.len() } else { 0 };
            let plain = [after.wrapping_sub(start), after].map(|bytes| (bytes, true));
            let other = [before, after.wrapping_mul(8), before.wrapping_mul(8)];
            for (bytes, is_plain) in plain.into_iter().chain(other.map(|bytes| (bytes, false))) {
                if bytes.is_multiple_of(PAGE) && self.is_vacant(start, bytes) {
                    let range = start..start + bytes;
                    let same =
                        found[..earlier].iter_mut().rev().take(32).filter(|it| it.range == range);
                    same.for_each(|it| it.is_confirmed = true);
                    found.push(Reservation {
                        range,
                        is_plain,
                        is_beside_code,
                        is_confirmed: false,
                    });
                }
            }
        }
        found
    }

    fn is_vacant(&self, start: u64, bytes: u64) -> bool {
        start.checked_add(bytes).is_some_and(|end| {
            self.space.is_anonymous(&(start..end))
                && self.claims.touching(start..end).next().is_none()
        })
    }

    /// A thread notes the top of its stack, which is also the start of whatever lies above.
    fn is_stack_top(&self, address: u64, next_word: u64) -> bool {
        self.stacks.binary_search_by_key(&address, |stack| stack.end).is_ok_and(|index| {
            let bottom = self.stacks[index].start;
            bottom.abs_diff(address.wrapping_sub(next_word)) <= MAX_GUARD_SIZE
                || bottom.abs_diff(next_word) <= MAX_GUARD_SIZE
        })
    }
}
