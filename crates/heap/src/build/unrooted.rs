//! The structures that no root leads to.

use rustc_hash::FxHashMap;
use tenure_hprof::Type;

use super::node_set::NodeSet;
use crate::graph::{Graph, Node};
use crate::inferred::Unrooted;
use crate::tree::Shape;
use crate::{Amount, ClassIndex, ClassKind, Classes};

/// Healthy dumps lack the roots of a few small objects. Past both of these, something else is wrong.
const MIN_BYTES: u64 = 1 << 20;
const MIN_SHARE: u64 = 20;

/// The graph, with what its nodes are.
#[derive(Clone, Copy)]
pub(super) struct Objects<'a> {
    pub graph: Graph<'a>,
    pub shape_of: &'a dyn Fn(Node) -> Shape,
    pub classes: &'a Classes,
}

impl Objects<'_> {
    /// An `int[]` that nothing refers to cannot be told from the collector's filler.
    pub fn may_be_filler(&self, node: Node) -> bool {
        self.classes[(self.shape_of)(node).class].kind == ClassKind::Array(Type::Int)
    }

    /// The fewest nodes that lead to everything outside `reached`, filler apart: those that nothing
    /// refers to, and one of each cycle that nothing else refers to.
    pub fn heads(&self, reached: &NodeSet) -> Vec<Node> {
        let (graph, mut seen, mut heads) = (self.graph, reached.clone(), Vec::new());
        let outside = || reached.others(graph.nodes()).filter(|&node| node != Node::ROOT);
        let is_class = |node: &Node| node.get() <= self.classes.0.len();
        // Classes come last, so that a loader and its classes are known by an instance.
        let objects = outside().filter(|node| !is_class(node) && !self.may_be_filler(*node));
        for node in objects.chain(outside().take_while(is_class)) {
            if !seen.contains(node) {
                seen.insert_reachable(graph, node, |_| {});
                heads.push(node);
            }
        }
        // A later start may lead to an earlier one, but never the other way round.
        heads.reverse();
        seen = reached.clone();
        heads.retain(|&head| {
            let is_new = !seen.contains(head);
            seen.insert_reachable(graph, head, |_| {});
            is_new
        });
        heads
    }

    /// The class whose unreachable instances lead to most bytes, if much is unreachable.
    pub fn largest_unrooted(&self, reached: &NodeSet, total_bytes: u64) -> Option<Unrooted> {
        let (graph, shape_of) = (self.graph, self.shape_of);
        let is_much = |bytes: u64| bytes >= MIN_BYTES.max(total_bytes / MIN_SHARE);
        if !is_much(reached.others(graph.nodes()).map(|node| shape_of(node).size).sum()) {
            return None;
        }
        let mut seen = reached.clone();
        let mut by_class = FxHashMap::<ClassIndex, Vec<(u64, Node)>>::default();
        for head in self.heads(reached) {
            let mut bytes = 0;
            seen.insert_reachable(graph, head, |node| bytes += shape_of(node).size);
            by_class.entry(shape_of(head).class).or_default().push((bytes, head));
        }
        let bytes_of = |heads: &[(u64, Node)]| heads.iter().map(|&(bytes, _)| bytes).sum::<u64>();
        if !is_much(by_class.values().map(|heads| bytes_of(heads)).sum()) {
            return None;
        }
        let (_, heads) = by_class.into_iter().max_by_key(|(class, it)| (bytes_of(it), *class))?;

        let mut contents = FxHashMap::<ClassIndex, Amount>::default();
        seen = reached.clone();
        for &(_, head) in &heads {
            seen.insert_reachable(graph, head, |node| {
                let shape = shape_of(node);
                if !shape.is_class_object {
                    *contents.entry(shape.class).or_default() += Amount::one(shape.size);
                }
            });
        }
        let (count, largest) = (heads.len() as u64, heads.iter().max()?.1);
        Some(Unrooted { largest, count, contents: contents.into_iter().collect() })
    }
}
