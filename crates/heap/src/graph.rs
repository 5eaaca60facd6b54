//! The references between objects, as flat arrays.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::Column;
use crate::{ClassIndex, Heap, Object};

/// An object's number in the order of the file: the root above all roots, the classes, then the rest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Pod,
    Zeroable,
    Serialize,
    Deserialize,
)]
#[repr(transparent)]
pub(crate) struct Node(pub u32);

impl Node {
    pub const ROOT: Node = Node(0);
    /// In a list of edges, a value from here up is no node: it gives the strength of the next edge.
    const FIRST_MARKER: u32 = u32::MAX - 7;

    #[inline(always)]
    pub fn get(self) -> usize {
        self.0 as usize
    }

    pub fn of_class(class: ClassIndex) -> Node {
        Node(class.0 + 1)
    }

    pub fn marker(strength: Strength) -> Node {
        Node(Self::FIRST_MARKER + strength as u32)
    }

    #[inline(always)]
    pub fn as_marker(self) -> Option<Strength> {
        self.0.checked_sub(Self::FIRST_MARKER).map(|number| Strength::ALL[number as usize])
    }
}

/// How firmly a reference holds, the firmest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Strong,
    /// From a thread to what its stack holds. It is strong, but paths prefer fields, which last.
    Local,
    Soft,
    Weak,
    Finalizer,
    Phantom,
}

impl Strength {
    pub(crate) const ALL: [Strength; 6] = [
        Strength::Strong,
        Strength::Local,
        Strength::Soft,
        Strength::Weak,
        Strength::Finalizer,
        Strength::Phantom,
    ];

    /// Whether it comes from a `java.lang.ref.Reference`.
    #[inline]
    pub fn is_weak(self) -> bool {
        self > Strength::Local
    }
}

/// A reference from one object to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub from: Object,
    pub to: Object,
    pub strength: Strength,
}

/// Where each node's edges start is kept in 32 bits. These are the nodes at which that number wraps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Wraps(pub Vec<Node>);

impl Wraps {
    /// The edges of a node, from the low bits of its start and of the next node's.
    #[inline(always)]
    pub fn edges(&self, node: Node, start: u32, next_start: u32) -> Range<usize> {
        let high =
            if self.0.is_empty() { 0 } else { self.0.partition_point(|&wrap| wrap <= node) as u64 };
        let first = (high << 32 | u64::from(start)) as usize;
        first..first + next_start.wrapping_sub(start) as usize
    }
}

/// The whole graph, while the index is being built.
#[derive(Clone, Copy)]
pub(crate) struct Graph<'a> {
    pub starts: &'a [u32],
    pub edges: &'a [Node],
    pub wraps: &'a Wraps,
}

impl Graph<'_> {
    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn range(&self, node: Node) -> Range<usize> {
        self.wraps.edges(node, self.starts[node.get()], self.starts[node.get() + 1])
    }
}

/// The targets in a list of edges, each with its strength.
#[inline(always)]
pub(crate) fn targets(edges: &[Node]) -> impl Iterator<Item = (Node, Strength)> {
    let mut edges = edges.iter().copied();
    std::iter::from_fn(move || {
        let edge = edges.next()?;
        Some(match edge.as_marker() {
            None => (edge, Strength::Strong),
            Some(strength) => (edges.next()?, strength),
        })
    })
}

/// Finds the edges that may lead to some nodes, among many that do not.
struct Sieve {
    nodes: Vec<Node>,
    /// By a node's low bits.
    maybe: Box<[bool; Sieve::FILTER]>,
}

impl Sieve {
    const FILTER: usize = 1 << 15;
    /// Up to so many nodes are compared with a whole piece at a time, which the compiler vectorizes.
    const FEW: usize = 4;
    const PIECE: usize = 256;

    fn new(nodes: Vec<Node>) -> Sieve {
        let mut maybe = Box::new([false; Self::FILTER]);
        nodes.iter().for_each(|node| maybe[node.get() % Self::FILTER] = true);
        Sieve { nodes, maybe }
    }

    fn places(&self, edges: &[Node]) -> Vec<usize> {
        let (mut places, passes) =
            (Vec::new(), |edge: &Node| self.maybe[edge.get() % Self::FILTER]);
        for (first, piece) in (0..).step_by(Self::PIECE).zip(edges.chunks(Self::PIECE)) {
            let has = |node: &Node| piece.iter().fold(false, |any, edge| any | (edge == node));
            let is_promising = match self.nodes.len() <= Self::FEW {
                true => self.nodes.iter().any(has),
                false => piece.iter().fold(false, |any, edge| any | passes(edge)),
            };
            if is_promising {
                places.extend((first..).zip(piece).filter(|it| passes(it.1)).map(|it| it.0));
            }
        }
        places
    }
}

impl Column<u64> {
    /// For a column with a bit for each node.
    #[inline]
    pub(crate) fn has(&self, node: Node) -> bool {
        self.get(node.get() / 64) >> (node.0 % 64) & 1 != 0
    }
}

impl Heap {
    /// What an object refers to. Edges to its class are left out where that class is a root.
    pub fn references(&self, from: Object) -> impl Iterator<Item = Link> {
        self.check_cancel();
        let edges = self.columns.edges.slice(self.edge_range(self.node(from)));
        targets(edges).map(move |(to, strength)| Link { from, to: self.object(to), strength })
    }

    /// The elements of an object array that are not null.
    pub fn elements(&self, array: Object) -> impl Iterator<Item = Object> {
        let class = self.class_of(array);
        let has_class_edge = self.classes()[class].recorded
            && self.root_kinds(self.class_object(class)).next().is_none();
        self.references(array).skip(has_class_edge.into()).map(|link| link.to)
    }

    /// Every reference to any of these objects, in the order of the file. It reads the whole graph, so ask once.
    pub fn referrers(&self, objects: &[Object]) -> Vec<Link> {
        const NODES_PER_TASK: usize = 1 << 16;
        let wanted: FxHashMap<Node, Object> =
            objects.iter().map(|&object| (self.node(object), object)).collect();
        let sieve = Sieve::new(wanted.keys().copied().collect());
        let nodes = self.columns.starts.len() - 1;
        let links = (0..nodes).into_par_iter().step_by(NODES_PER_TASK).flat_map_iter(|first| {
            self.check_cancel();
            let last = (first + NODES_PER_TASK).min(nodes) - 1;
            let range =
                self.edge_range(Node(first as u32)).start..self.edge_range(Node(last as u32)).end;
            let edges = self.columns.edges.slice(range.clone());
            let (mut links, mut from) = (Vec::new(), first);
            for place in sieve.places(edges) {
                let Some(&to) = wanted.get(&edges[place]) else { continue };
                from = self.source_of_edge(range.start + place, from..last);
                let strength = place
                    .checked_sub(1)
                    .and_then(|before| edges[before].as_marker())
                    .unwrap_or(Strength::Strong);
                links.push(Link { from: self.object(Node(from as u32)), to, strength });
            }
            links
        });
        let mut links: Vec<Link> = links.collect();
        links.dedup();
        links
    }

    /// The first of these nodes whose edges end after `place`, or else the one after them.
    fn source_of_edge(&self, place: usize, mut nodes: Range<usize>) -> usize {
        while !nodes.is_empty() {
            let middle = nodes.start.midpoint(nodes.end);
            nodes = if self.edge_range(Node(middle as u32)).end <= place {
                middle + 1..nodes.end
            } else {
                nodes.start..middle
            };
        }
        nodes.start
    }

    /// The object before this one on a shortest path from the roots; `None` for a root or garbage.
    ///
    /// Paths over fields come first, then those from a thread's stack, then soft, weak and so on.
    pub fn holder(&self, object: Object) -> Option<Object> {
        let holder = match &self.other_holders {
            None => self.is_reachable(object).then(|| self.columns.holders.get(object.get())),
            Some(holders) => holders.get(object.get()).copied().flatten(),
        };
        holder.filter(|&holder| holder != Object::ROOT)
    }

    /// False for garbage, and for what only a `Reference` or an inferred or guessed root holds.
    pub fn is_strongly_held(&self, object: Object) -> bool {
        object != Object::ROOT && self.columns.strong.has(self.node(object))
    }

    #[inline]
    pub(crate) fn edge_range(&self, node: Node) -> Range<usize> {
        self.meta.wraps.edges(
            node,
            self.columns.starts.get(node.get()),
            self.columns.starts.get(node.get() + 1),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edge_ranges_pass_four_billion() {
        let wraps = Wraps(vec![Node(8)]);
        assert_eq!(wraps.edges(Node(7), u32::MAX - 1, 3), 0xffff_fffe..0x1_0000_0003);
        assert_eq!(wraps.edges(Node(8), 3, 5), 0x1_0000_0003..0x1_0000_0005);
    }
}
