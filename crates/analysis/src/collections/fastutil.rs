//! fastutil's lists, sets and maps, for every type of key and value.

use tenure_heap::{Class, Instance};

use super::storage::{Form, Storage};
use super::{Entries, Entry, Item};
use crate::Inspector;

/// Its hundreds of classes are generated from a few templates, so their fields tell them apart.
pub(super) fn storage(class: &Class) -> Option<&'static Storage> {
    let declares = |fields: &[&str]| fields.iter().all(|field| class.declares(field));
    if class.name.contains('$') || class.name.contains("Big") {
        None
    } else if declares(&["key", "value", "n", "size", "containsNullKey"]) {
        Some(&const { Storage::map(Form::Read(map), &["size"]) })
    } else if declares(&["key", "n", "size", "containsNull"]) {
        Some(&const { Storage::list(Form::Read(set), &["size"]) })
    } else if declares(&["a", "size"]) {
        Some(&const { Storage::list(Form::Prefix { array: &["a"] }, &["size"]) })
    } else {
        None
    }
}

/// A free slot has the key 0 or null, so that key itself is kept in slot `n`, after the others.
fn map<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    let last = map.integer("n").unwrap_or(0) as usize;
    let mut flags = ["containsNullKey", "containsNull"].into_iter();
    let has_last = flags.any(|name| map.field(name).is_some_and(|flag| flag.bits != 0));
    let values = inspector.slots(map.object("value")).chain(std::iter::repeat(Item::Null));
    let slots = inspector.slots(map.object("key")).zip(values).enumerate();
    let used =
        slots.filter(move |(place, (key, _))| !key.is_zero() || (has_last && *place == last));
    Box::new(used.map(|(_, (key, value))| Entry { key, value }))
}

fn set<'a>(inspector: &'a Inspector, set: &Instance) -> Entries<'a> {
    Box::new(map(inspector, set).map(|entry| Entry::element(entry.key)))
}
