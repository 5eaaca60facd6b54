//! Reads the JDK's collections as entries, without their nodes.

use std::iter::{empty, successors};

use rustc_hash::FxHashSet;
use tenure_heap::{Instance, Object};

use super::storage::{Form, Names, Storage};
use crate::Inspector;

/// Wrappers of wrappers end here, even in a damaged heap.
const MAX_WRAPPING_DEPTH: usize = 8;

/// `None` is null. Only maps have keys.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub key: Option<Object>,
    pub value: Option<Object>,
}

impl Entry {
    fn element(value: Option<Object>) -> Entry {
        Entry { key: None, value }
    }

    fn of_node(node: &Instance) -> Entry {
        Entry {
            key: object_in(node, &["key", "referent"]),
            value: object_in(node, &["value", "val", "item", "element", "data"]),
        }
    }
}

type Entries<'a> = Box<dyn Iterator<Item = Entry> + 'a>;

fn object_in(instance: &Instance, names: Names) -> Option<Object> {
    names.iter().find_map(|name| instance.object(name))
}

impl<'h> Inspector<'h> {
    /// How many entries a collection has.
    pub(crate) fn size(&self, collection: Object) -> Option<u64> {
        let (storage, instance) = self.unwrapped(collection)?;
        let counted = || self.stored_entries(storage, &instance).count() as u64;
        Some(self.stated_size(storage, &instance).unwrap_or_else(counted))
    }

    /// The size, if it can be told without visiting the entries.
    pub(crate) fn stated_size(&self, storage: &Storage, instance: &Instance) -> Option<u64> {
        let length = |array| Some(i64::from(self.heap.array(object_in(instance, array)?)?.length));
        let atomic = |counter| self.heap.instance(counter)?.integer("value");
        let is_redacted = self.heap.census().facts.redacted;
        // Redaction keeps only the counters of `java.util`, so a ThreadLocal map's reads 0.
        let is_blanked = || {
            let mut lineage = self.heap.classes().lineage(instance.class);
            !lineage.any(|class| class.name.starts_with("java.util."))
        };
        let size = match storage.form {
            _ if is_redacted && is_blanked() => return None,
            Form::Prefix { array } if storage.size.is_empty() => length(array)?,
            Form::Ring { array, .. } if storage.size.is_empty() => (instance.integer("tail")?
                - instance.integer("head")?)
            .checked_rem_euclid(length(array)?)?,
            _ => storage.size.iter().find_map(|name| {
                instance
                    .integer(name)
                    .or_else(|| atomic(instance.object(name).filter(|_| !is_redacted)?))
            })?,
        };
        let cells =
            instance.object("counterCells").into_iter().flat_map(|cells| self.heap.elements(cells));
        u64::try_from(cells.filter_map(atomic).fold(size, i64::wrapping_add)).ok()
    }

    pub(crate) fn entries(&self, collection: Object) -> Entries<'_> {
        let Some((storage, instance)) = self.unwrapped(collection) else {
            return Box::new(empty());
        };
        let entries = self.stored_entries(storage, &instance);
        let keys_only =
            storage.is_map && self.storage(collection).is_some_and(|outer| !outer.is_map);
        if keys_only { Box::new(entries.map(|entry| Entry::element(entry.key))) } else { entries }
    }

    fn unwrapped(&self, mut collection: Object) -> Option<(&'static Storage, Instance<'h>)> {
        for _ in 0..MAX_WRAPPING_DEPTH {
            let (storage, instance) = (self.storage(collection)?, self.heap.instance(collection)?);
            let Form::Wrapper { inner } = storage.form else { return Some((storage, instance)) };
            collection = object_in(&instance, inner)?;
        }
        None
    }

    fn stored_entries(&self, storage: &'static Storage, instance: &Instance) -> Entries<'_> {
        let stated = self.stated_size(storage, instance).map(|size| size as usize);
        let slots = |names| self.slots(object_in(instance, names));
        match storage.form {
            Form::Prefix { array } => {
                Box::new(slots(array).take(stated.unwrap_or(0)).map(Entry::element))
            }
            Form::Ring { array, head } => {
                let head =
                    head.iter().find_map(|name| instance.integer(name)).unwrap_or(0) as usize;
                Box::new(
                    slots(array)
                        .skip(head)
                        .chain(slots(array).take(head))
                        .take(stated.unwrap_or(0))
                        .map(Entry::element),
                )
            }
            Form::Slots { array } => {
                Box::new(slots(array).filter(Option::is_some).map(Entry::element))
            }
            Form::Pairs => {
                let mut slots = slots(&["table"]);
                let pairs = std::iter::from_fn(move || {
                    Some(Entry { key: slots.next()?, value: slots.next()? })
                });
                Box::new(pairs.filter(|entry| entry.key.is_some()))
            }
            Form::Enums => {
                let pairs = slots(&["keyUniverse"]).zip(slots(&["vals"]));
                Box::new(
                    pairs
                        .filter(|(_, value)| value.is_some())
                        .map(|(key, value)| Entry { key, value }),
                )
            }
            Form::Chain { first, sentinel } => {
                // A skip list's head is an index that points at its first node.
                let first =
                    object_in(instance, first).map(|head| self.field(head, "node").unwrap_or(head));
                let nodes = self
                    .chain(first, &["next"])
                    .skip(sentinel.into())
                    .map(|node| Entry::of_node(&node));
                // Lock-free queues keep emptied nodes for a while.
                Box::new(nodes.filter(move |entry| stated.is_some() || entry.value.is_some()))
            }
            Form::Linked => {
                let header = instance.object("header");
                let nodes =
                    self.chain(header.or_else(|| instance.object("head")), &["after", "nxt"]);
                Box::new(nodes.skip(header.is_some().into()).map(|node| Entry::of_node(&node)))
            }
            Form::Buckets => self.buckets(instance),
            Form::Segments => {
                let segments =
                    slots(&["segments"]).filter_map(|segment| self.heap.instance(segment?));
                Box::new(segments.flat_map(|segment| self.buckets(&segment)))
            }
            Form::Tree => self.in_order(instance.object("root")),
            Form::Inline { fields } => {
                Box::new(self.inline(instance, fields, storage.is_map).into_iter())
            }
            Form::Wrapper { .. } => Box::new(empty()),
        }
    }

    /// The elements of an object array, nulls included.
    fn slots(&self, array: Option<Object>) -> impl Iterator<Item = Option<Object>> + use<'h> {
        let heap = self.heap;
        array
            .and_then(|array| heap.array(array))
            .into_iter()
            .flat_map(|array| array.into_values())
            .map(|value| heap.find(value.as_id()?))
    }

    fn chain(
        &self,
        first: Option<Object>,
        next: Names,
    ) -> impl Iterator<Item = Instance<'h>> + use<'h> {
        let (heap, mut seen) = (self.heap, FxHashSet::default());
        let nodes = successors(first.and_then(|first| heap.instance(first)), move |node| {
            heap.instance(object_in(node, next)?)
        });
        nodes.take_while(move |node| seen.insert(node.id))
    }

    fn buckets(&self, map: &Instance) -> Entries<'_> {
        // While a ConcurrentHashMap grows, the bins that have moved are in its next table.
        let tables = [map.object("table"), map.object("nextTable")];
        let bins = tables.into_iter().flat_map(|table| self.slots(table)).flatten();
        let nodes = bins.flat_map(|bin| self.chain(Some(bin), &["first", "next"]));
        // Its bookkeeping nodes have a negative hash and no key.
        let is_entry =
            |node: &Instance| node.field("val").is_none() || node.object("key").is_some();
        Box::new(nodes.filter(is_entry).map(|node| Entry::of_node(&node)))
    }

    fn in_order(&self, root: Option<Object>) -> Entries<'_> {
        let (mut next, mut above, mut seen) = (root, Vec::new(), FxHashSet::default());
        Box::new(std::iter::from_fn(move || {
            while let Some(node) =
                next.filter(|&node| seen.insert(node)).and_then(|node| self.heap.instance(node))
            {
                next = node.object("left");
                above.push(node);
            }
            let node = above.pop()?;
            next = node.object("right");
            Some(Entry::of_node(&node))
        }))
    }

    fn inline(&self, instance: &Instance, fields: Names, is_map: bool) -> Vec<Entry> {
        let values: Vec<_> = fields.iter().map(|name| instance.object(name)).collect();
        match values[..] {
            [key, value] if is_map => vec![Entry { key, value }],
            [first, second]
                if second.is_none()
                    || second == self.system_static("java.util.ImmutableCollections", "EMPTY") =>
            {
                vec![Entry::element(first)]
            }
            _ => values.into_iter().map(Entry::element).collect(),
        }
    }
}
