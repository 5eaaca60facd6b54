//! The depth-first search that dominators start from.

use std::io;

use bytemuck::{Pod, Zeroable};

use crate::graph::{Graph, Node};
use crate::processor::prefetch;
use crate::store::{Buffer, Memory};

/// How far ahead in a long array memory is asked for.
const LOOKAHEAD: usize = 4;

/// A node's place in the order of the search. The root is 0, and so is what was never reached.
pub(super) type Number = u32;

pub(super) struct Forest {
    /// By number.
    pub parents: Buffer<Number>,
    pub reached: usize,
    /// The edges that are not in the tree, as source and target.
    pub other_edges: Buffer<[Number; 2]>,
    pub other_edge_count: usize,
}

/// A node whose edges are not all followed yet.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pending {
    next_edge: u64,
    edges_left: u32,
    number: Number,
}

pub(super) struct Search<'a> {
    graph: Graph<'a>,
    /// By the slot of a node.
    numbers: &'a mut [Number],
    stack: Buffer<Pending>,
    forest: Forest,
}

impl<'a> Search<'a> {
    /// The forest may get so many `nodes`. `entries` bounds the calls of [`Search::descend`].
    pub fn new(
        graph: Graph<'a>,
        numbers: &'a mut [Number],
        nodes: usize,
        entries: usize,
        memory: &Memory,
    ) -> io::Result<Self> {
        let (parents, other_edges) =
            (memory.stream(nodes)?, memory.stream(graph.edges.len() + entries)?);
        let forest = Forest { parents, reached: 1, other_edges, other_edge_count: 0 };
        Ok(Search { graph, numbers, stack: memory.stream(nodes.min(graph.nodes()))?, forest })
    }

    pub fn into_forest(self) -> Forest {
        self.forest
    }

    /// Adds a node that is not in the graph.
    pub fn add_child(&mut self, parent: Number) -> Number {
        self.forest.parents[self.forest.reached] = parent;
        self.forest.reached += 1;
        self.forest.reached as Number - 1
    }

    /// Follows an edge, and then each for which `counts` says so, given its source, its target and whether it is weak.
    pub fn descend(
        &mut self,
        mut source: Number,
        mut target: Node,
        slot: impl Fn(Node) -> usize,
        mut counts: impl FnMut(Number, Node, bool) -> bool,
    ) {
        let (graph, numbers, stack) = (self.graph, &mut *self.numbers, &mut self.stack[..]);
        let (parents, other_edges) =
            (&mut self.forest.parents[..], &mut self.forest.other_edges[..]);
        let (mut reached, mut other_edge_count) =
            (self.forest.reached, self.forest.other_edge_count);
        let (mut edges, mut depth) = (0..0, 0);
        'search: loop {
            let slot = &mut numbers[slot(target)];
            let number = *slot;
            if number != 0 {
                other_edges[other_edge_count] = [source, number];
                other_edge_count += 1;
            } else {
                *slot = reached as Number;
                parents[reached] = source;
                let own_edges = graph.range(target);
                if !own_edges.is_empty() {
                    stack[depth] = Pending {
                        next_edge: edges.start as u64,
                        edges_left: edges.len() as u32,
                        number: source,
                    };
                    depth += usize::from(!edges.is_empty());
                    (source, edges) = (reached as Number, own_edges);
                }
                reached += 1;
            }
            target = loop {
                let Some(place) = edges.next() else {
                    let Some(below) = depth.checked_sub(1) else { break 'search };
                    let Pending { next_edge, edges_left, number } = stack[below];
                    (depth, source, edges) = (
                        below,
                        number,
                        next_edge as usize..next_edge as usize + edges_left as usize,
                    );
                    continue;
                };
                if edges.len() > 2 * LOOKAHEAD {
                    prefetch_ahead(graph, numbers, place);
                }
                let (mut target, mut is_weak) = (graph.edges[place], false);
                if let Some(strength) = target.as_marker() {
                    (target, is_weak) = (graph.edges[place + 1], strength.is_weak());
                    edges.start += 1;
                }
                if counts(source, target, is_weak) {
                    break target;
                }
            };
        }
        (self.forest.reached, self.forest.other_edge_count) = (reached, other_edge_count);
    }
}

/// A hash table's entries lie anywhere, each with its own objects on the next cache line or so.
#[inline(always)]
fn prefetch_ahead(graph: Graph, numbers: &[Number], place: usize) {
    let (far, near) =
        (graph.edges[place + 2 * LOOKAHEAD].get(), graph.edges[place + LOOKAHEAD].get());
    let first_edge = graph.starts.get(near).map_or(0, |&start| start as usize);
    for next_line in [0, 16] {
        prefetch(numbers, far + next_line);
        prefetch(graph.starts, far + next_line);
        prefetch(graph.edges, first_edge + next_line);
    }
}
