//! The exact objects of each pile.
//!
//! A head does not dominate its whole structure when a running method points into it, or when the
//! entries have a second holder. The rest then hangs beside it in the dominator tree.

use itertools::Itertools;
use tenure_analysis::Role;
use tenure_heap::Object;

use crate::Diagnosis;
use crate::growth::Placed;
use crate::piles::Pile;

const UNKNOWN: u8 = 0;
const NOBODY: u8 = u8::MAX;
pub const MAX_PILES: usize = NOBODY as usize - 1;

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
        let mut labels = vec![UNKNOWN; self.heap.reachable().len() + 1];
        for (number, pile) in piles.iter().enumerate().rev() {
            pile.heads.iter().for_each(|head| labels[head.get()] = number as u8 + 1);
        }
        let mut way = Vec::new();
        for child in parents.into_iter().flat_map(|parent| self.heap.children(parent)) {
            let label = self.label(child, &mut labels, &mut way);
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

    /// A class or a loader serves everyone, whoever happens to be nearest to it.
    fn label(&self, mut object: Object, labels: &mut [u8], way: &mut Vec<Object>) -> u8 {
        let label = loop {
            if labels[object.get()] != UNKNOWN {
                break labels[object.get()];
            }
            way.push(object);
            let is_shared = matches!(self.inspector.role(object), Role::Class | Role::Loader);
            match self.heap.holder(object).filter(|_| !is_shared) {
                Some(holder) => object = holder,
                None => break NOBODY,
            }
        };
        way.drain(..).for_each(|passed| labels[passed.get()] = label);
        label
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
