//! Sets of nodes, as bitmaps.

use std::ops::Range;

use crate::graph::{Graph, Node, targets};
use crate::rank::RankWord;

#[derive(Clone)]
pub(super) struct NodeSet(pub Vec<u64>);

impl NodeSet {
    pub fn new(nodes: usize) -> NodeSet {
        NodeSet(vec![0; nodes.div_ceil(64)])
    }

    #[inline(always)]
    pub fn contains(&self, node: Node) -> bool {
        self.0[node.get() / 64] >> (node.0 % 64) & 1 != 0
    }

    /// Whether it was new.
    #[inline(always)]
    pub fn insert(&mut self, node: Node) -> bool {
        let (word, bit) = (&mut self.0[node.get() / 64], 1 << (node.0 % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    /// Adds `start` and all that it leads to outside the set, and tells `added` of each.
    pub fn insert_reachable(&mut self, graph: Graph, start: Node, mut added: impl FnMut(Node)) {
        let mut pending = Vec::from_iter(self.insert(start).then_some(start));
        while let Some(node) = pending.pop() {
            added(node);
            let held = targets(&graph.edges[graph.range(node)]).map(|(target, _)| target);
            pending.extend(held.filter(|&target| self.insert(target)));
        }
    }

    pub fn without(&self, other: &NodeSet) -> NodeSet {
        NodeSet(self.0.iter().zip(&other.0).map(|(own, other)| own & !other).collect())
    }

    /// The nodes below `limit` that are not in the set.
    pub fn others(&self, limit: usize) -> impl Iterator<Item = Node> {
        nodes_in(self.0.iter().map(|word| !word)).take_while(move |node| node.get() < limit)
    }

    pub fn ranked(&self) -> RankedSet {
        let mut len = 0;
        let word = |&bits: &u64| {
            let before = len as u64;
            len += bits.count_ones() as usize;
            RankWord { bits, before }
        };
        RankedSet { words: self.0.iter().map(word).collect(), len }
    }
}

/// A set whose members are numbered from 0, in the order of the file.
pub(super) struct RankedSet {
    pub words: Vec<RankWord>,
    pub len: usize,
}

impl RankedSet {
    #[inline(always)]
    pub fn contains(&self, node: Node) -> bool {
        self.words[node.get() / 64].contains(node)
    }

    #[inline(always)]
    pub fn rank(&self, member: Node) -> usize {
        self.words[member.get() / 64].members_before(member)
    }

    pub fn members(&self) -> impl Iterator<Item = Node> {
        nodes_in(self.words.iter().map(|word| word.bits))
    }

    /// The members in some of the words, each after its rank.
    pub fn members_in(&self, words: Range<usize>) -> impl Iterator<Item = (Node, Node)> {
        let (first_rank, first_node) = (self.words[words.start].before, 64 * words.start);
        let members = nodes_in(self.words[words].iter().map(|word| word.bits));
        (first_rank as u32..).map(Node).zip(members.map(move |it| Node(it.0 + first_node as u32)))
    }
}

/// The places of the bits that are set.
pub(super) fn nodes_in(words: impl Iterator<Item = u64>) -> impl Iterator<Item = Node> {
    words.enumerate().flat_map(|(place, mut bits)| {
        std::iter::from_fn(move || {
            let node = (bits != 0).then(|| Node(64 * place as u32 + bits.trailing_zeros()));
            bits &= bits.wrapping_sub(1);
            node
        })
    })
}
