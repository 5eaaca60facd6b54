//! The owning field of millions of objects at once, without reading any of them twice.

use std::sync::atomic::{AtomicU16, Ordering};

use rustc_hash::FxHashMap;
use tenure_heap::{Amount, ClassIndex, Instance, Object};

use crate::Inspector;
use crate::owner::Owners;

pub(super) struct Ownership<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// By object: one more than the number of the field in which its holder has it, or else 0.
    fields: Vec<AtomicU16>,
    owners: Owners<'a, 'h>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Field(ClassIndex, u16),
    /// Held by a static field or a root, which are few enough to look up.
    Object(Object),
}

impl<'a, 'h> Ownership<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>) -> Self {
        let fields = std::iter::repeat_with(AtomicU16::default)
            .take(inspector.heap.object_limit())
            .collect();
        Ownership { inspector, fields, owners: Owners::new(inspector) }
    }

    pub fn note_fields(&self, holder: Object, instance: &Instance) {
        let heap = self.inspector.heap;
        if self.inspector.is_plumbing(holder) {
            return;
        }
        for (number, (_, value)) in (1..=u16::MAX).zip(instance.fields()) {
            if let Some(held) = value
                .as_id()
                .and_then(|id| heap.find(id))
                .filter(|&held| heap.holder(held) == Some(holder))
            {
                self.fields[held.get()].store(number, Ordering::Relaxed);
            }
        }
    }

    pub fn by_owner(&mut self, items: &[(Object, u64)]) -> FxHashMap<String, Amount> {
        let heap = self.inspector.heap;
        let mut by_key = FxHashMap::<Key, (Object, Amount)>::default();
        for &(object, bytes) in items {
            let outermost = self.owners.outermost(object);
            let key = match (
                heap.holder(outermost),
                self.fields[outermost.get()].load(Ordering::Relaxed),
            ) {
                (Some(holder), field @ 1..) => Key::Field(heap.class_of(holder), field),
                _ => Key::Object(outermost),
            };
            by_key.entry(key).or_insert((outermost, Amount::default())).1 += Amount::one(bytes);
        }
        let mut by_name = FxHashMap::<String, Amount>::default();
        by_key.into_values().for_each(|(example, amount)| {
            *by_name.entry(self.owners.of(example).name).or_default() += amount
        });
        by_name
    }
}
