//! Marks what is reachable, breadth first and the firmest references first, which gives shortest paths.

use std::io;

use super::infer::{self, Background, Inference};
use super::node_set::NodeSet;
use super::reduce::{Trees, WeakEdge};
use super::unrooted::Objects;
use crate::graph::{Graph, Node, targets};
use crate::processor::prefetch;
use crate::store::{Buffer, Memory};
use crate::{Amount, InferredRoot, Reach, Strength};

/// How far ahead in the queue memory is asked for.
const LOOKAHEAD: usize = 16;

/// Each node that was reached with its holder, in the order of the search.
pub(super) struct Reached {
    queue: Buffer<[Node; 2]>,
    len: usize,
}

impl Reached {
    pub fn list(&self) -> &[[Node; 2]] {
        &self.queue[..self.len]
    }
}

pub(super) struct Marks {
    /// The nodes of the reduced graph that the roots hold.
    pub reduced: Reached,
    /// The nodes of the whole graph that are reachable, and not in `strong`.
    pub others: Reached,
    /// What the dump's roots hold strongly, and the root above them.
    pub strong: NodeSet,
    /// That, and what the inferred roots hold strongly.
    pub strong_or_inferred: NodeSet,
    pub reachable: NodeSet,
    /// The edges that lead out of `strong`.
    pub weak_edges: Vec<WeakEdge>,
    /// Sorted by node.
    pub inferred_roots: Vec<(Node, InferredRoot)>,
    pub guessed_roots: Vec<Node>,
}

/// The strong set comes from the reduced graph. The rest is mostly small, and comes from the whole one.
pub(super) fn run(
    all: Objects,
    (trees, reduced): (&Trees, Graph),
    background: &Background,
    reach: &mut Reach,
    memory: &Memory,
) -> io::Result<Marks> {
    let (Objects { graph, shape_of, .. }, census) = (all, background.census);
    let amount_of = |reached: &[[Node; 2]]| -> Amount {
        let shapes = reached.iter().map(|&[node, _]| shape_of(node));
        shapes.filter(|shape| !shape.is_class_object).map(|shape| Amount::one(shape.size)).sum()
    };
    let mut marker = Marker::new(reduced, NodeSet::new(reduced.nodes()), memory)?;
    marker.seen.insert(Node::ROOT);
    background.roots.iter().for_each(|&(root, _)| marker.add_root(trees.reduced_head(root)));
    marker.follow(Strength::Local);
    let strong = trees.expand(&marker.seen, graph.nodes());
    let reduced = Reached { queue: marker.queue, len: marker.queued };
    let weak_edges = edges_out_of(&strong, trees, &reduced, marker.graph.nodes());

    let mut marker = Marker::new(graph, strong.clone(), memory)?;
    for edge in &weak_edges {
        marker.put_off[edge.strength as usize].push((edge.holder, edge.target));
    }
    let infers = !reach.roots_guessed && !census.sizes.like_mat;
    let mut inference = Inference::default();
    if infers {
        let referents: Vec<Node> = marker.put_off.iter().flatten().map(|edge| edge.1).collect();
        inference = infer::run(all, background, &strong, &referents);
    }
    inference.roots.sort_unstable();
    for (of_threads, amount) in [(false, &mut reach.class_held), (true, &mut reach.parked)] {
        let start = marker.queued;
        for &(root, reason) in &inference.roots {
            if (reason == InferredRoot::VirtualThread) == of_threads {
                marker.add_root(root);
            }
        }
        marker.follow(Strength::Local);
        *amount = amount_of(&marker.queue[start..marker.queued]);
    }
    reach.parked_unknown = inference.lacks_virtual_threads && !inference.is_collected;
    marker.roots.clear();
    let strong_or_inferred = marker.seen.clone();

    let objects =
        (0..graph.nodes() as u32).map(Node).filter(|&node| !shape_of(node).is_class_object);
    if reach.roots_guessed {
        objects
            .clone()
            .filter(|&node| !background.referenced.contains(node))
            .for_each(|node| marker.add_root(node));
        marker.follow(Strength::Local);
    }
    let tiers = [&mut reach.soft, &mut reach.weak, &mut reach.finalizer, &mut reach.phantom];
    for (strength, amount) in
        [Strength::Soft, Strength::Weak, Strength::Finalizer, Strength::Phantom]
            .into_iter()
            .zip(tiers)
    {
        let start = marker.queued;
        marker.follow(strength);
        *amount = amount_of(&marker.queue[start..marker.queued]);
    }
    if reach.roots_guessed {
        // What is left hangs from cycles, such as a doubly linked list whose owner was lost.
        for node in objects {
            marker.add_root(node);
            marker.follow(Strength::Phantom);
        }
    }
    if infers && (inference.is_collected || background.out_of_memory) {
        let total: Amount = census.classes.iter().map(|(class, _)| census.instances(class)).sum();
        reach.unrooted = all.largest_unrooted(&marker.seen, total.bytes);
    }
    Ok(Marks {
        reduced,
        others: Reached { queue: marker.queue, len: marker.queued },
        strong,
        strong_or_inferred,
        reachable: marker.seen,
        weak_edges,
        inferred_roots: inference.roots,
        guessed_roots: marker.roots,
    })
}

/// The weak edges from the strong set to other nodes, those nearest to a root first.
fn edges_out_of(strong: &NodeSet, trees: &Trees, reached: &Reached, nodes: usize) -> Vec<WeakEdge> {
    let all = trees.parts.iter().flat_map(|part| &part.weak_edges);
    let mut edges: Vec<_> = all.filter(|edge| !strong.contains(edge.target)).copied().collect();
    edges.sort_by_key(|edge| edge.source);
    let mut sources = NodeSet::new(nodes);
    edges.iter().for_each(|edge| _ = sources.insert(edge.source));
    let edges_of = |source: Node| {
        let rest = &edges[edges.partition_point(|edge| edge.source < source)..];
        rest.iter().take_while(move |edge| edge.source == source).copied()
    };
    let reached = reached.list().iter().map(|&[node, _]| node);
    reached.filter(|&node| sources.contains(node)).flat_map(edges_of).collect()
}

struct Marker<'a> {
    graph: Graph<'a>,
    seen: NodeSet,
    queue: Buffer<[Node; 2]>,
    done: usize,
    queued: usize,
    /// By strength, the edges to follow once the firmer ones are exhausted.
    put_off: [Vec<(Node, Node)>; Strength::ALL.len()],
    roots: Vec<Node>,
}

impl<'a> Marker<'a> {
    fn new(graph: Graph<'a>, seen: NodeSet, memory: &Memory) -> io::Result<Self> {
        let queue = memory.stream(graph.nodes())?;
        let (put_off, roots) = Default::default();
        Ok(Marker { graph, seen, queue, done: 0, queued: 0, put_off, roots })
    }

    fn add_root(&mut self, root: Node) {
        if !self.seen.contains(root) {
            self.roots.push(root);
            self.reach(Node::ROOT, root);
        }
    }

    #[inline(always)]
    fn reach(&mut self, holder: Node, node: Node) {
        if self.seen.insert(node) {
            self.queue[self.queued] = [node, holder];
            self.queued += 1;
        }
    }

    /// Marks all that hangs from the queue by edges at least as firm as `weakest`.
    fn follow(&mut self, weakest: Strength) {
        loop {
            self.follow_strong();
            let Some(edges) =
                self.put_off[..=weakest as usize].iter_mut().find(|edges| !edges.is_empty())
            else {
                return;
            };
            std::mem::take(edges).into_iter().for_each(|(holder, node)| self.reach(holder, node));
        }
    }

    fn follow_strong(&mut self) {
        let graph = self.graph;
        while self.done < self.queued {
            if self.done + LOOKAHEAD < self.queued {
                prefetch(graph.starts, self.queue[self.done + LOOKAHEAD][0].get());
                let [sooner, _] = self.queue[self.done + LOOKAHEAD / 2];
                prefetch(graph.edges, graph.starts[sooner.get()] as usize);
            }
            let [holder, _] = self.queue[self.done];
            self.done += 1;
            for (target, strength) in targets(&graph.edges[graph.range(holder)]) {
                if strength == Strength::Strong {
                    self.reach(holder, target);
                } else if !self.seen.contains(target) {
                    self.put_off[strength as usize].push((holder, target));
                }
            }
        }
    }
}
