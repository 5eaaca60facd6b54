//! Guava's caches, multimaps and immutable collections, and Hibernate's segmented map.

use tenure_heap::Instance;

use super::storage::{Form, Storage};
use super::{Entries, Entry, Item, object_in};
use crate::Inspector;

/// `name` is what follows `com.google.common.`.
pub(super) fn storage(name: &str) -> Option<&'static Storage> {
    Some(match name.strip_prefix("collect.").unwrap_or(name) {
        "cache.LocalCache" | "MapMakerInternalMap" => &SEGMENTS,
        "cache.LocalCache$LocalManualCache" => {
            &const { Storage::map(Form::Wrapper { inner: &["localCache"] }, &[]) }
        }
        "AbstractMapBasedMultimap" => &const { Storage::map(Form::Multimap, &["totalSize"]) },
        "RegularImmutableList" | "RegularImmutableSet" => {
            &const { Storage::list(Form::Prefix { array: &["array", "elements"] }, &[]) }
        }
        "RegularImmutableMap" | "RegularImmutableBiMap" => {
            &const { Storage::map(Form::Read(immutable_entries), &[]) }
        }
        "SingletonImmutableList" | "SingletonImmutableSet" => {
            &const { Storage::list(Form::Inline { fields: &["element"] }, &[]) }
        }
        "SingletonImmutableBiMap" => {
            &const { Storage::map(Form::Inline { fields: &["singleKey", "singleValue"] }, &[]) }
        }
        "EvictingQueue" => &const { Storage::list(Form::Wrapper { inner: &["delegate"] }, &[]) },
        _ => return None,
    })
}

pub(super) const SEGMENTS: Storage = Storage::map(Form::Segments, &[]);

pub(super) fn pairs<'a>(inspector: &'a Inspector, multimap: &Instance) -> Entries<'a> {
    let keys = multimap.object("map").into_iter().flat_map(|map| inspector.inner_entries(map));
    Box::new(keys.flat_map(move |Entry { key, value }| {
        let values = value.object().into_iter().flat_map(|values| inspector.inner_entries(values));
        values.map(move |Entry { value, .. }| Entry { key, value })
    }))
}

/// The build for Android keeps keys and values in turn in one array.
fn immutable_entries<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    if let Some(array) = map.object("alternatingKeysAndValues") {
        let size = map.integer("size").unwrap_or(0) as usize;
        return Box::new(inspector.alternating(Some(array)).take(size));
    }
    let nodes = inspector.slots(object_in(map, &["entries"])).filter_map(Item::object);
    Box::new(nodes.filter_map(|node| Some(Entry::of_node(&inspector.heap.instance(node)?))))
}
