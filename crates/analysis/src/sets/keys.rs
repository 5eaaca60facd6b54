//! What objects are grouped by, apart from their class. A group's step finds the same objects again.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use tenure_heap::{ClassKind, Object, SetSizes, Type};
use twox_hash::XxHash3_128;

use super::Group;
use super::expression::then;
use crate::owner::Owners;
use crate::target::nearest_or_any;
use crate::{Inspector, Item, Scalar, TargetError, Window};

/// A longer text is named by its start and a hash of all of it, which together fit a line.
const MAX_CHARS: usize = 160;
/// A text or an array that is longer still is not read to its end, and is a group of its own.
const MAX_HASHED_LENGTH: usize = 1 << 26;
const FILLS: [&str; 6] = ["0%", "1-20%", "21-40%", "41-60%", "61-80%", "81-100%"];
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
type Label<'a> = (u8, Cow<'a, str>);

/// An object with its group, as one number, which sorts quickly.
///
/// From the top it has the group's order, 88 bits of the hash of its name, and the object. Millions of
/// names may differ, so they are not kept. No two of a billion hashes of that length are likely to agree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member(u128);

impl Member {
    fn new((order, name): &Label, object: Object) -> Member {
        let hash = XxHash3_128::oneshot(name.as_bytes()) >> 40;
        Member(u128::from(*order) << 120 | hash << 32 | object.get() as u128)
    }

    fn order(self) -> u8 {
        (self.0 >> 120) as u8
    }

    fn group(self) -> u128 {
        self.0 >> 32
    }

    fn object(self) -> Object {
        bytemuck::cast(self.0 as u32)
    }
}

impl Key {
    /// Refuses a key that would silently put everything into one group, or into none.
    pub fn checked(self, inspector: &Inspector, objects: &[Object]) -> Result<Key, TargetError> {
        let Key::Field(path) = &self else { return Ok(self) };
        inspector.require_values()?;
        let first = path.split('.').next().unwrap_or_default();
        if first.is_empty() || objects.is_empty() {
            return Ok(self);
        }
        let (heap, mut tree) = (inspector.heap, inspector.heap.tree_reader());
        let mut is_seen = vec![false; heap.classes().iter().len()];
        let is_new = |&it: &Object| !std::mem::replace(&mut is_seen[tree.class_of(it).get()], true);
        let mut classes = Vec::new();
        for example in objects.iter().copied().filter(is_new) {
            if inspector.field_value(example, first).is_some() {
                return Ok(self);
            }
            classes.push(heap.class_of(example));
        }
        let fields = classes.into_iter().flat_map(|class| heap.classes().fields(class));
        let similar =
            nearest_or_any(first, fields.map(|(_, it)| (it.name.clone(), it.name.clone())));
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
        let mut members = self.labelled(objects, key, |label, it| Some(Member::new(&label, it)));
        members.par_sort_unstable();
        let groups = members.par_chunk_by(|one, other| one.group() == other.group());
        let sized = groups.map_init(
            || self.heap.tree_reader(),
            |tree, members| (members[0], SetSizes::of(tree, members.iter().map(|it| it.object()))),
        );
        let first = |mut groups: Vec<(Member, SetSizes)>| {
            groups.sort_unstable_by_key(|(it, sizes)| {
                (it.order(), Reverse(sizes.retained), it.object())
            });
            groups.truncate(window.end());
            groups
        };
        // Only the groups that can still be in the window are kept.
        let most = window.end().saturating_mul(2).max(OBJECTS_PER_TASK);
        let parts = sized.fold(<(Vec<_>, u64)>::default, |(mut kept, count), group| {
            kept.push(group);
            (if kept.len() > most { first(kept) } else { kept }, count + 1)
        });
        let (kept, counts): (Vec<_>, Vec<_>) = parts.unzip();
        let mut owners = Owners::new(self);
        let groups = window.of(first(kept.concat())).filter_map(|(example, sizes)| {
            let (_, name) = self.label_of(example.object(), key, &mut owners)?;
            Some(Group::new(name.to_string(), key.select(set, &name), sizes))
        });
        (groups.collect(), counts.into_iter().sum())
    }

    /// A long text may be given whole, or as its group is named.
    pub(super) fn with_key(&self, objects: &[Object], key: &Key, wanted: &str) -> Vec<Object> {
        let short = shortened(wanted);
        self.labelled(objects, key, |(_, name), it| (name == wanted || name == short).then_some(it))
    }

    /// What `keep` makes of each object that has a label, in no order.
    fn labelled<T: Send>(
        &self,
        objects: &[Object],
        key: &Key,
        keep: impl Fn(Label, Object) -> Option<T> + Sync,
    ) -> Vec<T> {
        let (objects, done) = (self.heap.in_file_order(objects), AtomicU64::new(0));
        let parts = objects.par_chunks(OBJECTS_PER_TASK).map_init(
            || Owners::new(self),
            |owners, part| {
                let before = done.fetch_add(part.len() as u64, Ordering::Relaxed);
                (self.progress)("Reading the objects", before, objects.len() as u64);
                let kept = part.iter().filter_map(|&it| keep(self.label_of(it, key, owners)?, it));
                kept.collect::<Vec<_>>()
            },
        );
        parts.flatten_iter().collect()
    }

    fn label_of<'o>(&self, object: Object, key: &Key, owners: &'o mut Owners) -> Option<Label<'o>> {
        match key {
            Key::Size => Some(match self.size_of(object)?.checked_ilog2() {
                None => (0, "0".into()),
                Some(0) => (1, "1".into()),
                Some(power) => {
                    let least = 1u64 << power;
                    (power as u8 + 1, format!("{least}-{}", least + (least - 1)).into())
                }
            }),
            Key::Fill => {
                let (used, slots) = self.fill(object)?;
                let fifth = (5 * used).div_ceil(slots.max(1)).min(5) as u8;
                Some((fifth, FILLS[usize::from(fifth)].into()))
            }
            Key::Holder => {
                self.heap.is_reachable(object).then(|| (0, owners.name_of(object).into()))
            }
            Key::Field(path) => Some((0, self.text_at(object, path)?.into())),
        }
    }

    /// The slots that are used, and all of them. A collection without an array has none.
    pub(super) fn fill(&self, object: Object) -> Option<(u64, u64)> {
        let heap = self.heap;
        let Some(storage) = self.storage(object) else {
            let array = (self.class(object).kind == ClassKind::Array(Type::Object))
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
        Some(match item {
            Item::Null => "null".to_owned(),
            Item::Primitive(value) => plain(self.primitive_value(value)?),
            Item::Object(it) => self
                .own_text(it)
                .or_else(|| self.hashed_array(it))
                .unwrap_or_else(|| format!("{} {}", self.label(it), self.heap.id(it))),
        })
    }

    /// A text that no object with another value has.
    fn own_text(&self, object: Object) -> Option<String> {
        let start = plain(self.value_of(object, MAX_CHARS)?);
        // A value of several parts, such as a URL, may be cut in the middle.
        if !start.contains('…') {
            return Some(start);
        }
        let whole = plain(self.value_of(object, MAX_HASHED_LENGTH)?);
        let is_cut = whole.len() > MAX_HASHED_LENGTH && whole.ends_with('…');
        Some(if is_cut { format!("{start} {}", self.heap.id(object)) } else { shortened(&whole) })
    }

    /// For an array of primitives that is no text.
    fn hashed_array(&self, object: Object) -> Option<String> {
        let array = self.heap.array(object).filter(|it| it.element != Type::Object)?;
        let length = Some(array.length as usize).filter(|&it| it <= MAX_HASHED_LENGTH / 8)?;
        // Android may leave the elements out.
        let bytes = Some(array.bytes(0..length)).filter(|it| it.len() >= length)?;
        Some(format!("{} #{:032x}", self.label(object), XxHash3_128::oneshot(&bytes)))
    }
}

fn plain(value: Scalar) -> String {
    if let Scalar::Text(text) = value { text } else { value.to_string() }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => {
            format!("{}… #{:032x}", &text[..end], XxHash3_128::oneshot(text.as_bytes()))
        }
        None => text.to_owned(),
    }
}
