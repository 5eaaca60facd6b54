//! Marks what is reachable, breadth first and the firmest references first, which gives shortest paths.

use std::io;

use super::infer::{self, Background, Inference};
use super::node_set::NodeSet;
use super::unrooted::Objects;
use crate::graph::{Graph, Node, targets};
use crate::processor::prefetch;
use crate::store::{Buffer, Memory};
use crate::{Amount, InferredRoot, Reach, Strength};

/// How far ahead in the queue memory is asked for.
const LOOKAHEAD: usize = 16;

pub(super) struct Marks {
    pub holders: Buffer<Node>,
    /// What the dump's roots hold strongly.
    pub strong: NodeSet,
    /// That, and what the inferred roots hold strongly.
    pub strong_or_inferred: NodeSet,
    /// Sorted by node.
    pub inferred_roots: Vec<(Node, InferredRoot)>,
    pub guessed_roots: Vec<Node>,
}

pub(super) fn run(
    all: Objects,
    background: &Background,
    reach: &mut Reach,
    memory: &Memory,
) -> io::Result<Marks> {
    let (Objects { graph, shape_of, .. }, census) = (all, background.census);
    let amount_of = |nodes: &[Node]| -> Amount {
        let shapes = nodes.iter().map(|&node| shape_of(node));
        shapes.filter(|shape| !shape.is_class_object).map(|shape| Amount::one(shape.size)).sum()
    };
    let mut marker = Marker {
        graph,
        seen: NodeSet::new(graph.nodes()),
        holders: memory.array(graph.nodes())?,
        queue: memory.stream(graph.nodes())?,
        done: 0,
        queued: 0,
        put_off: Default::default(),
        roots: Vec::new(),
    };
    background.roots.iter().for_each(|&(root, _)| marker.add_root(root));
    marker.follow(Strength::Local);
    let strong = marker.seen.clone();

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
        let mut referenced = NodeSet::new(graph.nodes());
        targets(graph.edges).for_each(|(target, _)| _ = referenced.insert(target));
        objects
            .clone()
            .filter(|&node| !referenced.contains(node))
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
        holders: marker.holders,
        strong,
        strong_or_inferred,
        inferred_roots: inference.roots,
        guessed_roots: marker.roots,
    })
}

struct Marker<'a> {
    graph: Graph<'a>,
    seen: NodeSet,
    holders: Buffer<Node>,
    queue: Buffer<Node>,
    done: usize,
    queued: usize,
    /// By strength, the edges to follow once the firmer ones are exhausted.
    put_off: [Vec<(Node, Node)>; Strength::ALL.len()],
    roots: Vec<Node>,
}

impl Marker<'_> {
    fn add_root(&mut self, root: Node) {
        if !self.seen.contains(root) {
            self.roots.push(root);
            self.reach(Node::ROOT, root);
        }
    }

    #[inline(always)]
    fn reach(&mut self, holder: Node, node: Node) {
        if self.seen.insert(node) {
            self.holders[node.get()] = holder;
            self.queue[self.queued] = node;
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
                prefetch(graph.starts, self.queue[self.done + LOOKAHEAD].get());
                let sooner = self.queue[self.done + LOOKAHEAD / 2];
                prefetch(graph.edges, graph.starts[sooner.get()] as usize);
                prefetch(&self.holders, sooner.get());
            }
            let holder = self.queue[self.done];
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
