//! Numbers the members of a set of nodes, and the other nodes, by counting bits.

use bytemuck::{Pod, Zeroable};

use crate::graph::Node;

/// Which of 64 neighbouring nodes are members.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RankWord {
    pub bits: u64,
    /// The members in all earlier words.
    pub before: u64,
}

/// How many nodes of its kind come before a node.
pub(crate) enum Rank {
    Member(usize),
    Other(usize),
}

impl RankWord {
    #[inline(always)]
    pub fn contains(self, node: Node) -> bool {
        self.bits >> (node.0 % 64) & 1 != 0
    }

    #[inline(always)]
    pub fn members_before(self, node: Node) -> usize {
        self.before as usize + (self.bits & ((1 << (node.0 % 64)) - 1)).count_ones() as usize
    }

    #[inline(always)]
    pub fn rank(self, node: Node) -> Rank {
        let members = self.members_before(node);
        if self.contains(node) { Rank::Member(members) } else { Rank::Other(node.get() - members) }
    }
}

/// The node that is [`Rank::Other`] with this number, given each of so many words.
pub(crate) fn other_at(rank: usize, words: usize, word: impl Fn(usize) -> RankWord) -> Node {
    let others_before = |place: usize| 64 * place - word(place).before as usize;
    let (mut low, mut high) = (0, words);
    while high - low > 1 {
        let middle = low.midpoint(high);
        *if others_before(middle) <= rank { &mut low } else { &mut high } = middle;
    }
    let others = (others_before(low)..rank).fold(!word(low).bits, |bits, _| bits & (bits - 1));
    Node(64 * low as u32 + others.trailing_zeros())
}
