//! The immediate dominators of a set.

use rayon::prelude::*;
use tenure_heap::Object;

use super::OBJECTS_PER_TASK;
use crate::Inspector;

pub(super) struct Dominators {
    /// In no order, and some more than once.
    pub objects: Vec<Object>,
    /// By the dominator's class: how many objects of the set its instances dominate.
    pub dominated: Vec<u64>,
}

impl Inspector<'_> {
    /// With `skips_collections`, each object has the nearest dominator that is no part of a collection.
    pub(super) fn dominators(&self, objects: &[Object], skips_collections: bool) -> Dominators {
        let heap = self.heap;
        let none =
            || Dominators { objects: Vec::new(), dominated: vec![0; heap.classes().iter().len()] };
        let is_kept = |_: &[Object], above| !(skips_collections && self.is_plumbing(above));
        // Each part walks the tree from the top, so there are few.
        let share = objects.len().div_ceil(rayon::current_num_threads()).max(OBJECTS_PER_TASK);
        let parts = objects.par_chunks(share).map(|part| {
            let (mut found, mut tree) = (none(), heap.tree_reader());
            heap.each_with_dominators(part, is_kept, |_, above| {
                let Some(&nearest) = above.last() else { return };
                found.dominated[tree.class_of(nearest).get()] += 1;
                if found.objects.last() != Some(&nearest) {
                    found.objects.push(nearest);
                }
            });
            found
        });
        let joined = parts.reduce_with(|mut whole, part| {
            whole.objects.extend(part.objects);
            whole.dominated.iter_mut().zip(part.dominated).for_each(|(sum, more)| *sum += more);
            whole
        });
        joined.unwrap_or_else(none)
    }
}
