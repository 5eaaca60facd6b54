//! Counts the references to each node, up to three, while the second pass has the edges at hand.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::node_set::NodeSet;
use crate::Strength;
use crate::graph::{Node, targets};
use crate::processor::prefetch;

/// How far ahead among the edges memory is asked for.
const LOOKAHEAD: usize = 16;

pub(super) struct Referrers {
    /// The nodes that any edge leads to.
    pub referenced: NodeSet,
    /// The nodes that several strong edges lead to, or a thread's stack.
    pub shared: NodeSet,
    /// Those that more than two lead to.
    pub popular: NodeSet,
}

/// The counts of 64 neighbouring nodes.
#[derive(Default)]
#[repr(align(32))]
struct Word {
    /// The nodes with at least one, two and three strong edges.
    at_least: [AtomicU64; 3],
    weakly: AtomicU64,
}

impl Word {
    /// Adds one to each of these nodes. Reading first keeps the threads from contending for popular ones.
    #[inline(always)]
    fn add(&self, nodes: u64) {
        let mut carry = nodes & !self.at_least[2].load(Relaxed);
        for level in &self.at_least {
            if carry != 0 {
                carry &= level.fetch_or(carry, Relaxed);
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
        let mut distant = Vec::new();
        for (target, strength) in targets(edges) {
            match nearby.get_mut(target.get().wrapping_sub(base)) {
                Some(count) if strength == Strength::Strong => *count = *count << 1 | 1,
                _ => distant.push((target, strength)),
            }
        }
        for (place, &(target, strength)) in distant.iter().enumerate() {
            prefetch(&self.0, distant.get(place + LOOKAHEAD).map_or(0, |it| it.0.get() / 64));
            self.add_one(target, strength);
        }
        for (word, counts) in self.0.iter().skip(base / 64).zip(nearby.as_chunks::<64>().0) {
            (0..3).for_each(|level| word.add(bit_of_each(counts, level)));
        }
    }

    #[inline(always)]
    fn add_one(&self, target: Node, strength: Strength) {
        let (word, bit) = (&self.0[target.get() / 64], 1 << (target.0 % 64));
        match strength {
            Strength::Strong => word.add(bit),
            Strength::Local => (0..2).for_each(|_| word.add(bit)),
            _ => _ = word.weakly.fetch_or(bit, Relaxed),
        }
    }

    pub fn finish(self) -> Referrers {
        let set = |bits: fn(&Word) -> u64| NodeSet(self.0.iter().map(bits).collect());
        Referrers {
            referenced: set(|word| word.at_least[0].load(Relaxed) | word.weakly.load(Relaxed)),
            shared: set(|word| word.at_least[1].load(Relaxed)),
            popular: set(|word| word.at_least[2].load(Relaxed)),
        }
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
