//! The local variables that several threads hold and nothing else does. No thread retains those.

use std::iter::successors;

use rustc_hash::FxHashSet;
use tenure_heap::{Link, Object, Strength};

use crate::Inspector;

/// A local that fields also lead to is looked into only if it retains this fraction of the heap.
const MIN_FRACTION: u64 = 100;
/// Each step back from a local reads the whole graph, so these bound the search.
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
        let large = heap.sorted(large.collect());
        shared.captured = shared.held_only_under(&inspector.outermost(threads), large);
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

    /// The locals from which every strong path back soon reaches what one of the threads retains.
    fn held_only_under(&self, threads: &[Object], locals: Vec<Object>) -> Vec<Object> {
        let heap = self.inspector.heap;
        let is_lasting =
            |&it: &Object| heap.as_class(it).is_some() || heap.root_kinds(it).next().is_some();
        let start =
            |local| Search { local, seen: FxHashSet::from_iter([local]), holders: vec![local] };
        let mut searches: Vec<_> = locals.into_iter().map(start).collect();
        for _ in 0..MAX_STEPS_BACK {
            searches
                .retain(|it| it.holders.len() <= MAX_HOLDERS && !it.holders.iter().any(is_lasting));
            let asked: Vec<_> = searches.iter().flat_map(|it| &it.holders).copied().collect();
            let referrers = self.inspector.referrers_of(&asked);
            for Search { local, seen, holders } in &mut searches {
                let links = holders.iter().filter_map(|it| referrers.get(it)).flatten();
                let is_new_holder = |link: &&Link| {
                    !link.strength.is_weak()
                        && heap.is_strongly_held(link.from)
                        && !heap.dominates(*local, link.from)
                        && !self.inspector.is_under(threads, link.from)
                        && seen.insert(link.from)
                };
                *holders = links.filter(is_new_holder).map(|link| link.from).collect();
            }
        }
        searches.into_iter().filter(|it| it.holders.is_empty()).map(|it| it.local).collect()
    }
}

/// The way back from one local.
struct Search {
    local: Object,
    seen: FxHashSet<Object>,
    /// Those that the last step found, and that no thread retains.
    holders: Vec<Object>,
}
