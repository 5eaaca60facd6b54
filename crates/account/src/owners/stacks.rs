//! The stacks of all threads, Java or not.
//!
//! The C library puts a thread's descriptor at the top of its stack. That starts with its own
//! address, as the x86-64 ABI demands, and somewhere holds the start and size of the whole block.

use std::ops::Range;

use super::Space;
use crate::PartName::ThreadStacks;
use crate::claims::Claims;
use crate::resident::PAGE;

/// How far above a guard page a descriptor is sought, when it is not at the mapping's end.
const MAX_MERGED_STACK_SIZE: u64 = 16 << 20;

/// Returns the stacks in address order.
pub fn claim(space: &Space, claims: &mut Claims) -> Vec<Range<u64>> {
    let mut stacks = Vec::new();
    for piece in space.anonymous().flat_map(|mapping| claims.gaps(mapping)) {
        let last_page = piece.end.saturating_sub(PAGE);
        // Before Linux 6.7 a stack and the memory above it can be one mapping.
        let reach = if is_guarded(space, piece.start) { MAX_MERGED_STACK_SIZE } else { 0 };
        let near_guard = piece.start..last_page.min(piece.start.saturating_add(reach));
        match topped_by(space, last_page) {
            Some(stack) if stack.start <= piece.start => stacks.push(stack),
            at_end => {
                let mut pages = space.resident.pages(near_guard);
                stacks.extend(pages.find_map(|page| topped_by(space, page)));
                stacks.extend(at_end);
            }
        }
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
    let (words, top) = (space.words(page, PAGE as usize / 8), page.checked_add(PAGE)?);
    let descriptor = words.iter().zip((page..top).step_by(8)).position(|(&word, at)| word == at)?;
    let is_block =
        |pair: &&[u64]| pair[0].is_multiple_of(PAGE) && pair[0].checked_add(pair[1]) == Some(top);
    let mut blocks = words[descriptor..].windows(2).filter(is_block).map(|pair| pair[0]..top);
    blocks.find(|block| block.start > 0 && !block.is_empty())
}
