//! Reduces the graph to the small part on which dominators and shortest paths need a search.
//!
//! Most objects have one strong referrer, which is then their dominator and their holder. These
//! *inner* nodes form trees below the others, the *heads*, and threads walk the trees in parallel.
//! The reduced graph has the heads, the edges to them that matter, and the inner nodes on the way.

mod exits;
mod keep;
mod walk;

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError};

use rayon::ScopeFifo;
use rayon::prelude::*;

use super::node_set::{NodeSet, RankedSet};
use crate::graph::{Graph, Node, Wraps};
use crate::store::{Buffer, Memory};
use crate::{Strength, lock};
use keep::Keeper;
use walk::{Walker, Walks};

/// A node with more edges is shared among the threads.
const MIN_EDGES_OF_TASK: usize = 1 << 11;
const MAX_DEFERRED_OF_TASK: usize = 1 << 12;
/// The heads among so many nodes are one task.
const NODES_OF_TASK: usize = 1 << 16;
/// Each piece of an array keeps its own edges to a popular target, so there should be few.
const PIECES_PER_THREAD: usize = 3;

/// The walked trees.
pub(super) struct Trees {
    /// The root above all is the first. A head's rank is its node in the reduced graph.
    pub heads: RankedSet,
    /// By position.
    pub nodes: Buffer<Node>,
    /// By position: the walked nodes of the subtree.
    pub counts: Buffer<u16>,
    pub parts: Vec<Part>,
}

/// What one task has walked.
#[derive(Default)]
pub(super) struct Part {
    /// Those of one owner are in the order of its edges, across parts too.
    pub runs: Vec<Run>,
    /// In the order of the runs. In the reduced graph they are the nodes from `first` on.
    pub kept: Vec<Kept>,
    pub first: Node,
    pub weak_edges: Vec<WeakEdge>,
}

/// Neighbouring positions: some children of one node of the reduced graph, each with its subtree.
pub(super) struct Run {
    pub owner: Node,
    pub start: usize,
    pub len: u32,
    /// How many of its nodes are kept.
    pub kept: u32,
    /// How far behind its owner it lies in the dominator tree's preorder, once that is known.
    pub distance: u32,
}

/// An inner node that is in the reduced graph.
pub(super) struct Kept {
    /// From the start of its run.
    pub offset: u32,
    /// How many positions its parent lies before it. The owner counts as just before the run.
    pub distance: u32,
}

/// An edge from a `Reference`. The reduced graph has its source, and need not have its target.
#[derive(Clone, Copy)]
pub(super) struct WeakEdge {
    /// In the reduced graph.
    pub source: Node,
    /// The source in the whole graph.
    pub holder: Node,
    pub target: Node,
    pub strength: Strength,
}

pub(super) struct Reduced {
    starts: Buffer<u32>,
    edges: Buffer<Node>,
    wraps: Wraps,
}

impl Reduced {
    pub fn graph(&self) -> Graph<'_> {
        Graph { starts: &self.starts, edges: &self.edges, wraps: &self.wraps }
    }
}

impl Run {
    fn new(owner: Node, positions: Range<usize>) -> Option<Run> {
        let (start, len) = (positions.start, positions.len() as u32);
        (len > 0).then_some(Run { owner, start, len, kept: 0, distance: 0 })
    }

    pub fn positions(&self) -> Range<usize> {
        self.start..self.start + self.len as usize
    }
}

impl Trees {
    pub fn reduced_head(&self, head: Node) -> Node {
        Node(self.heads.rank(head) as u32)
    }

    /// The heads and the inner nodes that lie below the nodes of the reduced graph in `reached`.
    pub fn expand(&self, reached: &NodeSet, nodes: usize) -> NodeSet {
        let words: Vec<AtomicU64> = (0..nodes.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        self.parts.par_iter().with_max_len(1).for_each(|part| {
            // Neighbours in a tree are mostly neighbours in the file, and share an atomic instruction.
            let (mut word, mut bits) = (0, 0);
            for run in part.runs.iter().filter(|run| reached.contains(run.owner)) {
                for node in &self.nodes[run.positions()] {
                    if node.get() / 64 != word {
                        words[word].fetch_or(bits, Relaxed);
                        (word, bits) = (node.get() / 64, 0);
                    }
                    bits |= 1 << (node.0 % 64);
                }
            }
            words[word].fetch_or(bits, Relaxed);
        });
        let mut set = NodeSet(words.into_iter().map(AtomicU64::into_inner).collect());
        let heads = (0..).map(Node).zip(self.heads.members());
        heads.filter(|&(head, _)| reached.contains(head)).for_each(|(_, it)| _ = set.insert(it));
        set
    }
}

enum Task {
    /// The heads among the nodes of these words of their set.
    Heads(Range<usize>),
    /// Each in the reduced graph and in the whole one.
    Deferred(Vec<(Node, Node)>),
    /// Some edges of one node.
    Piece((Node, Node), Range<usize>),
}

/// `popular` are the heads with more than two referrers. `release` is called when the whole graph
/// has been read.
pub(super) fn run(
    graph: Graph,
    (head_bits, popular): (&NodeSet, &NodeSet),
    memory: &Memory,
    release: impl FnOnce(),
) -> io::Result<(Trees, Reduced)> {
    let (heads, threads) = (head_bits.ranked(), rayon::current_num_threads());
    let positions = walk::positions_for(graph.nodes() - heads.len, threads);
    let mut nodes = memory.stream::<u32>(positions)?;
    let mut counts = memory.stream::<u16>(positions)?;
    let mut edges = memory.stream(graph.edges.len())?;
    let reducer = Reducer {
        walks: Walks {
            graph,
            heads: &heads,
            head_bits,
            popular,
            nodes: nodes.as_atomic(),
            counts: counts.as_atomic(),
            next_block: AtomicUsize::new(0),
        },
        workers: std::iter::repeat_with(Mutex::default).take(threads).collect(),
        reduced_nodes: AtomicU32::new(heads.len as u32),
        free_edges: Mutex::new(&mut edges),
        done: Mutex::default(),
    };
    rayon::scope_fifo(|scope| {
        let (words, step) = (heads.words.len(), NODES_OF_TASK / 64);
        for first in (0..words).step_by(step) {
            reducer.spawn(scope, Task::Heads(first..words.min(first + step)));
        }
    });
    release();
    let Reducer { reduced_nodes, done, workers, .. } = reducer;
    drop(workers);
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_unstable_by_key(|done| done.first_edge);
    let (parts, lists): (Vec<_>, Vec<_>) = done.into_iter().map(|it| (it.part, it.edges)).unzip();
    let reduced = link(reduced_nodes.into_inner() as usize, &lists, memory)?;
    Ok((Trees { heads, nodes: nodes.recast(), counts, parts }, reduced))
}

struct Reducer<'a> {
    walks: Walks<'a>,
    /// By thread.
    workers: Vec<Mutex<(Walker, Vec<[Node; 2]>)>>,
    reduced_nodes: AtomicU32,
    free_edges: Mutex<&'a mut [[Node; 2]]>,
    done: Mutex<Vec<Done<'a>>>,
}

struct Done<'a> {
    part: Part,
    /// Those of the reduced graph, as source and target.
    edges: &'a [[Node; 2]],
    /// It puts the pieces of one node back in order.
    first_edge: Option<usize>,
}

impl<'a> Reducer<'a> {
    /// Runs a task, and then what it has deferred.
    fn spawn<'s>(&'s self, scope: &ScopeFifo<'s>, task: Task) {
        scope.spawn_fifo(move |scope| {
            let (graph, threads) = (self.walks.graph, rayon::current_num_threads());
            let (large, small): (Vec<_>, Vec<_>) = (self.walk(task).into_iter())
                .partition(|&(_, node)| graph.range(node).len() > MIN_EDGES_OF_TASK);
            for group in small.chunks((small.len() / (8 * threads)).clamp(1, MAX_DEFERRED_OF_TASK))
            {
                self.spawn(scope, Task::Deferred(group.to_vec()));
            }
            for node in large {
                let pieces = pieces(graph, node.1, PIECES_PER_THREAD * threads);
                pieces.for_each(|edges| self.spawn(scope, Task::Piece(node, edges)));
            }
        });
    }

    /// Returns the nodes that it defers.
    fn walk(&self, task: Task) -> Vec<(Node, Node)> {
        let thread = rayon::current_thread_index().expect("a spawned task runs in the pool");
        let (walker, edges) = &mut *lock(&self.workers[thread]);
        let part = Part { first: Node(self.reduced_nodes.load(Relaxed)), ..Part::default() };
        let walks = &self.walks;
        let mut keeper = Keeper { walks, part, edges, deferred: Vec::new(), ancestors: Vec::new() };
        let mut walk = |node, edges: Range<usize>, keeper: &mut Keeper| {
            let first_run = keeper.part.runs.len();
            walker.walk(walks, node, edges, &mut keeper.part.runs);
            keeper.keep(node, first_run, walker.exits.finish());
        };
        let mut first_edge = None;
        match task {
            Task::Heads(words) => {
                for node in walks.heads.members_in(words) {
                    let edges = walks.graph.range(node.1);
                    match edges.len() {
                        0 => {}
                        1..=MIN_EDGES_OF_TASK => walk(node, edges, &mut keeper),
                        _ => keeper.deferred.push(node),
                    }
                }
            }
            Task::Deferred(nodes) => {
                nodes.iter().for_each(|&node| walk(node, walks.graph.range(node.1), &mut keeper))
            }
            Task::Piece(node, edges) => {
                first_edge = Some(edges.start);
                walk(node, edges, &mut keeper)
            }
        }
        let kept = keeper.part.kept.len() as u32;
        let (part, deferred) = keeper.finish(Node(self.reduced_nodes.fetch_add(kept, Relaxed)));
        let stored = lock(&self.free_edges).split_off_mut(..edges.len());
        let stored = stored.expect("the reduced graph has no more edges than the whole one");
        stored.copy_from_slice(edges);
        edges.clear();
        lock(&self.done).push(Done { part, edges: stored, first_edge });
        deferred
    }
}

/// A node's edges in about so many ranges. None parts a marker from its edge.
fn pieces(graph: Graph, node: Node, count: usize) -> impl Iterator<Item = Range<usize>> {
    let mut rest = graph.range(node);
    let len = rest.len().div_ceil(count).max(MIN_EDGES_OF_TASK / 2);
    std::iter::from_fn(move || {
        let end = rest.clone().take(len).next_back()? + 1;
        let end = end + usize::from(graph.edges[end - 1].as_marker().is_some());
        Some(std::mem::replace(&mut rest.start, end)..end)
    })
}

/// Groups the edges by their source, keeping their order.
fn link(nodes: usize, lists: &[&[[Node; 2]]], memory: &Memory) -> io::Result<Reduced> {
    let (mut starts, mut counts) = (memory.array(nodes + 1)?, memory.array::<u32>(nodes)?);
    let mut edges = memory.array(lists.iter().map(|list| list.len()).sum())?;
    let (counts, targets) = (&mut counts[..], &mut edges[..]);
    lists.iter().copied().flatten().for_each(|&[source, _]| counts[source.get()] += 1);
    let (mut end, mut wraps) = (0, Wraps::default());
    for ((count, next_start), next) in counts.iter_mut().zip(&mut starts[1..]).zip(1..) {
        let start = end;
        end += u64::from(std::mem::take(count));
        wraps.0.extend((start >> 32 != end >> 32).then_some(Node(next)));
        *next_start = end as u32;
    }
    let graph = Graph { starts: &starts, edges: &[], wraps: &wraps };
    lists.iter().copied().flatten().for_each(|&[source, target]| {
        targets[graph.range(source).start + counts[source.get()] as usize] = target;
        counts[source.get()] += 1;
    });
    Ok(Reduced { starts, edges, wraps })
}
