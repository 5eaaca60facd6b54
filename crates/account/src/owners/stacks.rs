//! The stacks of all threads, Java or not.
//!
//! The C library puts a thread's descriptor at the top of its stack. That points into itself,
//! and further on holds the start and size of the whole block.

use std::iter::successors;
use std::ops::Range;

use super::Space;
use crate::PartName::ThreadStacks;
use crate::claims::Claims;
use crate::resident::PAGE;

/// On AArch64, the thread-local variables lie between the descriptor and the top.
const MAX_DESCRIPTOR_DEPTH: u64 = 2 * PAGE;
/// With musl, and on x86-64, a descriptor starts with its own address. With glibc, a word in it
/// points to the thread-specific values, which take so many bytes just before that word.
const DISTANCES_TO_ITSELF: [u64; 2] = [0, 512];
/// The guard pages of the stack above can be part of this stack's mapping, and so lie above its top.
const MAX_GUARD_SIZE: u64 = 64 << 10;
/// How far above a guard page a descriptor is sought, when it is not at the mapping's end.
const MAX_MERGED_STACK_SIZE: u64 = 16 << 20;

/// Returns the stacks in address order.
pub fn claim(space: &Space, claims: &mut Claims) -> Vec<Range<u64>> {
    let mut stacks = Vec::new();
    for piece in space.anonymous().flat_map(|mapping| claims.gaps(mapping)) {
        // From glibc 2.42 on a guard page needs no mapping of its own, so one mapping can hold
        // several stacks. They are found from the top down.
        let below = |top: u64| {
            let last_page = top.checked_sub(PAGE).filter(|&page| page >= piece.start)?;
            let under_guard = last_page.saturating_sub(MAX_GUARD_SIZE).max(piece.start)..last_page;
            topped_by(space, last_page)
                .or_else(|| topped_by(space, space.resident.pages(under_guard).last()?))
        };
        let from_top: Vec<_> = successors(below(piece.end), |stack| below(stack.start)).collect();
        // Before Linux 6.7 a stack and the memory above it can be one mapping.
        let reach = if is_guarded(space, piece.start) { MAX_MERGED_STACK_SIZE } else { 0 };
        let rest = from_top.last().map_or(piece.end, |lowest| lowest.start.max(piece.start));
        let mut near_guard =
            space.resident.pages(piece.start..rest.min(piece.start.saturating_add(reach)));
        stacks.extend(near_guard.find_map(|page| topped_by(space, page)));
        stacks.extend(from_top.into_iter().rev());
    }
    // The first thread's is the kernel's work, and lies above every other mapping.
    stacks.extend(space.anonymous().next_back());
    stacks.iter().for_each(|stack| claims.claim(stack.clone(), ThreadStacks));
    stacks
}

fn is_guarded(space: &Space, start: u64) -> bool {
    let below = space.mappings.binary_search_by_key(&start, |mapping| mapping.end);
    below.is_ok_and(|index| !space.mappings[index].writable && space.mappings[index].path.is_none())
}

/// The stack whose highest page this is.
fn topped_by(space: &Space, page: u64) -> Option<Range<u64>> {
    let top = page.checked_add(PAGE)?;
    let start = top.checked_sub(MAX_DESCRIPTOR_DEPTH)?;
    let words = space.words(start, MAX_DESCRIPTOR_DEPTH as usize / 8);
    let is_own = |(&word, at): (&u64, u64)| DISTANCES_TO_ITSELF.contains(&at.wrapping_sub(word));
    let descriptor = words.iter().zip((start..top).step_by(8)).position(is_own)?;
    let is_block =
        |pair: &&[u64]| pair[0].is_multiple_of(PAGE) && pair[0].checked_add(pair[1]) == Some(top);
    let mut blocks = words[descriptor..].windows(2).filter(is_block).map(|pair| pair[0]..top);
    blocks.find(|block| block.start > 0 && !block.is_empty())
}
