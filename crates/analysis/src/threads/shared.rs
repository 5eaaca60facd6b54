//! The local variables that several threads hold and nothing else does. No thread retains those.

use std::iter::successors;

use rustc_hash::FxHashSet;
use tenure_heap::{Link, Object, Strength};

use crate::Inspector;

/// A local that fields also lead to is looked into only if it retains this fraction of the heap.
const MIN_FRACTION: u64 = 100;
/// Each step back from a local reads the whole graph, so these bound the search.
const MAX_SEARCHES: usize = 4;
const MAX_STEPS_BACK: usize = 4;
const MAX_HOLDERS: usize = 10_000;

pub(super) struct SharedLocals<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// Those that the threads also hold in fields, as a task holds what its lambda captures.
    captured: Vec<Object>,
}

impl<'a, 'h> SharedLocals<'a, 'h> {
    /// `threads` are all that the heap has.
    pub fn new(inspector: &'a Inspector<'h>, threads: Vec<Object>) -> Self {
        let (heap, mut shared) = (inspector.heap, SharedLocals { inspector, captured: Vec::new() });
        let may_be_captured = |&local: &Object| {
            let holders = successors(heap.holder(local), |&it| heap.holder(it));
            heap.retained(local) >= heap.reachable_total() / MIN_FRACTION
                && !shared.is_on_stacks_only(local)
                && holders.take(2 * MAX_STEPS_BACK).any(|it| inspector.thread(it).is_some())
        };
        let large = shared.not_retained(threads.iter().copied()).filter(may_be_captured);
        let large = heap.largest(heap.sorted(large.collect()).into_iter(), MAX_SEARCHES);
        let threads = inspector.outermost(threads);
        shared.captured =
            large.into_iter().filter(|&it| shared.is_held_only_under(&threads, it)).collect();
        shared
    }

    /// What the shared locals of these threads retain.
    pub fn bytes_of(&self, threads: impl Iterator<Item = Object>) -> u64 {
        let is_shared = |it: &Object| self.is_on_stacks_only(*it) || self.captured.contains(it);
        let locals = self.not_retained(threads).filter(is_shared).collect();
        self.inspector.retained_by(&self.inspector.outermost(locals))
    }

    /// The threads' locals that something else holds too.
    fn not_retained(&self, threads: impl Iterator<Item = Object>) -> impl Iterator<Item = Object> {
        let (inspector, heap) = (self.inspector, self.inspector.heap);
        let is_held_by_others = move |link: &Link| {
            link.strength == Strength::Local
                && !heap.dominates(link.from, link.to)
                && inspector.thread(link.to).is_none()
        };
        threads.flat_map(|it| heap.references(it)).filter(is_held_by_others).map(|link| link.to)
    }

    /// Paths prefer fields, so an object whose path comes from a stack is held by stacks alone.
    fn is_on_stacks_only(&self, local: Object) -> bool {
        self.inspector.heap.holder(local).is_some_and(|it| self.inspector.thread(it).is_some())
    }

    /// Whether every strong path back from the local soon reaches what one of the threads retains.
    fn is_held_only_under(&self, threads: &[Object], local: Object) -> bool {
        let heap = self.inspector.heap;
        let (mut seen, mut holders) = (FxHashSet::from_iter([local]), vec![local]);
        for _ in 0..MAX_STEPS_BACK {
            let is_lasting =
                |&it: &Object| heap.as_class(it).is_some() || heap.root_kinds(it).next().is_some();
            if holders.is_empty() || holders.len() > MAX_HOLDERS || holders.iter().any(is_lasting) {
                break;
            }
            let links = heap.referrers(&holders).into_iter().filter(|it| !it.strength.is_weak());
            let is_new_holder = |&from: &Object| {
                heap.is_strongly_held(from)
                    && !heap.dominates(local, from)
                    && !self.inspector.is_under(threads, from)
                    && seen.insert(from)
            };
            holders = links.map(|link| link.from).filter(is_new_holder).collect();
        }
        holders.is_empty()
    }
}
