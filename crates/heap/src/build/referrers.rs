//! Counts the references to each node, up to two, while the second pass has the edges at hand.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::node_set::NodeSet;
use crate::Strength;
use crate::graph::{Node, targets};

pub(super) struct Referrers {
    /// The nodes that any edge leads to.
    pub referenced: NodeSet,
    /// The nodes that several strong edges lead to, or a thread's stack.
    pub shared: NodeSet,
}

/// The counts of 64 neighbouring nodes.
#[derive(Default)]
struct Word {
    once: AtomicU64,
    twice: AtomicU64,
    weakly: AtomicU64,
}

impl Word {
    /// Reading first keeps the threads from contending for the words of popular nodes.
    #[inline(always)]
    fn add(&self, once: u64, twice: u64) {
        if once & !self.twice.load(Relaxed) != 0 {
            let twice = twice | self.once.fetch_or(once, Relaxed) & once;
            if twice != 0 {
                self.twice.fetch_or(twice, Relaxed);
            }
        }
    }
}

pub(super) struct Counter(Vec<Word>);

impl Counter {
    pub fn new(nodes: usize) -> Counter {
        Counter(std::iter::repeat_with(Word::default).take(nodes.div_ceil(64)).collect())
    }

    /// Counts the edges of so many nodes from `first` on. Most lead to one of those, and need no
    /// atomic instruction.
    pub fn add(&self, first: Node, nodes: usize, edges: &[Node]) {
        let base = first.get() / 64 * 64;
        let mut nearby = vec![0u8; (first.get() + nodes).next_multiple_of(64) - base];
        for (target, strength) in targets(edges) {
            match nearby.get_mut(target.get().wrapping_sub(base)) {
                Some(count) if strength == Strength::Strong => *count = *count << 1 | 1,
                _ => self.add_one(target, strength),
            }
        }
        for (word, counts) in self.0.iter().skip(base / 64).zip(nearby.as_chunks::<64>().0) {
            word.add(bit_of_each(counts, 0), bit_of_each(counts, 1));
        }
    }

    #[inline(always)]
    fn add_one(&self, target: Node, strength: Strength) {
        let (word, bit) = (&self.0[target.get() / 64], 1 << (target.0 % 64));
        match strength {
            Strength::Strong => word.add(bit, 0),
            Strength::Local => word.add(bit, bit),
            _ => _ = word.weakly.fetch_or(bit, Relaxed),
        }
    }

    pub fn finish(self) -> Referrers {
        let sets = |word: Word| {
            (word.once.into_inner() | word.weakly.into_inner(), word.twice.into_inner())
        };
        let (referenced, shared) = self.0.into_iter().map(sets).unzip();
        Referrers { referenced: NodeSet(referenced), shared: NodeSet(shared) }
    }
}

/// One bit from each of 64 bytes, with the first byte's lowest.
fn bit_of_each(bytes: &[u8; 64], bit: u32) -> u64 {
    const LOWEST_BITS: u64 = 0x0101_0101_0101_0101;
    // Multiplying by this moves the lowest bit of each byte into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    bytes.as_chunks::<8>().0.iter().rev().fold(0, |bits, &eight| {
        bits << 8 | (u64::from_le_bytes(eight) >> bit & LOWEST_BITS).wrapping_mul(GATHER) >> 56
    })
}
