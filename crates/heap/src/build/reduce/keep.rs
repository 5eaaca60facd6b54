//! Picks the walked nodes that the reduced graph keeps: those with an exit, and their ancestors.

use std::sync::atomic::Ordering::Relaxed;

use super::exits::{Exit, ExitKind, START};
use super::walk::Walks;
use super::{Kept, Part, WeakEdge};
use crate::Strength;
use crate::graph::Node;

/// A kept node whose subtree may have more exits.
pub(super) struct Ancestor {
    position: usize,
    end: usize,
    reduced: Node,
}

/// Builds one part of the reduced graph. Until it is finished, its kept nodes count from `part.first`.
pub(super) struct Keeper<'a> {
    pub walks: &'a Walks<'a>,
    pub part: Part,
    /// As source and target, in the order of each source's edges.
    pub edges: &'a mut Vec<[Node; 2]>,
    /// Each in the reduced graph and in the whole one.
    pub deferred: Vec<(Node, Node)>,
    pub ancestors: Vec<Ancestor>,
}

impl Keeper<'_> {
    /// Takes the exits of the walk from `owner`, whose runs are the part's from `run` on.
    pub fn keep(&mut self, (owner, start): (Node, Node), mut run: usize, exits: &[Exit]) {
        let node_at = |position: usize| Node(self.walks.nodes[position].load(Relaxed));
        // No node before this position is kept from now on.
        let mut passed = 0;
        for exit in exits {
            while let Some(closed) =
                self.ancestors.pop_if(|it| !(it.position..it.end).contains(&exit.source))
            {
                passed = closed.end;
            }
            let mut source = self.ancestors.last().map_or(owner, |it| it.reduced);
            while exit.source != START && passed <= exit.source {
                while self.part.runs[run].positions().end <= exit.source {
                    run += 1;
                }
                passed = passed.max(self.part.runs[run].start);
                let end = passed + usize::from(self.walks.counts[passed].load(Relaxed));
                if end <= exit.source {
                    passed = end;
                } else {
                    source = self.keep_node(source, run, passed, end);
                    passed += 1;
                }
            }
            match exit.kind {
                ExitKind::Deferred => self.deferred.push((source, node_at(exit.source))),
                ExitKind::Edge(target, strength) if strength.is_weak() => {
                    let holder = if exit.source == START { start } else { node_at(exit.source) };
                    self.part.weak_edges.push(WeakEdge { source, holder, target, strength });
                }
                ExitKind::Edge(target, strength) => {
                    if strength != Strength::Strong {
                        self.edges.push([source, Node::marker(strength)]);
                    }
                    self.edges.push([source, Node(self.walks.heads.rank(target) as u32)]);
                }
            }
        }
        self.ancestors.clear();
    }

    fn keep_node(&mut self, parent: Node, run: usize, position: usize, end: usize) -> Node {
        let run = &mut self.part.runs[run];
        let reduced = Node(self.part.first.0 + self.part.kept.len() as u32);
        let offset = (position - run.start) as u32;
        let distance =
            self.ancestors.last().map_or(offset + 1, |it| (position - it.position) as u32);
        run.kept += 1;
        self.part.kept.push(Kept { offset, distance });
        self.edges.push([parent, reduced]);
        self.ancestors.push(Ancestor { position, end, reduced });
        reduced
    }

    /// Gives the kept nodes their final numbers, from `first` on. Also returns the deferred nodes.
    pub fn finish(mut self, first: Node) -> (Part, Vec<(Node, Node)>) {
        let (from, shift) = (self.part.first, first.0 - self.part.first.0);
        let renumber = |node: &mut Node| {
            node.0 += if *node >= from && node.as_marker().is_none() { shift } else { 0 };
        };
        self.edges.as_flattened_mut().iter_mut().for_each(renumber);
        self.deferred.iter_mut().for_each(|(node, _)| renumber(node));
        self.part.weak_edges.iter_mut().for_each(|edge| renumber(&mut edge.source));
        self.part.first = first;
        self.part.runs.shrink_to_fit();
        self.part.kept.shrink_to_fit();
        (self.part, self.deferred)
    }
}
