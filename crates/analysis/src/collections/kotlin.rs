//! Kotlin's own collections. The others are the JDK's.

use tenure_heap::Instance;

use super::storage::{Form, Storage};
use super::{Entries, Entry, Item};
use crate::Inspector;

/// `name` is what follows `kotlin.collections.`.
pub(super) fn storage(name: &str) -> Option<&'static Storage> {
    Some(match name {
        "ArrayDeque" => {
            &const { Storage::list(Form::Ring { array: &["elementData"], head: &["head"] }, &["size"]) }
        }
        "builders.ListBuilder" => &const { Storage::list(Form::Read(list), &["length"]) },
        "builders.MapBuilder" => &const { Storage::map(Form::Read(map), &["size"]) },
        "builders.SetBuilder" => {
            &const { Storage::list(Form::Wrapper { inner: &["backing"] }, &[]) }
        }
        "EmptyList" | "EmptySet" => &const { Storage::list(Form::Inline { fields: &[] }, &[]) },
        "EmptyMap" => &const { Storage::map(Form::Inline { fields: &[] }, &[]) },
        _ => return None,
    })
}

/// The array is called `backing` since Kotlin 2. Before, a list could be a part of another's array.
fn list<'a>(inspector: &'a Inspector, list: &Instance) -> Entries<'a> {
    let number = |name| list.integer(name).unwrap_or(0) as usize;
    let slots = inspector.slots(list.object("array").or_else(|| list.object("backing")));
    Box::new(slots.skip(number("offset")).take(number("length")).map(Entry::element))
}

/// A removed entry has a negative presence. A set has no array of values.
fn map<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    let slots = |name| inspector.slots(map.object(name));
    let values = slots("valuesArray").chain(std::iter::repeat(Item::Null));
    let entries = slots("keysArray").zip(values).zip(slots("presenceArray"));
    let used = entries.take(map.integer("length").unwrap_or(0) as usize);
    let present = used.filter(|(_, presence)| presence.integer() >= Some(0));
    Box::new(present.map(|((key, value), _)| Entry { key, value }))
}
