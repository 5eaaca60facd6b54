//! The exact objects of each pile.
//!
//! A head does not dominate its whole structure when a running method points into it, or when the
//! entries have a second holder. The rest then hangs beside it in the dominator tree.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use rayon::prelude::*;
use tenure_analysis::{Inspector, Role};
use tenure_heap::Object;

use crate::Diagnosis;
use crate::growth::Placed;
use crate::piles::Pile;

const UNKNOWN: u8 = 0;
const NOBODY: u8 = u8::MAX;
pub const MAX_PILES: usize = NOBODY as usize - 1;

/// Tells the pile of an object, as one more than its number.
struct Labels<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// Sorted.
    heads: Vec<(Object, u8)>,
    /// By object. The nodes of a long list share most of their way up.
    known: Vec<AtomicU8>,
}

impl Labels<'_, '_> {
    fn of(&self, mut object: Object, way: &mut Vec<Object>) -> u8 {
        let heap = self.inspector.heap;
        let label = loop {
            let before =
                self.heads[..self.heads.partition_point(|&(head, _)| head <= object)].last();
            if let Some(&(_, label)) = before.filter(|&&(head, _)| heap.dominates(head, object)) {
                break label;
            }
            match self.known[object.get()].load(Relaxed) {
                UNKNOWN => way.push(object),
                label => break label,
            }
            // A class or a loader serves everyone, whoever happens to be nearest to it.
            let is_shared = matches!(self.inspector.role(object), Role::Class | Role::Loader);
            match heap.holder(object).filter(|_| !is_shared) {
                Some(holder) => object = holder,
                None => break NOBODY,
            }
        };
        // A walk of one step is not worth a page of memory.
        way.drain(..).skip(1).for_each(|passed| self.known[passed.get()].store(label, Relaxed));
        label
    }
}

impl Diagnosis<'_, '_> {
    /// An object belongs to the pile of the nearest head on its shortest path.
    pub fn find_members(&self, piles: &mut [Pile]) {
        piles
            .iter_mut()
            .for_each(|pile| pile.objects = self.inspector.outermost(pile.heads.clone()));
        let outside = piles.iter().flat_map(|pile| {
            let is_outside =
                |it: &&Placed| !self.inspector.is_under(&pile.objects, it.chain.last());
            pile.samples.iter().filter(is_outside)
        });
        let parents = outside.map(|sample| self.parent(sample)).sorted().dedup().collect_vec();
        if parents.is_empty() {
            return;
        }
        let numbered = piles
            .iter()
            .zip(1..)
            .flat_map(|(pile, label)| pile.heads.iter().map(move |&it| (it, label)));
        let labels = Labels {
            inspector: self.inspector,
            heads: numbered.sorted().dedup_by(|one, other| one.0 == other.0).collect(),
            known: bytemuck::zeroed_vec(self.heap.reachable().len() + 1),
        };
        let children =
            parents.into_iter().flat_map(|parent| self.heap.children(parent)).collect_vec();
        let found: Vec<_> =
            children.par_iter().map_init(Vec::new, |way, &it| labels.of(it, way)).collect();
        for (child, label) in children.into_iter().zip(found) {
            piles.get_mut(usize::from(label) - 1).into_iter().for_each(|it| it.objects.push(child));
        }
        piles
            .iter_mut()
            .for_each(|it| it.objects = self.inspector.outermost(std::mem::take(&mut it.objects)));
    }

    /// The nearest dominator of the sample that is above its head.
    pub fn parent(&self, sample: &Placed) -> Object {
        let above = sample.chain.objects[..sample.head].iter().rev();
        above
            .copied()
            .find(|&it| self.heap.dominates(it, sample.chain.last()))
            .unwrap_or(Object::ROOT)
    }

    /// Takes the objects of inner piles out of those around them, so that no byte counts twice.
    pub fn separate(&self, piles: &mut [Pile]) {
        for (outer, inner) in (0..piles.len()).cartesian_product(0..piles.len()) {
            let is_inside = |&head: &Object| self.inspector.is_under(&piles[outer].objects, head);
            if outer != inner && piles[inner].heads.iter().any(is_inside) {
                piles[outer].objects = self.without(&piles[outer].objects, &piles[inner].objects);
            }
        }
    }

    fn without(&self, objects: &[Object], excluded: &[Object]) -> Vec<Object> {
        let (mut pending, mut kept) = (objects.to_vec(), Vec::new());
        while let Some(object) = pending.pop() {
            match excluded.get(excluded.partition_point(|&it| it < object)) {
                Some(&next) if next == object => {}
                Some(&next) if self.heap.dominates(object, next) => {
                    pending.extend(self.heap.children(object));
                }
                _ => kept.push(object),
            }
        }
        kept.sort_unstable();
        kept
    }
}
