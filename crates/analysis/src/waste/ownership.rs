//! The owning field of millions of objects at once, without reading any of them twice.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU16, Ordering};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tenure_heap::{Amount, Instance, Object};

use crate::owner::{OwnerKey, Owners};
use crate::{Inspector, Role};

const MIN_PART: usize = 1 << 14;

pub(super) struct Ownership<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// By place in the file: one more than the number of the field in which its only holder has it, or else 0.
    fields: Vec<AtomicU16>,
}

impl<'a, 'h> Ownership<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>) -> Self {
        Ownership { inspector, fields: bytemuck::zeroed_vec(inspector.heap.object_limit()) }
    }

    #[inline]
    pub fn note_fields(&self, instance: &Instance) {
        let (inspector, class) = (self.inspector, instance.class);
        if inspector.of_instances(class).0 != Role::Plumbing && inspector.is_named_by_field(class) {
            instance.each_held_alone(|number, held| {
                self.fields[held].store(u16::try_from(number + 1).unwrap_or(0), Ordering::Relaxed)
            });
        }
    }

    /// With one of the items of each.
    pub fn by_owner(&self, items: &[(Object, u64)]) -> FxHashMap<String, (Object, Amount)> {
        let heap = self.inspector.heap;
        let by_key = |items: &[(Object, u64)]| {
            let (mut owners, mut by_key) = (Owners::new(self.inspector), FxHashMap::default());
            for &(object, bytes) in items {
                let (outermost, holder) = owners.outermost_with_holder(object);
                let key = match (
                    holder,
                    self.fields[heap.place_in_file(outermost)].load(Ordering::Relaxed),
                ) {
                    (Some(holder), field @ 1..) => {
                        OwnerKey::Field(heap.class_of(holder), usize::from(field) - 1)
                    }
                    _ => OwnerKey::Object(outermost),
                };
                add(by_key.entry(key), object, Amount::one(bytes));
            }
            let mut merged = FxHashMap::default();
            for (key, (example, amount)) in by_key {
                let key = match key {
                    // The sweep notes no field for an object with several referrers.
                    OwnerKey::Object(shared) => {
                        self.inspector.owner_key(shared, heap.holder(shared))
                    }
                    key => key,
                };
                add(merged.entry(key), example, amount);
            }
            merged
        };
        // Each part walks a long list anew, so there are few.
        let part = items.len().div_ceil(rayon::current_num_threads()).max(MIN_PART);
        let parts: Vec<_> = items.par_chunks(part).map(by_key).collect();
        let mut owners = Owners::new(self.inspector);
        let mut by_name = FxHashMap::default();
        parts.into_iter().flat_map(FxHashMap::into_values).for_each(|(example, amount)| {
            add(by_name.entry(owners.of(example).name), example, amount)
        });
        by_name
    }
}

/// The first object in the tree's order is the example, so that it is the same in every run.
fn add<K>(entry: Entry<K, (Object, Amount)>, object: Object, amount: Amount) {
    let (example, sum) = entry.or_insert((object, Amount::default()));
    *example = object.min(*example);
    *sum += amount;
}
