//! Caffeine's caches.

use tenure_heap::Instance;

use super::storage::{Form, Storage};
use super::{Entries, Entry, Item};
use crate::Inspector;

/// `name` is what follows `caffeine.cache.`.
pub(super) fn storage(name: &str) -> Option<&'static Storage> {
    Some(match name {
        "BoundedLocalCache" => &const { Storage::map(Form::Over("data", nodes), &[]) },
        "UnboundedLocalCache" => &const { Storage::map(Form::Wrapper { inner: &["data"] }, &[]) },
        "BoundedLocalCache$BoundedLocalManualCache"
        | "BoundedLocalCache$BoundedLocalAsyncCache"
        | "BoundedLocalCache$BoundedLocalAsyncLoadingCache"
        | "UnboundedLocalCache$UnboundedLocalManualCache"
        | "UnboundedLocalCache$UnboundedLocalAsyncCache"
        | "UnboundedLocalCache$UnboundedLocalAsyncLoadingCache" => {
            &const { Storage::map(Form::Wrapper { inner: &["cache"] }, &[]) }
        }
        _ => return None,
    })
}

/// The map's values are nodes, which hold a weak key or a soft value through a reference.
fn nodes<'a>(inspector: &'a Inspector, cache: &Instance) -> Entries<'a> {
    let data = cache.object("data").into_iter().flat_map(|data| inspector.inner_entries(data));
    let plain = |item: Item| match item.object() {
        Some(it) if inspector.class(it).name.contains("caffeine.cache.References$") => {
            inspector.field(it, "referent").into()
        }
        _ => item,
    };
    Box::new(data.filter_map(move |entry| {
        let node = inspector.heap.instance(entry.value.object()?)?;
        Some(Entry { key: plain(entry.key), value: plain(node.object("value").into()) })
    }))
}
