//! The edges that leave a tree, without those that change neither a dominator nor a shortest path.
//!
//! Every path to a node of a tree passes through its ancestors. So of many edges from one tree to one
//! target, dominators need only the first and the last, whose common ancestor is that of all. Shortest
//! paths need the first of the least depth.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use rustc_hash::FxHashMap;

use crate::Strength;
use crate::graph::Node;

/// With more targets the table is emptied, which only keeps more edges than are needed.
const MAX_TARGETS: usize = 100_000;
/// Emptying a table takes time for all of its room, so a larger one is not kept for the next tree.
const MAX_KEPT_ROOM: usize = 64;

/// The position of the node that a walk starts from. No walked node has it.
pub(super) const START: usize = 0;

/// A reason to keep a node in the reduced graph.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    /// The position of the node.
    pub source: usize,
    /// The position that the walk was going to fill next.
    time: usize,
    pub kind: ExitKind,
}

#[derive(Clone, Copy)]
pub(super) enum ExitKind {
    Edge(Node, Strength),
    /// The node's own edges are left to a later walk.
    Deferred,
}

/// What is known of the edges to one target.
struct Known {
    least_depth: u32,
    /// The source and the time of the latest edge, unless it is in the list.
    latest: Option<(usize, NonZeroUsize)>,
}

#[derive(Default)]
pub(super) struct Exits {
    list: Vec<Exit>,
    by_target: FxHashMap<Node, Known>,
    is_out_of_order: bool,
}

impl Exits {
    pub fn begin(&mut self) {
        self.list.clear();
    }

    pub fn add(&mut self, source: usize, time: usize, kind: ExitKind) {
        self.list.push(Exit { source, time, kind });
    }

    #[inline(always)]
    pub fn add_if_needed(&mut self, source: usize, time: usize, depth: u32, target: Node) {
        match self.by_target.get_mut(&target) {
            Some(known) if depth >= known.least_depth => {
                known.latest = NonZeroUsize::new(time).map(|time| (source, time))
            }
            _ => self.add_nearest(source, time, depth, target),
        }
    }

    fn add_nearest(&mut self, source: usize, time: usize, depth: u32, target: Node) {
        if self.by_target.len() == MAX_TARGETS {
            self.add_latest();
        }
        self.by_target.insert(target, Known { least_depth: depth, latest: None });
        self.add(source, time, ExitKind::Edge(target, Strength::Strong));
    }

    /// The exits that are needed, in the order in which the walk met them.
    pub fn finish(&mut self) -> &[Exit] {
        self.add_latest();
        self.by_target.shrink_to(MAX_KEPT_ROOM);
        if std::mem::take(&mut self.is_out_of_order) {
            // Between two new nodes the walk only climbs, so the deeper source came first.
            self.list.sort_by_key(|exit| (exit.time, Reverse(exit.source)));
        }
        &self.list
    }

    fn add_latest(&mut self) {
        for (target, known) in self.by_target.drain() {
            if let Some((source, time)) = known.latest {
                let kind = ExitKind::Edge(target, Strength::Strong);
                self.list.push(Exit { source, time: time.get(), kind });
                self.is_out_of_order = true;
            }
        }
    }
}
