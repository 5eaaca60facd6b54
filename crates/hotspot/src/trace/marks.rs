//! Two bits for every word of the heap: whether an object there was offered, and whether traced.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use tenure_vmstructs::Address;

use crate::collector::Spaces;

/// The unit of work: 64 pages of 4 KiB.
pub(super) const BLOCK: u64 = 1 << 18;
const WORDS: usize = BLOCK as usize / 8 / 64;
const WORDS_PER_PAGE: usize = WORDS / 64;

/// A position among the blocks that hold objects, in address order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockIndex(pub usize);

pub(super) struct Block {
    pub start: Address,
    /// The part that is in use.
    pub extent: Range<Address>,
    /// Held by the thread that traces here, which alone writes `traced`.
    pub owner: Mutex<()>,
    /// A bit for each page with offers that may not have been traced.
    pending: AtomicU64,
    offered: [AtomicU64; WORDS],
    traced: [AtomicU64; WORDS],
}

/// The addresses at which objects start.
pub struct Marks {
    base: Address,
    /// For each block of address space, one more than its index; zero where no objects are.
    directory: Vec<u32>,
    pub(super) blocks: Vec<Block>,
}

pub(super) enum Offer {
    Taken,
    /// The block had nothing pending, so it must be queued.
    Woke(BlockIndex),
    NotInHeap,
}

/// The positions of the set bits, rising.
#[inline]
pub(crate) fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

#[inline]
fn position(at: Address) -> (usize, u64) {
    ((at.0 % BLOCK / 512) as usize, 1 << (at.0 / 8 % 64))
}

impl Block {
    fn new(start: Address, extent: Range<Address>) -> Block {
        let empty = || [const { AtomicU64::new(0) }; WORDS];
        let (owner, pending) = Default::default();
        Block { start, extent, owner, pending, offered: empty(), traced: empty() }
    }

    /// For the owner: notes an object here as traced, unless it already was.
    #[inline]
    pub fn claim(&self, at: Address) -> bool {
        let (word, bit) = position(at);
        let traced = self.traced[word].load(Relaxed);
        self.traced[word].store(traced | bit, Relaxed);
        traced & bit == 0
    }

    /// For the owner: what was offered since the last call, and is not traced yet.
    pub fn take_offers(&self) -> impl Iterator<Item = Address> {
        let pages = set_bits(self.pending.swap(0, SeqCst));
        pages.flat_map(|page| page * WORDS_PER_PAGE..(page + 1) * WORDS_PER_PAGE).flat_map(|word| {
            self.addresses(word, self.offered[word].load(SeqCst) & !self.traced[word].load(Relaxed))
        })
    }

    #[inline]
    fn addresses(&self, word: usize, bits: u64) -> impl Iterator<Item = Address> + use<> {
        let first = self.start + 512 * word as u64;
        set_bits(bits).map(move |bit| first + 8 * bit as u64)
    }
}

impl Marks {
    pub(super) fn new(spaces: &Spaces) -> Marks {
        let hull = spaces.hull();
        let base = Address(hull.start.0 / BLOCK * BLOCK);
        let mut directory = vec![0; hull.end.since(base).div_ceil(BLOCK) as usize];
        let mut blocks: Vec<Block> = Vec::new();
        for piece in spaces.iter().flat_map(|space| pieces(space.start..space.end)) {
            let start = Address(piece.start.0 / BLOCK * BLOCK);
            match blocks.last_mut() {
                Some(last) if last.start == start => last.extent.end = piece.end,
                _ => blocks.push(Block::new(start, piece)),
            }
            directory[(start.since(base) / BLOCK) as usize] = blocks.len() as u32;
        }
        Marks { base, directory, blocks }
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The part of a block that is in use. Its last object may reach beyond.
    pub fn extent(&self, block: BlockIndex) -> Range<Address> {
        self.blocks[block.0].extent.clone()
    }

    /// The objects that start in a block, in address order.
    #[inline]
    pub fn objects(&self, block: BlockIndex) -> impl Iterator<Item = Address> {
        let block = &self.blocks[block.0];
        (0..WORDS).flat_map(|word| {
            block.addresses(
                word,
                block.traced[word].load(Relaxed) | block.offered[word].load(Relaxed),
            )
        })
    }

    pub(crate) fn is_traced(&self, at: Address) -> bool {
        let (word, bit) = position(at);
        self.block_at(at).is_some_and(|(_, block)| block.traced[word].load(Relaxed) & bit != 0)
    }

    #[inline]
    pub(super) fn offer(&self, at: Address) -> Offer {
        let Some((index, block)) = self.block_at(at) else { return Offer::NotInHeap };
        let (word, bit) = position(at);
        if block.offered[word].load(Relaxed) & bit != 0 {
            return Offer::Taken;
        }
        block.offered[word].fetch_or(bit, SeqCst);
        let page = 1 << (word / WORDS_PER_PAGE);
        if block.pending.load(SeqCst) & page == 0 && block.pending.fetch_or(page, SeqCst) == 0 {
            return Offer::Woke(index);
        }
        Offer::Taken
    }

    /// The first traced object in a range.
    #[inline]
    pub(super) fn first_traced(&self, range: Range<Address>) -> Option<Address> {
        let mut at = range.start;
        while at < range.end {
            let (word, bit) = position(at);
            let later = self.block_at(at)?.1.traced[word].load(Relaxed) & !(bit - 1);
            let first = Address(at.0 & !511);
            if later != 0 {
                return Some(first.words(later.trailing_zeros().into()))
                    .filter(|at| *at < range.end);
            }
            at = first + 512;
        }
        None
    }

    /// The last traced object in a range.
    pub(super) fn last_traced(&self, range: Range<Address>) -> Option<Address> {
        let groups = (range.start.0 / 512..range.end.0.div_ceil(512)).rev();
        groups.map(|group| Address(group * 512)).find_map(|first| {
            let (block, word) = (self.block_at(first)?.1, position(first).0);
            let traced = block.addresses(word, block.traced[word].load(Relaxed));
            traced.filter(|at| range.contains(at)).last()
        })
    }

    #[inline]
    fn block_at(&self, at: Address) -> Option<(BlockIndex, &Block)> {
        let entry = *self.directory.get((at.since(self.base) / BLOCK) as usize)?;
        let index = (entry as usize).wrapping_sub(1);
        self.blocks
            .get(index)
            .filter(|_| at.0.is_multiple_of(8))
            .map(|block| (BlockIndex(index), block))
    }
}

/// A range, cut where blocks meet.
pub(super) fn pieces(range: Range<Address>) -> impl Iterator<Item = Range<Address>> {
    (range.start.0 / BLOCK..range.end.0.div_ceil(BLOCK)).map(move |block| {
        Address(block * BLOCK).max(range.start)..Address((block + 1) * BLOCK).min(range.end)
    })
}
