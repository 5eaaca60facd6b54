//! Passes over many objects: the instances of a class, the largest, and totals by class.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use crate::tree::ShapeIndex;
use crate::{Amount, ClassIndex, Heap, Object};

/// So many objects are worth a task of their own.
const MIN_SHARE: usize = 1 << 16;
/// `each_instance` looks through so many objects at a time.
const PART: usize = 1 << 20;
/// The running sum of so many objects' sizes fits the first cache.
const BATCH: usize = 2048;

/// Some classes, in a form that tells their instances quickly.
pub struct ClassSet(Vec<bool>);

impl Heap {
    /// The reachable instances of the classes, in order.
    pub fn instances(&self, classes: &[ClassIndex]) -> Vec<Object> {
        self.instances_among(self.subtree(Object::ROOT), &self.shapes_of(classes))
    }

    /// As `instances`, but found a part of the heap at a time, so that the list takes little memory.
    pub fn each_instance(&self, classes: &[ClassIndex]) -> impl Iterator<Item = Object> + use<'_> {
        let (wanted, all) = (self.shapes_of(classes), self.subtree(Object::ROOT));
        let parts = all.clone().step_by(PART).map(move |first| first..(first + PART).min(all.end));
        parts.flat_map(move |part| self.instances_among(part, &wanted))
    }

    /// The objects of these classes that any of the holders retains. Class objects count as `java.lang.Class`.
    ///
    /// The holders are sorted, and none of them dominates another.
    pub fn retained_of_classes(&self, holders: &[Object], is_wanted: &[bool]) -> Vec<Object> {
        let wanted: Vec<_> = self.meta.shapes.iter().map(|it| is_wanted[it.class.get()]).collect();
        let (mut found, mut tree) = (Vec::new(), self.tree_reader());
        for &holder in holders {
            let subtree = holder.get()..tree.subtree_end(holder);
            if subtree.len() > MIN_SHARE {
                found.append(&mut self.instances_among(subtree, &wanted));
            } else {
                let objects = subtree.map(|place| Object(place as u32));
                found.extend(objects.filter(|&it| is_wanted[tree.class_of(it).get()]));
            }
        }
        found
    }

    fn instances_among(&self, objects: Range<usize>, wanted_shapes: &[bool]) -> Vec<Object> {
        let parts = self.shares(objects).map(|share| {
            let objects = (share.start as u32..).zip(self.columns.shapes.slice(share));
            let instances = objects.filter(|(_, shape)| wanted_shapes[shape.0 as usize]);
            instances.map(|(object, _)| Object(object)).collect::<Vec<_>>()
        });
        parts.collect::<Vec<_>>().concat()
    }

    /// The reachable instances of the classes, in order, in parts that are the same on any machine.
    pub fn instances_in_parts<'a>(
        &'a self,
        classes: &'a ClassSet,
    ) -> impl ParallelIterator<Item = impl Iterator<Item = Object>> {
        const PART: usize = 1 << 20;
        let end = self.subtree(Object::ROOT).end;
        (0..end).into_par_iter().step_by(PART).map(move |first| {
            self.check_cancel();
            let shapes = self.columns.shapes.slice(first..(first + PART).min(end));
            let objects = (first as u32..).zip(shapes);
            objects.filter(|(_, shape)| classes.0[shape.0 as usize]).map(|(it, _)| Object(it))
        })
    }

    pub fn class_set(&self, classes: &[ClassIndex]) -> ClassSet {
        ClassSet(self.shapes_of(classes))
    }

    #[inline]
    pub fn is_instance(&self, object: Object, classes: &ClassSet) -> bool {
        classes.0[self.columns.shapes.get(object.get()).0 as usize]
    }

    /// The reachable instances that retain most, the largest first. Ties are sampled evenly.
    pub fn largest_instances(&self, classes: &[ClassIndex], limit: usize) -> Vec<Object> {
        let sizes = self.meta.shapes.iter().map(|shape| shape.size);
        let shapes: Vec<_> = sizes.zip(self.shapes_of(classes)).collect();
        let parts = self.shares(self.subtree(Object::ROOT)).flat_map_iter(|share| {
            let (mut largest, mut sums) = (Largest::new(limit), [0; BATCH + 1]);
            for first in share.clone().step_by(BATCH) {
                let batch = first..(first + BATCH).min(share.end);
                self.offer_batch(batch, &shapes, &mut sums, &mut largest);
            }
            largest.finish()
        });
        self.largest(parts.collect::<Vec<_>>().into_iter(), limit)
    }

    /// Most subtrees end within their batch, so their size is a difference of its running sums.
    ///
    /// `shapes` has each one's size, and whether it is wanted.
    fn offer_batch(
        &self,
        batch: Range<usize>,
        shapes: &[(u64, bool)],
        sums: &mut [u64; BATCH + 1],
        largest: &mut Largest,
    ) {
        // Bits in a register: a branch would be mispredicted, and a list stalls on its own stores.
        let (mut sum, mut masks) = (0, [0u64; BATCH / 64]);
        let words =
            self.columns.shapes.slice(batch.clone()).chunks(64).zip(sums[1..].chunks_mut(64));
        for ((objects, sums), mask) in words.zip(&mut masks) {
            let mut bits = 0u64;
            for (shape, so_far) in objects.iter().zip(sums) {
                let (size, is_wanted) = shapes[shape.0 as usize];
                sum += size;
                (*so_far, bits) = (sum, bits << 1 | u64::from(is_wanted));
            }
            *mask = bits.reverse_bits() >> (64 - objects.len());
        }
        if masks == [0; BATCH / 64] {
            return;
        }
        let (counts, sums) = (self.columns.counts.slice(batch.clone()), &sums[..=batch.len()]);
        for (first, mut mask) in (0..).step_by(64).zip(masks) {
            while mask != 0 {
                let place = first + mask.trailing_zeros() as usize;
                mask &= mask - 1;
                let object = Object((batch.start + place) as u32);
                let within = sums.get(place + counts[place] as usize).map(|end| end - sums[place]);
                largest.offer(within.unwrap_or_else(|| self.retained(object)), object);
            }
        }
    }

    /// Those of the objects that retain most, the largest first.
    pub fn largest(&self, objects: impl Iterator<Item = Object>, limit: usize) -> Vec<Object> {
        let (mut largest, mut tree) = (Largest::new(limit), self.tree_reader());
        objects.for_each(|object| largest.offer(tree.retained(object), object));
        largest.finish()
    }

    /// Some instance of the classes that is garbage.
    pub fn unreachable_instance(&self, classes: &[ClassIndex]) -> Option<Object> {
        let mut garbage =
            (self.columns.counts.len() as u32..self.object_limit() as u32).map(Object);
        let wanted = self.shapes_of(classes);
        garbage.find(|object| wanted[self.columns.shapes.get(object.get()).0 as usize])
    }

    /// By shape: whether it is that of an instance of one of the classes.
    fn shapes_of(&self, classes: &[ClassIndex]) -> Vec<bool> {
        let mut is_wanted = vec![false; self.classes().iter().len()];
        classes.iter().for_each(|class| is_wanted[class.get()] = true);
        let shapes = self.meta.shapes.iter();
        shapes.map(|shape| is_wanted[shape.class.get()] && !shape.is_class_object).collect()
    }

    /// What these objects retain, by class. None of them may dominate another. Class objects count as `java.lang.Class`.
    pub fn retained_by_class(&self, objects: &[Object]) -> Vec<(ClassIndex, Amount)> {
        let none = || vec![0u64; self.meta.shapes.len()];
        let count = |mut counts: Vec<u64>, range| {
            let add = |shape: &ShapeIndex| counts[shape.0 as usize] += 1;
            self.columns.shapes.slice(range).iter().for_each(add);
            counts
        };
        let subtrees = objects.iter().map(|&object| self.subtree(object));
        let mut large = Vec::new();
        let mut parts = vec![subtrees.fold(none(), |counts, subtree| {
            if subtree.len() < 4 * MIN_SHARE {
                return count(counts, subtree);
            }
            large.push(subtree);
            counts
        })];
        parts.par_extend(
            large.into_par_iter().flat_map(|range| self.shares(range)).fold(none, count),
        );
        let mut amounts = vec![Amount::default(); self.classes().iter().len()];
        for (shape, &count) in parts.iter().flat_map(|counts| self.meta.shapes.iter().zip(counts)) {
            amounts[shape.class.get()] += Amount { count, bytes: count * shape.size };
        }
        self.classes()
            .iter()
            .map(|(class, _)| (class, amounts[class.get()]))
            .filter(|(_, amount)| amount.count > 0)
            .collect()
    }

    /// What the reachable instances of each group of classes retain one by one, nested ones counted once.
    ///
    /// `group_of` gives a class the number of its group, which is below `groups`.
    pub fn retained_by_group(
        &self,
        groups: usize,
        group_of: impl Fn(ClassIndex) -> Option<usize>,
    ) -> Vec<u64> {
        let shapes = self.meta.shapes.iter();
        let by_shape: Vec<_> =
            shapes.map(|it| group_of(it.class).filter(|_| !it.is_class_object)).collect();
        // By group: where the subtree of its last outermost instance ends, and the sum.
        let mut totals = vec![(0, 0); groups];
        let all = self.subtree(Object::ROOT);
        for (place, shape) in all.clone().zip(self.columns.shapes.slice(all)).skip(1) {
            if let Some((end, sum)) = by_shape[shape.0 as usize].map(|group| &mut totals[group])
                && place >= *end
            {
                *end = self.subtree(Object(place as u32)).end;
                *sum += self.retained(Object(place as u32));
            }
        }
        totals.into_iter().map(|(_, sum)| sum).collect()
    }

    /// A range of objects in a few pieces for each thread, in order.
    fn shares(&self, whole: Range<usize>) -> impl ParallelIterator<Item = Range<usize>> {
        let share = whole.len().div_ceil(4 * rayon::current_num_threads()).max(MIN_SHARE);
        let end = whole.end;
        let firsts = whole.into_par_iter().step_by(share).inspect(|_| self.check_cancel());
        firsts.map(move |first| first..(first + share).min(end))
    }
}

/// Keeps the largest of the objects offered.
struct Largest {
    limit: usize,
    kept: Vec<(Rank, Object)>,
    /// What an object must beat, once there are enough.
    bar: Option<Rank>,
}

/// The size, then a hash of the object, so that ties are not all taken from one corner of the heap.
type Rank = Reverse<u128>;

impl Largest {
    fn new(limit: usize) -> Largest {
        Largest { limit, kept: Vec::new(), bar: None }
    }

    #[inline]
    fn offer(&mut self, size: u64, object: Object) {
        let rank =
            Reverse(u128::from(size) << 32 | u128::from(!object.0.wrapping_mul(0x9e37_79b9)));
        if self.bar.is_none_or(|bar| rank < bar) {
            self.kept.push((rank, object));
            if self.kept.len() / 2 > self.limit {
                self.bar = Some(self.kept.select_nth_unstable(self.limit).1.0);
                self.kept.truncate(self.limit);
            }
        }
    }

    fn finish(mut self) -> Vec<Object> {
        self.kept.sort_unstable();
        self.kept.into_iter().take(self.limit).map(|(_, object)| object).collect()
    }
}
