//! The dominator tree, for loops over millions of objects.

use rayon::prelude::*;

use crate::store::ColumnReader;
use crate::tree::{SUM_STRIDE, Shape, ShapeIndex};
use crate::{ClassIndex, Heap, Object};

/// So many objects are worth a task of their own.
const MIN_SHARE: usize = 1 << 12;

/// Gives the answers that [`Heap`] does, and is quicker where each object lies near the last.
pub struct TreeReader<'h> {
    heap: &'h Heap,
    all_shapes: &'h [Shape],
    shapes: ColumnReader<'h, ShapeIndex>,
    counts: ColumnReader<'h, u32>,
    reachable: usize,
}

impl Heap {
    pub fn tree_reader(&self) -> TreeReader<'_> {
        TreeReader {
            heap: self,
            all_shapes: &self.meta.shapes,
            shapes: self.columns.shapes.reader(),
            counts: self.columns.counts.reader(),
            reachable: self.columns.counts.len(),
        }
    }

    /// The sizes of those of the objects that are of each class, by class. The objects are sorted.
    pub fn sizes_by_class(&self, objects: &[Object]) -> Vec<SetSizes> {
        let share = objects.len().div_ceil(rayon::current_num_threads()).max(MIN_SHARE);
        let none = || vec![SetSizes::default(); self.classes().iter().len()];
        let parts = objects.par_chunks(share).map(|part| {
            let (mut sizes, mut tree) = (none(), self.tree_reader());
            part.iter().for_each(|&it| sizes[tree.class_of(it).get()].add(&mut tree, it));
            (part, sizes)
        });
        let (mut whole, mut tree) = (none(), self.tree_reader());
        for (part, sizes) in parts.collect::<Vec<_>>() {
            // The part has also counted the objects that an earlier one of their class dominates.
            let furthest = whole.iter().map(|it| it.end).max().unwrap_or(0);
            let mut nested = none();
            for &object in part.iter().take_while(|it| it.get() < furthest) {
                let class = tree.class_of(object).get();
                if object.get() < whole[class].end {
                    nested[class].add(&mut tree, object);
                }
            }
            for ((whole, part), nested) in whole.iter_mut().zip(sizes).zip(nested) {
                whole.count += part.count;
                whole.shallow += part.shallow;
                whole.retained += part.retained - nested.retained;
                whole.end = whole.end.max(part.end);
            }
        }
        whole
    }
}

impl TreeReader<'_> {
    #[inline]
    pub fn class_of(&mut self, object: Object) -> ClassIndex {
        self.shape(object.get()).class
    }

    #[inline]
    pub fn shallow(&mut self, object: Object) -> u64 {
        self.shape(object.get()).size
    }

    #[inline]
    pub fn retained(&mut self, object: Object) -> u64 {
        let subtree = object.get()..self.subtree_end(object);
        if subtree.len() > SUM_STRIDE {
            return self.heap.retained(object);
        }
        subtree.map(|place| self.shape(place).size).sum()
    }

    /// The number of the first later object that this one does not dominate.
    #[inline]
    pub fn subtree_end(&mut self, object: Object) -> usize {
        let place = object.get();
        place + if place < self.reachable { self.counts.get(place) as usize } else { 1 }
    }

    #[inline]
    fn shape(&mut self, place: usize) -> &Shape {
        &self.all_shapes[self.shapes.get(place).0 as usize]
    }
}

/// The sizes of objects that are added in ascending order.
#[derive(Clone, Copy, Default)]
pub struct SetSizes {
    pub count: u64,
    pub shallow: u64,
    /// What they retain one by one, nested ones counted once.
    pub retained: u64,
    /// Where the subtree of the last outermost one ends.
    end: usize,
}

impl SetSizes {
    #[inline]
    pub fn add(&mut self, tree: &mut TreeReader, object: Object) {
        self.count += 1;
        self.shallow += tree.shallow(object);
        if object.get() >= self.end {
            self.end = tree.subtree_end(object);
            self.retained += tree.retained(object);
        }
    }

    /// The objects are sorted.
    pub fn of(tree: &mut TreeReader, objects: impl IntoIterator<Item = Object>) -> SetSizes {
        let mut sizes = SetSizes::default();
        objects.into_iter().for_each(|object| sizes.add(tree, object));
        sizes
    }
}
