//! What objects are grouped by, apart from their class. A group's step finds the same objects again.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tenure_heap::{ClassKind, Object};
use twox_hash::XxHash3_128;

use super::Group;
use super::expression::then;
use crate::owner::Owners;
use crate::target::nearest;
use crate::{Inspector, Item, Scalar, TargetError, Window};

/// Longer texts that start alike are one group.
const MAX_CHARS: usize = 1000;
const OBJECTS_PER_TASK: usize = 1 << 13;

pub(super) enum Key {
    /// Of a collection or an array, in powers of two.
    Size,
    /// The used share of a collection's or an array's slots, in fifths.
    Fill,
    Holder,
    /// The value at the end of a path of fields; with an empty path, the object's own.
    Field(String),
}

/// Groups are listed in the order of their numbers, and then by what they retain.
type Label = (u8, String);

impl Key {
    /// Refuses a key that would silently put everything into one group, or into none.
    pub fn checked(self, inspector: &Inspector, objects: &[Object]) -> Result<Key, TargetError> {
        let Key::Field(path) = &self else { return Ok(self) };
        inspector.require_values()?;
        let first = path.split('.').next().unwrap_or_default();
        let mut examples = FxHashMap::default();
        objects
            .iter()
            .for_each(|&it| _ = examples.entry(inspector.heap.class_of(it)).or_insert(it));
        let examples: Vec<_> = examples.into_values().collect();
        let has_field = |&it: &Object| inspector.field_value(it, first).is_some();
        if first.is_empty() || examples.is_empty() || examples.iter().any(has_field) {
            return Ok(self);
        }
        let classes = examples.iter().map(|&it| inspector.heap.class_of(it));
        let lineages = classes.flat_map(|class| inspector.heap.classes().lineage(class));
        let names =
            lineages.flat_map(|class| &class.fields).map(|it| (it.name.clone(), it.name.clone()));
        let (close, others) = nearest(first, names);
        let similar = if close.is_empty() { others } else { close };
        Err(TargetError::NoFieldInSet { name: first.to_owned(), similar })
    }

    /// The set of one group.
    fn select(&self, set: &str, label: &str) -> String {
        match self {
            Key::Size => then(set, "size", label),
            Key::Fill => then(set, "fill", label),
            Key::Holder => then(set, "holder", label),
            Key::Field(path) => then(set, "where", &format!("{path}={label}")),
        }
    }
}

impl Inspector<'_> {
    /// The groups of the window, and how many there are. An object that has no such key is in none.
    pub(super) fn key_groups(
        &self,
        set: &str,
        objects: &[Object],
        key: &Key,
        window: Window,
    ) -> (Vec<Group>, u64) {
        // Millions of values may differ, so only their hashes are kept. At 128 bits, none are the same by chance.
        let hashed = objects.par_chunks(OBJECTS_PER_TASK).flat_map_iter(|part| {
            let mut owners = Owners::new(self);
            part.iter().filter_map(move |&object| {
                let (order, name) = self.label_of(object, key, &mut owners)?;
                Some((XxHash3_128::oneshot(name.as_bytes()), object, order))
            })
        });
        let mut hashed: Vec<_> = hashed.collect();
        hashed.par_sort_unstable();
        let ranked = hashed.par_chunk_by(|one, other| one.0 == other.0).map(|members| {
            let (_, retained) = self.sizes(members.iter().map(|it| it.1));
            ((members[0].2, Reverse(retained), members[0].1), members)
        });
        let mut ranked: Vec<_> = ranked.collect();
        let total = ranked.len();
        if window.end() < total {
            ranked.select_nth_unstable_by_key(window.end(), |(rank, _)| *rank);
            ranked.truncate(window.end());
        }
        ranked.par_sort_unstable_by_key(|(rank, _)| *rank);
        let groups = window.of(ranked).filter_map(|(_, members)| {
            let (_, name) = self.label_of(members[0].1, key, &mut Owners::new(self))?;
            let (set, members) = (key.select(set, &name), members.iter().map(|it| it.1));
            Some(self.group(name, set, &members.collect::<Vec<_>>()))
        });
        (groups.collect(), total as u64)
    }

    pub(super) fn with_key(&self, objects: &[Object], key: &Key, wanted: &str) -> Vec<Object> {
        let parts = objects.par_chunks(OBJECTS_PER_TASK).flat_map_iter(|part| {
            let mut owners = Owners::new(self);
            part.iter().copied().filter(move |&it| {
                self.label_of(it, key, &mut owners).is_some_and(|(_, label)| label == wanted)
            })
        });
        parts.collect()
    }

    fn label_of(&self, object: Object, key: &Key, owners: &mut Owners) -> Option<Label> {
        match key {
            Key::Size => {
                let size = self.size_of(object)?;
                let least = size.checked_ilog2().map_or(0, |power| 1u64 << power);
                Some((
                    size.checked_ilog2().map_or(0, |power| power as u8 + 1),
                    if size < 2 {
                        size.to_string()
                    } else {
                        format!("{least}-{}", least + (least - 1))
                    },
                ))
            }
            Key::Fill => {
                let (used, slots) = self.fill(object)?;
                let fifth = (5 * used).div_ceil(slots.max(1)).min(5);
                Some((
                    fifth as u8,
                    if used == 0 {
                        "0%".to_owned()
                    } else {
                        format!("{}-{}%", 20 * fifth - 19, 20 * fifth)
                    },
                ))
            }
            Key::Holder => self.heap.is_reachable(object).then(|| (0, owners.of(object).name)),
            Key::Field(path) => Some((0, self.text_at(object, path)?)),
        }
    }

    /// The slots that are used, and all of them. A collection without an array has none.
    pub(super) fn fill(&self, object: Object) -> Option<(u64, u64)> {
        let heap = self.heap;
        let Some(storage) = self.storage(object) else {
            let array = (self.class(object).kind == ClassKind::Array(tenure_heap::Type::Object))
                .then(|| heap.array(object))??;
            return Some((heap.elements(object).count() as u64, array.length.into()));
        };
        let (instance, fields) =
            (heap.instance(object)?, Some(storage.array_fields()).filter(|it| !it.is_empty())?);
        let slots = fields
            .iter()
            .find_map(|name| heap.array(instance.object(name)?))
            .map_or(0, |array| array.length);
        Some((
            self.size(object)?.saturating_mul(storage.slots_per_entry()).min(slots.into()),
            slots.into(),
        ))
    }

    fn text_at(&self, object: Object, path: &str) -> Option<String> {
        let mut item = Item::Object(object);
        for field in path.split('.').filter(|field| !field.is_empty()) {
            item = item
                .object()
                .map_or(Some(Item::Null), |it| Some(self.item(self.field_value(it, field)?)))?;
        }
        let plain = |value| if let Scalar::Text(text) = value { text } else { value.to_string() };
        Some(match item {
            Item::Null => "null".to_owned(),
            Item::Primitive(value) => plain(self.primitive_value(value)?),
            Item::Object(it) => self
                .value_of(it, MAX_CHARS)
                .map_or_else(|| format!("{} {}", self.label(it), self.heap.id(it)), plain),
        })
    }
}
