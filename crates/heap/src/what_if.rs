//! The graph without some of its objects or references. Each of these walks all of it.

use std::collections::VecDeque;

use crate::{Amount, Heap, Link, Object, Strength};

impl Heap {
    /// What becomes unreachable without all of these objects, themselves included.
    pub fn retained_set(&self, objects: &[Object]) -> Amount {
        self.freed_without(objects, |_| |_: &Link| false)
    }

    /// As `retained_set`, also without the references of each object that `cuts` says are cut.
    pub fn freed_without<Cut: Fn(&Link) -> bool>(
        &self,
        objects: &[Object],
        cuts: impl Fn(Object) -> Cut,
    ) -> Amount {
        let mut seen = vec![false; self.reachable().len() + 1];
        objects
            .iter()
            .filter(|&&object| self.is_reachable(object))
            .for_each(|object| seen[object.get()] = true);
        let mut stack: Vec<_> = self.root_objects().collect();
        stack.retain(|object| !std::mem::replace(&mut seen[object.get()], true));
        let mut kept = Amount::default();
        while let Some(object) = stack.pop() {
            kept += Amount::one(self.shallow(object));
            let is_cut = cuts(object);
            let links = self.references(object).filter(|link| self.keeps(link) && !is_cut(link));
            let targets = links.map(|link| link.to);
            stack.extend(targets.filter(|it| !std::mem::replace(&mut seen[it.get()], true)));
        }
        Amount {
            count: self.reachable().len() as u64 - kept.count,
            bytes: self.retained(Object::ROOT) - kept.bytes,
        }
    }

    /// The same heap with shortest paths that take no reference that is cut. Retained sizes stay.
    pub fn avoiding<Cut: Fn(&Link) -> bool>(&self, cuts: impl Fn(Object) -> Cut) -> Heap {
        let mut holders = vec![None; self.reachable().len() + 1];
        // As in the index, a path over fields is taken before one from a stack, and so on.
        let mut waiting = Strength::ALL.map(|_| VecDeque::new());
        waiting[0].extend(self.root_objects().map(|root| (Object::ROOT, root)));
        while let Some((holder, object)) = waiting.iter_mut().find_map(VecDeque::pop_front) {
            if holders[object.get()].is_some() {
                continue;
            }
            holders[object.get()] = Some(holder);
            let is_cut = cuts(object);
            for link in self.references(object).filter(|it| holders[it.to.get()].is_none()) {
                if self.keeps(&link) && !is_cut(&link) {
                    waiting[link.strength as usize].push_back((object, link.to));
                }
            }
        }
        let mut heap = self.clone();
        heap.other_holders = Some(holders.into());
        heap
    }

    /// Whether the object is reachable, and not only through references that are [avoided](Heap::avoiding).
    pub fn has_path(&self, object: Object) -> bool {
        match &self.other_holders {
            None => self.is_reachable(object),
            Some(holders) => holders.get(object.get()).is_some_and(Option::is_some),
        }
    }

    fn root_objects(&self) -> impl Iterator<Item = Object> {
        self.children(Object::ROOT).filter(|&object| self.holder(object).is_none())
    }

    /// What is held strongly now is not kept by a weaker reference once it loses the strong ones.
    fn keeps(&self, link: &Link) -> bool {
        !self.is_strongly_held(link.to)
            || (self.is_strongly_held(link.from) && !link.strength.is_weak())
    }
}
