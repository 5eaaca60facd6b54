//! Every object that a holder holds, also in the objects and threads that no sample came by.

use itertools::Itertools;
use tenure_analysis::Role;
use tenure_heap::{Object, Strength};

use crate::Diagnosis;
use crate::growth::{CLASS_VALUE_ENTRY, FINALIZER, Field, Holder, THREAD_LOCAL_ENTRY};
use crate::piles::Pile;

/// Of a class with more instances, those that samples came by are exceptions, and the others small.
const MAX_INSTANCES: u64 = 5000;
const MIN_PART_OF_SEPARATE: u64 = 100;

impl<'h> Diagnosis<'_, 'h> {
    /// Sorted.
    pub fn heads(&self, pile: &Pile<'_, 'h>) -> Vec<Object> {
        let head = |sample: &crate::growth::Placed| sample.chain.objects[sample.head];
        let sampled = crate::ranked(pile.samples.iter().map(head));
        let is_alone = 10 * sampled[0].1 >= 9 * pile.samples.len();
        let mut heads = match pile.holder {
            Holder::Threads(family) => self.families.all[family].threads.clone(),
            Holder::Loaders(family) => self.loaders.parts(family),
            Holder::Finalizer => self.instances_of(FINALIZER),
            Holder::Inferred(_) => self.like_roots(&pile.holder),
            _ if is_alone => Vec::new(),
            Holder::ThreadLocal(_) => self.slot_values(THREAD_LOCAL_ENTRY, &pile.holder),
            Holder::ClassValue(_) => self.slot_values(CLASS_VALUE_ENTRY, &pile.holder),
            Holder::Root(..) => self.like_roots(&pile.holder),
            Holder::Local(..) => self.like_locals(&pile.holder),
            Holder::Field(field) if field.is_static => Vec::new(),
            Holder::Field(field) => {
                let holders = pile.samples.iter().filter_map(|it| it.chain.holder(it.head));
                let few = holders.filter(|&it| self.population(it) <= MAX_INSTANCES);
                let classes = few.map(|it| self.heap.class_of(it)).sorted().dedup().collect_vec();
                let held = |holder| {
                    let held = self.inspector.field(holder, field.name)?;
                    (self.heap.holder(held) == Some(holder)).then_some(held)
                };
                self.heap.instances(&classes).into_iter().filter_map(held).collect()
            }
        };
        heads.extend(sampled.into_iter().map(|(head, _)| head));
        heads.sort_unstable();
        heads.dedup();
        heads
    }

    /// The fields beside the owner's that point at a node of the same structure, with those nodes.
    pub fn other_ends(&self, pile: &Pile<'_, 'h>) -> Vec<(Field<'h>, Object)> {
        let (example, Some(owner)) = (pile.example(), &pile.owner) else { return Vec::new() };
        let is_linked = |&node: &Object| {
            self.inspector.role(node) == Role::Data
                && self.heap.references(node).any(|link| self.inspector.is_same_kind(node, link.to))
        };
        let nodes = example.chain.objects[example.container..].iter().copied().filter(is_linked);
        let classes = nodes.map(|node| self.heap.class_of(node)).unique().collect_vec();
        let beside = self.heap.references(owner.way[0]).map(|link| link.to);
        let ends =
            beside.filter(|&it| it != owner.way[1] && classes.contains(&self.heap.class_of(it)));
        // A separate list of the same nodes retains them itself.
        let ends = ends.filter(|&it| {
            self.heap.retained(it) < self.heap.reachable_total() / MIN_PART_OF_SEPARATE
        });
        ends.filter_map(|it| Some((self.field(owner.way[0], it).filter(|field| field.is_own)?, it)))
            .collect()
    }

    pub fn instances_of(&self, class: &str) -> Vec<Object> {
        self.heap.instances(&self.heap.classes().named(class).collect_vec())
    }

    fn slot_values(&self, entry_class: &str, holder: &Holder<'h>) -> Vec<Object> {
        let entries = self.instances_of(entry_class).into_iter();
        let values = entries.filter(|&entry| self.slot(entry) == *holder).filter_map(|entry| {
            self.inspector.field(entry, "value").filter(|&it| self.heap.holder(it) == Some(entry))
        });
        values.collect()
    }

    fn like_roots(&self, holder: &Holder<'h>) -> Vec<Object> {
        let is_like = |&root: &Object| match *holder {
            Holder::Root(kind, class) => {
                self.heap.class_of(root) == class
                    && self.heap.holder(root).is_none()
                    && self.inspector.root_kind(root) == kind
            }
            _ => self.heap.inferred_root(root).map(Holder::Inferred).as_ref() == Some(holder),
        };
        self.heap.children(Object::ROOT).filter(is_like).collect()
    }

    fn like_locals(&self, holder: &Holder<'h>) -> Vec<Object> {
        let &Holder::Local(function, class) = holder else { return Vec::new() };
        let threads = self.heap.threads().iter().filter_map(|thread| self.heap.find(thread.id));
        let links = threads.flat_map(|thread| self.heap.references(thread));
        let like = links.filter(|link| {
            link.strength == Strength::Local
                && self.heap.class_of(link.to) == class
                && self.inspector.role(link.to) != Role::Class
                && self.heap.holder(link.to) == Some(link.from)
                && self.frame_holding(link.from, link.to).map(|it| it.function.as_str()) == function
        });
        like.map(|link| link.to).collect()
    }
}
