//! Reads collections as entries, without their nodes: the JDK's, and those of common libraries.

mod caffeine;
mod eclipse;
mod fastutil;
mod guava;
mod kotlin;
mod scala;
mod storage;

use std::iter::{empty, successors};
use std::sync::PoisonError;

use rustc_hash::FxHashSet;
use tenure_heap::{Instance, Object, Value};

use self::storage::{Form, Names};
pub(crate) use self::storage::{Storage, is_library_part};
use crate::Inspector;

/// Wrappers of wrappers end here, even in a damaged heap.
const MAX_WRAPPING_DEPTH: usize = 8;
const MIN_LONG_LIST: u64 = 1000;

/// What a slot or a field holds.
#[derive(Clone, Copy)]
pub enum Item {
    Null,
    Object(Object),
    Primitive(Value),
}

impl From<Option<Object>> for Item {
    fn from(object: Option<Object>) -> Item {
        object.map_or(Item::Null, Item::Object)
    }
}

impl Item {
    pub fn object(self) -> Option<Object> {
        if let Item::Object(object) = self { Some(object) } else { None }
    }

    fn integer(self) -> Option<i64> {
        if let Item::Primitive(value) = self { value.as_integer() } else { None }
    }

    /// Whether it is what a new array is filled with.
    fn is_zero(self) -> bool {
        matches!(self, Item::Null | Item::Primitive(Value { bits: 0, .. }))
    }
}

/// Only maps have keys.
#[derive(Clone, Copy)]
pub struct Entry {
    pub key: Item,
    pub value: Item,
}

impl Entry {
    pub(crate) fn element(value: Item) -> Entry {
        Entry { key: Item::Null, value }
    }

    fn of_node(node: &Instance) -> Entry {
        Entry {
            key: object_in(node, &["key", "referent"]).into(),
            value: object_in(node, &["value", "val", "item", "element", "data"]).into(),
        }
    }
}

type Entries<'a> = Box<dyn Iterator<Item = Entry> + 'a>;

fn object_in(instance: &Instance, names: Names) -> Option<Object> {
    names.iter().find_map(|name| instance.object(name))
}

impl<'h> Inspector<'h> {
    /// How many entries a collection has.
    pub fn size(&self, collection: Object) -> Option<u64> {
        let (storage, instance) = self.unwrapped(collection)?;
        // Counting reads every node, and one answer may ask for the same long list several times.
        let counted = || {
            let known = || self.long_lists.lock().unwrap_or_else(PoisonError::into_inner);
            let remembered = known().get(&collection).copied();
            let size = remembered
                .unwrap_or_else(|| self.stored_entries(storage, &instance).count() as u64);
            known().extend((size >= MIN_LONG_LIST).then_some((collection, size)));
            size
        };
        Some(self.stated_size(storage, &instance).unwrap_or_else(counted))
    }

    /// As `size`, but `None` where the entries would have to be counted one by one.
    pub(crate) fn counted_size(&self, collection: Object) -> Option<u64> {
        let (storage, instance) = self.unwrapped(collection)?;
        self.stated_size(storage, &instance)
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
            Form::Over(field, _) => {
                let inner = instance.object(field)?;
                let stated = self.heap.instance(inner)?;
                match self.storage(inner).filter(|it| !it.is_wrapper()) {
                    Some(storage) => return self.stated_size(storage, &stated),
                    None => stated.integer("size")?,
                }
            }
            Form::Segments => {
                let segments = self.slots(instance.object("segments")).filter_map(Item::object);
                let counts = segments.map(|segment| self.heap.instance(segment)?.integer("count"));
                counts.sum::<Option<i64>>()?
            }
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

    pub fn entries(&self, collection: Object) -> Entries<'_> {
        let Some((storage, instance)) = self.unwrapped(collection) else {
            return Box::new(empty());
        };
        let entries = self.stored_entries(storage, &instance);
        let keys_only =
            storage.is_map && self.storage(collection).is_some_and(|outer| !outer.is_map);
        if keys_only { Box::new(entries.map(|entry| Entry::element(entry.key))) } else { entries }
    }

    /// For a collection that is built on others. Those may not be, or a damaged heap could lead in a circle.
    fn inner_entries(&self, collection: Object) -> Entries<'_> {
        match self.unwrapped(collection).map(|(storage, _)| &storage.form) {
            Some(Form::Multimap | Form::Over(..)) => Box::new(empty()),
            _ => self.entries(collection),
        }
    }

    fn unwrapped(&self, mut collection: Object) -> Option<(&'static Storage, Instance<'h>)> {
        for _ in 0..MAX_WRAPPING_DEPTH {
            let (storage, instance) = (self.storage(collection)?, self.heap.instance(collection)?);
            // Redaction blanks the counters and bitmaps without which a library's entries cannot be found.
            if self.heap.census().facts.redacted && is_library_part(&self.class(collection).name) {
                return None;
            }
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
                Box::new(slots(array).filter(|slot| !slot.is_zero()).map(Entry::element))
            }
            Form::Pairs => {
                Box::new(self.alternating(instance.object("table")).filter(|it| !it.key.is_zero()))
            }
            Form::Enums => {
                let pairs = slots(&["keyUniverse"]).zip(slots(&["vals"]));
                Box::new(
                    pairs
                        .filter(|(_, value)| !value.is_zero())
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
                Box::new(nodes.filter(move |entry| stated.is_some() || !entry.value.is_zero()))
            }
            Form::Linked => {
                let header = instance.object("header");
                let nodes =
                    self.chain(header.or_else(|| instance.object("head")), &["after", "nxt"]);
                Box::new(nodes.skip(header.is_some().into()).map(|node| Entry::of_node(&node)))
            }
            Form::Buckets => self.buckets(instance),
            Form::Segments => {
                let segments = slots(&["segments"])
                    .filter_map(|segment| self.heap.instance(segment.object()?));
                Box::new(segments.flat_map(|segment| self.buckets(&segment)))
            }
            Form::Tree => self.in_order(instance.object("root")),
            Form::Inline { fields } => {
                Box::new(self.inline(instance, fields, storage.is_map).into_iter())
            }
            Form::Multimap => guava::pairs(self, instance),
            Form::Read(read) | Form::Over(_, read) => read(self, instance),
            Form::Wrapper { .. } => Box::new(empty()),
        }
    }

    pub(crate) fn item(&self, value: Value) -> Item {
        value.as_id().map_or(Item::Primitive(value), |id| self.heap.find(id).into())
    }

    /// The elements of an array, nulls included.
    pub(crate) fn slots(&self, array: Option<Object>) -> impl Iterator<Item = Item> + use<'h> {
        let heap = self.heap;
        let values =
            array.and_then(|it| heap.array(it)).into_iter().flat_map(|it| it.into_values());
        values.map(|value| value.as_id().map_or(Item::Primitive(value), |id| heap.find(id).into()))
    }

    /// An array of keys and values in turn.
    fn alternating(&self, array: Option<Object>) -> impl Iterator<Item = Entry> + use<'h> {
        let mut slots = self.slots(array);
        std::iter::from_fn(move || Some(Entry { key: slots.next()?, value: slots.next()? }))
    }

    fn chain(
        &self,
        first: Option<Object>,
        next: Names,
    ) -> impl Iterator<Item = Instance<'h>> + use<'h> {
        let (heap, mut seen) = (self.heap, FxHashSet::default());
        let nodes = successors(first.and_then(|first| heap.instance(first)), move |node| {
            // A library's node may extend `WeakReference`, whose own `next` it hides.
            let own = |name: &&str| node.fields().find(|(field, _)| field.name == *name)?.1.as_id();
            heap.instance(next.iter().find_map(|name| heap.find(own(name)?))?)
        });
        nodes.take_while(move |node| seen.insert(node.id))
    }

    fn buckets(&self, map: &Instance) -> Entries<'_> {
        // While a ConcurrentHashMap grows, the bins that have moved are in its next table.
        let tables = [map.object("table"), map.object("nextTable")];
        // Guava's table is an `AtomicReferenceArray`.
        let tables = tables.map(|table| table.map(|it| self.field(it, "array").unwrap_or(it)));
        let bins = tables.into_iter().flat_map(|table| self.slots(table)).filter_map(Item::object);
        let nodes = bins.flat_map(|bin| self.chain(Some(bin), &["first", "next"]));
        // Its bookkeeping nodes have a negative hash and no key.
        let is_entry =
            |node: &Instance| node.field("val").is_none() || node.object("key").is_some();
        Box::new(nodes.filter(is_entry).map(|node| match node.object("valueReference") {
            Some(it) => Entry { value: self.field(it, "referent").into(), ..Entry::of_node(&node) },
            None => Entry::of_node(&node),
        }))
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
            [key, value] if is_map => vec![Entry { key: key.into(), value: value.into() }],
            [first, second]
                if second.is_none()
                    || second == self.system_static("java.util.ImmutableCollections", "EMPTY") =>
            {
                vec![Entry::element(first.into())]
            }
            _ => values.into_iter().map(|value| Entry::element(value.into())).collect(),
        }
    }
}
