//! A set of nodes, as a bitmap.

use crate::graph::{Graph, Node, targets};

#[derive(Clone)]
pub(super) struct NodeSet(Vec<u64>);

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

    /// The nodes below `limit` that are not in the set.
    pub fn others(&self, limit: usize) -> impl Iterator<Item = Node> {
        let words = (0..).step_by(64).zip(&self.0).filter(|&(_, &word)| word != u64::MAX);
        let nodes = words.flat_map(|(first, _): (u32, _)| (first..first + 64).map(Node));
        nodes.filter(move |&node| node.get() < limit && !self.contains(node))
    }

    pub fn words(&self) -> &[u64] {
        &self.0
    }
}
