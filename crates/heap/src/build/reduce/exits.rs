//! The edges that leave a tree, without those that change neither a dominator nor a shortest path.
//!
//! Every path to a node of a tree passes through its ancestors. So of many edges from one tree to one
//! target, dominators need only the first and the last, whose common ancestor is that of all. Shortest
//! paths need the first of the least depth.

use std::cmp::Reverse;

use crate::Strength;
use crate::graph::Node;

/// More targets than this are seldom popular, and the table should stay in the processor's cache.
const MAX_SLOTS: usize = 1 << 16;
const MIN_SLOTS: usize = 1 << 8;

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
#[derive(Clone, Copy, Default)]
struct Slot {
    /// The root above all, which no edge leads to, marks a free slot.
    target: Node,
    least_depth: u32,
    /// The source and the time of the latest edge, unless it is in the list. No time is 0.
    latest: (usize, usize),
}

#[derive(Default)]
pub(super) struct Exits {
    list: Vec<Exit>,
    /// By a hash of the target. A collision only keeps more edges than are needed.
    slots: Vec<Slot>,
    used_slots: Vec<u32>,
    mask: usize,
    is_out_of_order: bool,
}

impl Exits {
    /// Starts on the tree below a node with so many edges.
    pub fn begin(&mut self, edges: usize) {
        let slots = (8 * edges).clamp(MIN_SLOTS, MAX_SLOTS).next_power_of_two();
        self.slots.resize(slots.max(self.slots.len()), Slot::default());
        self.mask = slots - 1;
        self.list.clear();
    }

    pub fn add(&mut self, source: usize, time: usize, kind: ExitKind) {
        self.list.push(Exit { source, time, kind });
    }

    #[inline(always)]
    pub fn add_strong(&mut self, source: usize, time: usize, depth: u32, target: Node) {
        let place = (target.0.wrapping_mul(0x9e37_79b9) >> 16) as usize & self.mask;
        let slot = &mut self.slots[place];
        if slot.target == target && depth >= slot.least_depth {
            slot.latest = (source, time);
            return;
        }
        let old = std::mem::replace(slot, Slot { target, least_depth: depth, latest: (0, 0) });
        if old.target == Node::ROOT {
            self.used_slots.push(place as u32);
        } else if old.target != target {
            self.add_latest(old);
        }
        self.add(source, time, ExitKind::Edge(target, Strength::Strong));
    }

    /// The exits that are needed, in the order in which the walk met them.
    pub fn finish(&mut self) -> &[Exit] {
        while let Some(place) = self.used_slots.pop() {
            let slot = std::mem::take(&mut self.slots[place as usize]);
            self.add_latest(slot);
        }
        if std::mem::take(&mut self.is_out_of_order) {
            // Between two new nodes the walk only climbs, so the deeper source came first.
            self.list.sort_by_key(|exit| (exit.time, Reverse(exit.source)));
        }
        &self.list
    }

    fn add_latest(&mut self, slot: Slot) {
        if let (source, time @ 1..) = slot.latest {
            self.add(source, time, ExitKind::Edge(slot.target, Strength::Strong));
            self.is_out_of_order = true;
        }
    }
}
