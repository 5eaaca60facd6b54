//! Anonymous mappings, which can be unmapped piece by piece.
//!
//! All are recorded: a stack costs no more than the system call, and a small mapping can grow.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use tenure_recording::{BlockId, NativeFreed};

use super::unless_ours;
use crate::lock;

/// More than the kernel's default limit on a process.
const MAX_PIECES: usize = 100_000;

#[derive(Default)]
pub struct Mappings {
    /// The end and the owner of each piece, by its start.
    pieces: BTreeMap<u64, (u64, BlockId)>,
    bytes_left: HashMap<BlockId, u64>,
}

impl Mappings {
    /// False if there is no room.
    fn add(&mut self, pages: Range<u64>, block: BlockId) -> bool {
        let has_room = self.pieces.len() < MAX_PIECES;
        if has_room {
            self.pieces.insert(pages.start, (pages.end, block));
            self.bytes_left.insert(block, pages.end - pages.start);
        }
        has_room
    }

    fn owner(&self, at: u64) -> Option<BlockId> {
        let (_, &(end, block)) = self.pieces.range(..=at).next_back()?;
        (at < end).then_some(block)
    }

    /// Takes `pages` from every block, or `only` from one.
    fn remove(&mut self, pages: Range<u64>, only: Option<BlockId>) -> Vec<NativeFreed> {
        let before = self.pieces.range(..pages.end).rev().map(|(&start, &piece)| (start, piece));
        let touched = before.take_while(|&(_, (end, _))| end > pages.start);
        let touched: Vec<_> =
            touched.filter(|(_, (_, it))| only.is_none_or(|only| only == *it)).collect();
        let cut = |(start, (end, block)): (u64, (u64, BlockId))| {
            self.pieces.remove(&start);
            let rests =
                [start..pages.start, pages.end..end].into_iter().filter(|it| !it.is_empty());
            self.pieces.extend(rests.map(|rest| (rest.start, (rest.end, block))));
            let gone = end.min(pages.end) - start.max(pages.start);
            let left = self.bytes_left.remove(&block).unwrap_or_default().saturating_sub(gone);
            self.bytes_left.extend((left > 0).then_some((block, left)));
            NativeFreed { block, left }
        };
        touched.into_iter().map(cut).collect()
    }
}

/// The kernel has mapped memory that belongs to no file.
pub fn mapped(function: &'static str, pages: Range<u64>) {
    let size = pages.end - pages.start;
    unless_ours(|session, blocks| {
        blocks.sample(session, function, size, size, |id| lock(&blocks.mappings).add(pages, id));
    });
}

pub fn unmapped(pages: Range<u64>, only: Option<BlockId>) {
    unless_ours(|session, blocks| {
        let changes = lock(&blocks.mappings).remove(pages, only);
        changes.into_iter().for_each(|change| session.journal().write(change));
    });
}

/// Runs `remap`. The kernel does not say whether a mapping has a file, so only a known one is followed.
pub fn remapped(
    old: Option<Range<u64>>,
    remap: impl FnOnce() -> Option<Range<u64>>,
) -> Option<Range<u64>> {
    let mut block = None;
    unless_ours(|_, blocks| {
        block = old.as_ref().and_then(|old| lock(&blocks.mappings).owner(old.start));
    });
    let new = remap()?;
    unmapped(new.clone(), None);
    if let Some(old) = old.filter(|_| block.is_some()) {
        // Another thread may have mapped the old place by now.
        unmapped(old, block);
        mapped("mremap", new.clone());
    }
    Some(new)
}
