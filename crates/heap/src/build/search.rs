//! The depth-first search that dominators start from.
//!
//! An edge into the strongly reachable set counts only if it is strong and comes from within that set,
//! so that a weak reference never hides the real owner.

use std::io;

use bytemuck::{Pod, Zeroable};

use super::mark::NodeSet;
use crate::graph::{Graph, Node};
use crate::store::{Buffer, Memory, prefetch};

/// A node's place in the order of the search. The root is 0, and so is what was never reached.
pub(super) type Number = u32;

pub(super) struct Forest {
    /// By node.
    pub numbers: Buffer<Number>,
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

pub(super) fn run(
    graph: Graph,
    roots: &[Node],
    strong: &NodeSet,
    memory: &Memory,
) -> io::Result<Forest> {
    let mut forest = Forest {
        numbers: memory.array(graph.nodes())?,
        parents: memory.stream(graph.nodes())?,
        reached: 1,
        other_edges: memory.stream(graph.edges.len() + roots.len())?,
        other_edge_count: 0,
    };
    let mut stack = memory.stream(graph.nodes())?;
    for &root in roots {
        forest.descend(graph, root, strong, &mut stack);
    }
    Ok(forest)
}

impl Forest {
    fn descend(&mut self, graph: Graph, root: Node, strong: &NodeSet, stack: &mut [Pending]) {
        let (numbers, parents, other_edges) =
            (&mut self.numbers[..], &mut self.parents[..], &mut self.other_edges[..]);
        let (mut reached, mut other_edge_count) = (self.reached, self.other_edge_count);
        let (mut source, mut edges, mut depth): (Number, _, _) = (0, 0..0, 0);
        // Outside the strong set all descendants are outside too, so they have the numbers from here up.
        let mut weak_from = if strong.contains(root) { Number::MAX } else { 0 };
        let mut target = root;
        'search: loop {
            let number = numbers[target.get()];
            if number != 0 {
                other_edges[other_edge_count] = [source, number];
                other_edge_count += 1;
            } else {
                numbers[target.get()] = reached as Number;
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
                if let Some(later) = graph.edges.get(place + 1) {
                    prefetch(numbers, later.get());
                    prefetch(graph.starts, later.get());
                }
                let (mut target, mut is_weak) = (graph.edges[place], source >= weak_from);
                if !is_weak {
                    weak_from = Number::MAX;
                }
                if let Some(strength) = target.as_marker() {
                    (target, is_weak) = (graph.edges[place + 1], is_weak || strength.is_weak());
                    edges.start += 1;
                }
                if !is_weak {
                    break target;
                } else if !strong.contains(target) {
                    weak_from = weak_from.min(reached as Number);
                    break target;
                }
            };
        }
        (self.reached, self.other_edge_count) = (reached, other_edge_count);
    }
}
