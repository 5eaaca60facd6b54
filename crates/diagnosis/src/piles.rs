//! Samples with one holder, and the objects that they stand for.

use itertools::Itertools;
use tenure_heap::{ClassIndex, Object};

use crate::Diagnosis;
use crate::growth::{Field, Holder, Placed};
use crate::owners::Owner;
use crate::samples::{SAMPLES, Samples};

/// A holder with fewer samples is neither a suspect nor a part of one that matters.
const MIN_SAMPLES: usize = SAMPLES as usize / 128;

pub struct Pile<'s, 'h> {
    /// The holder that most of the samples have.
    pub holder: Holder<'h>,
    /// Those of `holder` come first.
    pub samples: Vec<Placed<'s, 'h>>,
    /// The place of a sample in the container that has most, or in a typical class loader.
    example: usize,
    pub owner: Option<Owner<'h>>,
    /// The objects that the holders hold. Sorted.
    pub heads: Vec<Object>,
    /// The heads, and what else is held by way of them. Sorted, and none dominates another.
    pub objects: Vec<Object>,
    /// The owner's other fields into the same linked structure.
    pub other_ends: Vec<Field<'h>>,
    /// Other fields that hold the same objects.
    pub sharers: Vec<Field<'h>>,
    /// The object that the sharers hold, where they do not hold the entries.
    pub shared: Option<Object>,
    /// A field of the application that also holds under half of the bytes, with about that share.
    pub partly_shared: Option<(Field<'h>, f64)>,
}

impl<'s, 'h> Pile<'s, 'h> {
    pub fn new(holder: Holder<'h>, samples: Vec<Placed<'s, 'h>>) -> Self {
        let container = |sample: &Placed| sample.chain.objects[sample.container];
        let largest = crate::commonest(samples.iter().map(container)).map(|(it, _)| it);
        let example = match holder {
            Holder::Loaders(_) => samples.len() / 2,
            _ => samples.iter().position(|sample| Some(container(sample)) == largest).unwrap_or(0),
        };
        let (heads, objects, other_ends, sharers) = Default::default();
        Pile {
            holder,
            samples,
            example,
            owner: None,
            heads,
            objects,
            other_ends,
            sharers,
            shared: None,
            partly_shared: None,
        }
    }

    /// The samples of the main holder.
    pub fn main_samples(&self) -> impl Iterator<Item = &Placed<'s, 'h>> {
        self.samples.iter().take_while(|sample| sample.holder == self.holder)
    }

    pub fn example(&self) -> &Placed<'s, 'h> {
        &self.samples[self.example]
    }

    pub fn absorb(&mut self, mut other: Pile<'s, 'h>) {
        self.samples.append(&mut other.samples);
        self.heads.append(&mut other.heads);
        self.heads.sort_unstable();
        self.heads.dedup();
        self.objects.append(&mut other.objects);
    }
}

impl<'h> Diagnosis<'_, 'h> {
    /// The largest first.
    pub fn piles<'s>(&self, heap: &'s Samples, buffers: &'s Samples) -> Vec<Pile<'s, 'h>> {
        let of_buffers =
            self.placed(buffers).into_iter().map(|it| Placed { is_buffer: true, ..it });
        let all = self.placed(heap).into_iter().chain(of_buffers).enumerate();
        let groups = all.into_group_map_by(|(_, sample)| sample.holder.clone()).into_iter();
        let groups = groups.sorted_by_key(|(_, samples)| samples[0].0);
        let pile = |(holder, samples): (_, Vec<(usize, _)>)| {
            Pile::new(holder, samples.into_iter().map(|(_, sample)| sample).collect())
        };
        let mut piles = groups.map(pile).collect_vec();
        let is_counted = |it: &Holder| matches!(it, Holder::Threads(_) | Holder::Loaders(_));
        piles.retain(|pile| pile.samples.len() >= MIN_SAMPLES || is_counted(&pile.holder));
        piles.sort_by_key(|pile| std::cmp::Reverse(pile.samples.len()));
        piles
    }

    /// Where a few of a collection's entries are large, their samples part later than the others'.
    /// They follow the majority, or one leak would be two.
    fn placed<'s>(&self, samples: &'s Samples) -> Vec<Placed<'s, 'h>> {
        let mut placed: Vec<_> =
            samples.chains.iter().filter_map(|chain| self.place(chain, samples)).collect();
        let holder_class = |sample: &Placed| {
            let holder = sample.chain.holder(sample.head).filter(|&it| self.population(it) > 1)?;
            let is_instance =
                matches!(sample.holder, Holder::Field(Field { is_static: false, .. }));
            is_instance.then(|| self.heap.class_of(holder))
        };
        let inner: Vec<(ClassIndex, usize)> = crate::ranked(placed.iter().filter_map(holder_class));
        for (class, inside) in inner.into_iter().filter(|&(_, samples)| samples >= MIN_SAMPLES) {
            let is_entry = |&it: &Object| self.heap.class_of(it) == class;
            let below =
                placed.iter().filter(|it| it.chain.objects[it.growth + 1..].iter().any(is_entry));
            let outer: Vec<_> = below.map(|it| it.chain.objects[it.container]).collect();
            let Some((container, outside)) = crate::commonest(outer) else { continue };
            for sample in placed.iter_mut().filter(|it| holder_class(it) == Some(class)) {
                let above =
                    sample.chain.objects[..sample.head].iter().position(|&it| it == container);
                if let Some(outer) = above.filter(|_| outside > inside) {
                    let first = self.first_place(&sample.chain.objects[..=outer]);
                    let (holder, head) = self.holder_above(sample.chain, first, outer);
                    let growth = sample.head.saturating_sub(2).max(outer);
                    *sample = Placed { holder, head, container: outer, growth, ..*sample };
                }
            }
        }
        placed
    }
}
