//! The dominator tree. Objects are numbered in its preorder, so what one retains is a range.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::graph::Node;
use crate::{Amount, ClassIndex, Heap};

/// The sum of all earlier objects' sizes is kept for every so many objects.
pub(crate) const SUM_STRIDE: usize = 16;
/// The furthest end of a subtree is kept for every so many objects.
pub(crate) const END_STRIDE: usize = 1024;

/// An instance, an array or a class object of one [`Heap`]. The unreachable ones come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Object(pub(crate) u32);

impl Object {
    /// Stands above the GC roots, and retains all that is reachable.
    pub const ROOT: Object = Object(0);

    /// A dense number, below [`Heap::object_limit`].
    #[inline]
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// What objects of one class and size share. A heap has few.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub class: ClassIndex,
    pub size: u64,
    pub is_class_object: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct ShapeIndex(pub u32);

/// The reachable instances of a class.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ClassUse {
    pub live: Amount,
    /// What its instances retain one by one, nested ones counted once. Together they may retain more.
    pub retained: u64,
}

/// How the heap is held. Instances and arrays count, unless a field says otherwise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reach {
    pub reachable: Amount,
    /// The reachable class objects.
    pub classes: Amount,
    /// Parts of `reachable` that only such a `Reference` holds.
    pub soft: Amount,
    pub weak: Amount,
    pub finalizer: Amount,
    pub phantom: Amount,
    /// Parts of `reachable` that only inferred roots hold: classes, and parked virtual threads.
    pub class_held: Amount,
    pub parked: Amount,
    /// What parked virtual threads hold has no roots, and cannot be told from the dump's garbage.
    pub parked_unknown: bool,
    pub(crate) unrooted: Option<crate::Unrooted>,
    /// Roots are missing from the dump, so classes and unreferenced objects stand in.
    pub roots_guessed: bool,
    /// References to ids that have no record. Healthy dumps have some.
    pub dangling: u64,
}

/// The size of the objects before `end`, from the sums kept and the sizes since the last.
#[inline]
pub(crate) fn size_before(
    end: usize,
    sum: impl Fn(usize) -> u64,
    sizes: impl Fn(Range<usize>) -> u64,
) -> u64 {
    sum(end / SUM_STRIDE) + sizes(end - end % SUM_STRIDE..end)
}

impl Heap {
    pub fn object_limit(&self) -> usize {
        self.columns.shapes.len()
    }

    /// The bytes of every reachable object, class objects included.
    pub fn reachable_total(&self) -> u64 {
        self.retained(Object::ROOT)
    }

    /// Every reachable object, class objects included.
    pub fn reachable(
        &self,
    ) -> impl ExactSizeIterator<Item = Object> + DoubleEndedIterator + Clone + use<> {
        (1..self.columns.counts.len() as u32).map(Object)
    }

    #[inline]
    pub fn is_reachable(&self, object: Object) -> bool {
        object.get() < self.columns.counts.len()
    }

    /// For a class object, that is `java.lang.Class`.
    #[inline]
    pub fn class_of(&self, object: Object) -> ClassIndex {
        self.shape(object).class
    }

    /// The class that a class object stands for.
    #[inline]
    pub fn as_class(&self, object: Object) -> Option<ClassIndex> {
        self.shape(object)
            .is_class_object
            .then(|| self.node(object).0.checked_sub(1).map(ClassIndex))?
    }

    pub fn class_object(&self, class: ClassIndex) -> Object {
        self.object(Node::of_class(class))
    }

    #[inline]
    pub fn shallow(&self, object: Object) -> u64 {
        self.shape(object).size
    }

    /// The bytes that would be freed with this object. For garbage, its own.
    #[inline]
    pub fn retained(&self, object: Object) -> u64 {
        let subtree = self.subtree(object);
        let sizes = |range| {
            self.columns
                .shapes
                .slice(range)
                .iter()
                .map(|shape| self.meta.shapes[shape.0 as usize].size)
                .sum()
        };
        let before = |end| size_before(end, |place| self.columns.sums.get(place), sizes);
        if subtree.len() <= SUM_STRIDE {
            sizes(subtree)
        } else {
            before(subtree.end) - before(subtree.start)
        }
    }

    /// The object at this many bytes into all that is reachable, in the order of the objects.
    pub fn object_at(&self, offset: u64) -> Object {
        let end = self.subtree(Object::ROOT).end;
        let (mut low, mut high) = (0, (end - 1) / SUM_STRIDE + 1);
        while high - low > 1 {
            let middle = low.midpoint(high);
            *if self.columns.sums.get(middle) <= offset { &mut low } else { &mut high } = middle;
        }
        let mut passed = self.columns.sums.get(low);
        let mut objects = (low * SUM_STRIDE..end).map(|place| Object(place as u32));
        let found = objects.find(|&object| {
            passed += self.shallow(object);
            passed > offset
        });
        found.unwrap_or(Object(end as u32 - 1))
    }

    /// The object itself, then all that it retains, each before what it dominates.
    pub fn retained_objects(
        &self,
        object: Object,
    ) -> impl ExactSizeIterator<Item = Object> + use<> {
        self.subtree(object).map(|place| Object(place as u32))
    }

    /// Every object dominates itself.
    pub fn dominates(&self, dominator: Object, object: Object) -> bool {
        self.subtree(dominator).contains(&object.get())
    }

    /// The objects whose immediate dominator this is.
    pub fn children(&self, object: Object) -> impl Iterator<Item = Object> {
        let (end, mut next) = (self.subtree(object).end, object.get() + 1);
        std::iter::from_fn(move || {
            self.check_cancel();
            let child = (next < end).then_some(Object(next as u32))?;
            next = self.subtree(child).end;
            Some(child)
        })
    }

    /// The wanted objects that `top` dominates, without those that another of them dominates.
    pub fn outermost_under(
        &self,
        top: Object,
        is_wanted: impl Fn(Object) -> bool,
    ) -> impl Iterator<Item = Object> {
        let (end, mut next) = (self.subtree(top).end, top.get() + 1);
        std::iter::from_fn(move || {
            let found = (next..end).map(|place| Object(place as u32)).find(|&it| is_wanted(it));
            next = found.map_or(end, |found| self.subtree(found).end);
            found
        })
    }

    /// The children that retain at least `least` bytes, the largest first.
    pub fn children_retaining(&self, object: Object, least: u64) -> Vec<Object> {
        // Among millions of small children, step over each stride whose subtrees together are too small.
        let (end, mut next, mut found) = (self.subtree(object).end, object.get() + 1, Vec::new());
        let sum = |place| self.columns.sums.get(place);
        while next < end {
            let stride = next / END_STRIDE;
            let furthest = self.columns.ends.get(stride) as usize;
            let is_inside = stride * END_STRIDE > object.get() && furthest + SUM_STRIDE < end;
            if is_inside && sum(furthest.div_ceil(SUM_STRIDE)) - sum(next / SUM_STRIDE) < least {
                // The last child that starts in this stride ends there.
                next = furthest;
                continue;
            }
            while next < ((stride + 1) * END_STRIDE).min(end) {
                found.extend(
                    Some(Object(next as u32)).filter(|&child| self.retained(child) >= least),
                );
                next = self.subtree(Object(next as u32)).end;
            }
        }
        self.largest(found.into_iter(), usize::MAX)
    }

    /// The immediate dominator; `None` for [`Object::ROOT`] and for garbage.
    pub fn dominator(&self, object: Object) -> Option<Object> {
        self.is_reachable(object).then_some(())?;
        let reaches = |stride: &usize| self.columns.ends.get(*stride) > object.0;
        let strides = (0..=object.get() / END_STRIDE).rev().filter(reaches);
        let earlier = strides.flat_map(|stride| {
            (stride * END_STRIDE..((stride + 1) * END_STRIDE).min(object.get())).rev()
        });
        earlier
            .map(|place| Object(place as u32))
            .find(|&candidate| self.dominates(candidate, object))
    }

    #[inline]
    pub(crate) fn subtree(&self, object: Object) -> Range<usize> {
        let count =
            if self.is_reachable(object) { self.columns.counts.get(object.get()) } else { 1 };
        object.get()..object.get() + count as usize
    }

    #[inline]
    pub(crate) fn shape(&self, object: Object) -> Shape {
        self.meta.shapes[self.columns.shapes.get(object.get()).0 as usize]
    }
}
