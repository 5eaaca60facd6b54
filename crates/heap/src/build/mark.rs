//! Marks what is reachable, breadth first and the firmest references first, which gives shortest paths.

use std::io;

use tenure_hprof::RootKind;

use crate::graph::{Graph, Node, targets};
use crate::processor::prefetch;
use crate::store::{Buffer, Memory};
use crate::tree::Shape;
use crate::{Amount, Reach, Strength};

/// How far ahead in the queue memory is asked for.
const LOOKAHEAD: usize = 16;

#[derive(Clone)]
pub(super) struct NodeSet(Vec<u64>);

impl NodeSet {
    fn new(nodes: usize) -> NodeSet {
        NodeSet(vec![0; nodes.div_ceil(64)])
    }

    #[inline(always)]
    pub fn contains(&self, node: Node) -> bool {
        self.0[node.get() / 64] >> (node.0 % 64) & 1 != 0
    }

    /// Whether it was new.
    #[inline(always)]
    fn insert(&mut self, node: Node) -> bool {
        let (word, bit) = (&mut self.0[node.get() / 64], 1 << (node.0 % 64));
        std::mem::replace(word, *word | bit) & bit == 0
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

pub(super) struct Marks {
    pub holders: Buffer<Node>,
    pub strong: NodeSet,
    pub guessed_roots: Vec<Node>,
}

pub(super) fn run(
    graph: Graph,
    roots: &[(Node, RootKind)],
    shape_of: &dyn Fn(Node) -> Shape,
    reach: &mut Reach,
    memory: &Memory,
) -> io::Result<Marks> {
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
    roots.iter().for_each(|&(root, _)| marker.add_root(root));
    marker.follow(Strength::Local);
    marker.roots.clear();
    let strong = marker.seen.clone();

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
        let shapes = marker.queue[start..marker.queued].iter().map(|&node| shape_of(node));
        *amount = shapes
            .filter(|shape| !shape.is_class_object)
            .map(|shape| Amount::one(shape.size))
            .sum();
    }
    if reach.roots_guessed {
        // What is left hangs from cycles, such as a doubly linked list whose owner was lost.
        for node in objects {
            marker.add_root(node);
            marker.follow(Strength::Phantom);
        }
    }
    Ok(Marks { holders: marker.holders, strong, guessed_roots: marker.roots })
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
