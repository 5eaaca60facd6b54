//! Lists the inner nodes below one node in preorder, and notes the edges that leave them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicUsize};

use super::Run;
use super::exits::{ExitKind, Exits, START};
use crate::Strength;
use crate::build::node_set::{NodeSet, RankedSet};
use crate::graph::{Graph, Node};
use crate::processor::prefetch;

/// Below one child of the start, a walk follows at most so many edges and defers the rest. That
/// shares a large tree among the threads, and lets a count fit 16 bits.
const MAX_EDGES: usize = 1 << 13;
/// A node with more edges is deferred at once, so that each of its children has the whole allowance.
const MAX_EDGES_OF_NODE: usize = 256;
/// A thread takes so many positions at a time.
const BLOCK: usize = 32 * MAX_EDGES;
/// How far ahead in a long array memory is asked for.
const LOOKAHEAD: usize = 6;

/// The positions that so many walkers may take for so many nodes, with the unused end of each block.
pub(super) fn positions_for(nodes: usize, walkers: usize) -> usize {
    1 + (nodes.div_ceil(BLOCK - MAX_EDGES) + walkers) * BLOCK
}

/// What the walkers share.
pub(super) struct Walks<'a> {
    pub graph: Graph<'a>,
    pub heads: &'a RankedSet,
    /// The same set, in half the memory.
    pub head_bits: &'a NodeSet,
    /// The heads with more than two referrers. Edges to the others are all needed.
    pub popular: &'a NodeSet,
    /// By position.
    pub nodes: &'a [AtomicU32],
    /// By position: the walked nodes of the subtree.
    pub counts: &'a [AtomicU16],
    pub next_block: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Walker {
    free: Range<usize>,
    /// The ancestors of the current node, each with its position and the edges that it has left.
    stack: Vec<(usize, Range<usize>)>,
    pub exits: Exits,
}

impl Walker {
    /// Follows these edges of `start`, which is `owner` in the reduced graph.
    pub fn walk(
        &mut self,
        walks: &Walks,
        (owner, start): (Node, Node),
        mut edges: Range<usize>,
        runs: &mut Vec<Run>,
    ) {
        self.exits.begin();
        let mut first = self.free.start;
        while !edges.is_empty() {
            if edges.len() > 2 * LOOKAHEAD {
                prefetch_ahead(walks, edges.start);
            }
            let from = Source { start, position: START, depth: 0 };
            let Some(child) = follow(walks, &mut edges, from, self.free.start, &mut self.exits)
            else {
                continue;
            };
            if self.free.len() <= MAX_EDGES {
                runs.extend(Run::new(owner, first..self.free.start));
                first = START + 1 + BLOCK * walks.next_block.fetch_add(1, Relaxed);
                self.free = first..first + BLOCK;
            }
            self.walk_child(walks, start, child);
        }
        runs.extend(Run::new(owner, first..self.free.start));
    }

    fn walk_child(&mut self, walks: &Walks, start: Node, mut node: Node) {
        let (mut next, mut allowance) = (self.free.start, MAX_EDGES);
        let (mut position, mut edges) = (START, 0..0);
        'walk: loop {
            walks.nodes[next].store(node.0, Relaxed);
            walks.counts[next].store(1, Relaxed);
            let own_edges = walks.graph.range(node);
            if own_edges.len() > allowance.min(MAX_EDGES_OF_NODE) {
                self.exits.add(next, next + 1, ExitKind::Deferred);
            } else if !own_edges.is_empty() {
                allowance -= own_edges.len();
                self.stack.push((position, std::mem::replace(&mut edges, own_edges)));
                position = next;
            }
            next += 1;
            node = loop {
                while edges.is_empty() {
                    let Some(above) = self.stack.pop() else { break 'walk };
                    walks.counts[position].store((next - position) as u16, Relaxed);
                    (position, edges) = above;
                }
                let from = Source { start, position, depth: self.stack.len() as u32 };
                if let Some(child) = follow(walks, &mut edges, from, next, &mut self.exits) {
                    break child;
                }
            };
        }
        self.free.start = next;
    }
}

#[derive(Clone, Copy)]
struct Source {
    start: Node,
    position: usize,
    depth: u32,
}

/// Takes the next edge, and returns its target if that is an inner node.
#[inline(always)]
fn follow(
    walks: &Walks,
    edges: &mut Range<usize>,
    from: Source,
    next: usize,
    exits: &mut Exits,
) -> Option<Node> {
    let target = walks.graph.edges[edges.start];
    edges.start += 1;
    if let Some(strength) = target.as_marker() {
        let target = walks.graph.edges[edges.start];
        edges.start += 1;
        exits.add(from.position, next, ExitKind::Edge(target, strength));
        return None;
    }
    if !walks.head_bits.contains(target) {
        return Some(target);
    }
    // An edge back to an ancestor changes no dominator and no path.
    if target == from.start {
        return None;
    }
    match walks.popular.contains(target) {
        true => exits.add_if_needed(from.position, next, from.depth, target),
        false => exits.add(from.position, next, ExitKind::Edge(target, Strength::Strong)),
    }
    None
}

/// A hash table's entries lie anywhere, each with its own objects on the next cache line or so.
#[inline(always)]
fn prefetch_ahead(walks: &Walks, place: usize) {
    let Graph { starts, edges, .. } = walks.graph;
    let (far, near) = (edges[place + 2 * LOOKAHEAD].get(), edges[place + LOOKAHEAD].get());
    let first_edge = starts.get(near).map_or(0, |&start| start as usize);
    prefetch(&walks.head_bits.0, far / 64);
    for next_line in [0, 16, 32] {
        prefetch(starts, far + next_line / 2);
        prefetch(edges, first_edge + next_line);
    }
}
