//! The collections of Scala 2.13, which Scala 3 uses too.

use rustc_hash::FxHashSet;
use tenure_heap::{Class, Instance, Object};

use super::storage::{Form, Storage};
use super::{Entries, Entry, Item};
use crate::Inspector;

/// `name` is what follows `scala.collection.`.
pub(super) fn storage(name: &str, class: &Class) -> Option<&'static Storage> {
    let declares = |field| class.declares(field);
    Some(match name {
        "immutable.$colon$colon" => &const { Storage::list(Form::Read(list), &[]) },
        "immutable.Nil$" | "immutable.Set$EmptySet$" => {
            &const { Storage::list(Form::Inline { fields: &[] }, &[]) }
        }
        "immutable.Map$EmptyMap$" => &const { Storage::map(Form::Inline { fields: &[] }, &[]) },
        "immutable.Vector" if declares("prefix1") => {
            &const { Storage::list(Form::Read(vector), &["length0"]) }
        }
        "immutable.HashMap" if declares("rootNode") => {
            &const { Storage::map(Form::Over("rootNode", map_trie), &[]) }
        }
        "immutable.HashSet" if declares("rootNode") => {
            &const { Storage::list(Form::Over("rootNode", set_trie), &[]) }
        }
        "immutable.Map$Map1" | "immutable.Map$Map2" | "immutable.Map$Map3"
        | "immutable.Map$Map4" => &const { Storage::map(Form::Read(small_map), &[]) },
        "immutable.Set$Set1" | "immutable.Set$Set2" | "immutable.Set$Set3"
        | "immutable.Set$Set4" => &const { Storage::list(Form::Read(small_set), &[]) },
        "mutable.ArrayBuffer" if declares("size0") => {
            &const { Storage::list(Form::Prefix { array: &["array"] }, &["size0"]) }
        }
        "mutable.ListBuffer" if declares("first") => {
            &const { Storage::list(Form::Wrapper { inner: &["first"] }, &[]) }
        }
        "mutable.HashMap" if declares("contentSize") => {
            &const { Storage::map(Form::Read(mutable_map), &["contentSize"]) }
        }
        "mutable.HashSet" if declares("contentSize") => {
            &const { Storage::list(Form::Read(mutable_set), &["contentSize"]) }
        }
        _ => return None,
    })
}

/// The compiler puts the class's name before a private field that another class reads.
fn private(inspector: &Inspector, instance: &Instance, name: &str) -> Option<Item> {
    let mut fields = instance.fields();
    let (_, value) = fields.find(|(field, _)| field.name.rsplit("$$").next() == Some(name))?;
    Some(inspector.item(value))
}

fn list<'a>(inspector: &'a Inspector, cell: &Instance) -> Entries<'a> {
    let cells = inspector.chain(inspector.heap.find(cell.id), &["next", "tl"]);
    let cells = cells.filter(|cell| cell.field("head").is_some());
    Box::new(cells.map(|cell| Entry::element(cell.object("head").into())))
}

/// The number in a field's name is the depth of its arrays.
fn vector<'a>(inspector: &'a Inspector, vector: &Instance) -> Entries<'a> {
    let named = |part: &'static str| (1..=6).map(move |depth| (format!("{part}{depth}"), depth));
    let fields = named("prefix").chain(named("data")).chain(named("suffix").rev());
    let arrays: Vec<_> = fields.map(|(name, depth)| (vector.object(&name), depth)).collect();
    let items = arrays.into_iter().flat_map(|(array, depth)| leaves(inspector, array, depth));
    Box::new(items.map(Entry::element))
}

fn leaves<'a>(
    inspector: &'a Inspector,
    array: Option<Object>,
    depth: u8,
) -> Box<dyn Iterator<Item = Item> + 'a> {
    let slots = inspector.slots(array);
    match depth {
        1 => Box::new(slots),
        _ => Box::new(slots.flat_map(move |slot| leaves(inspector, slot.object(), depth - 1))),
    }
}

fn map_trie<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    trie(inspector, map, true)
}

fn set_trie<'a>(inspector: &'a Inspector, set: &Instance) -> Entries<'a> {
    trie(inspector, set, false)
}

/// A node's array has an entry for each bit of `dataMap`, and then its child nodes.
fn trie<'a>(inspector: &'a Inspector, collection: &Instance, is_map: bool) -> Entries<'a> {
    let (mut pending, mut seen) =
        (Vec::from_iter(collection.object("rootNode")), FxHashSet::default());
    let of_next_node = move || {
        let node = pending.pop()?;
        let Some(node) = inspector.heap.instance(node).filter(|_| seen.insert(node)) else {
            return Some(Vec::new());
        };
        let content = node.object("content");
        let Some(bits) = node.integer("dataMap") else {
            let colliding = content.into_iter().flat_map(|vector| inspector.inner_entries(vector));
            let pair = |Entry { value, .. }| {
                let part = |name| value.object().and_then(|it| inspector.field(it, name)).into();
                Entry { key: part("_1"), value: part("_2") }
            };
            return Some(colliding.map(|it| if is_map { pair(it) } else { it }).collect());
        };
        let (count, slots) = ((bits as u32).count_ones() as usize, inspector.slots(content));
        let slots: Vec<_> = slots.collect();
        let (data, children) = slots.split_at((count << u8::from(is_map)).min(slots.len()));
        pending.extend(children.iter().filter_map(|child| child.object()));
        Some(match is_map {
            true => data.as_chunks().0.iter().map(|&[key, value]| Entry { key, value }).collect(),
            false => data.iter().copied().map(Entry::element).collect(),
        })
    };
    Box::new(std::iter::from_fn(of_next_node).flatten())
}

fn small_map<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    let entry = |number| {
        let part = |name| private(inspector, map, &format!("{name}{number}"));
        Some(Entry { key: part("key")?, value: part("value")? })
    };
    Box::new((1..=4).filter_map(entry).collect::<Vec<_>>().into_iter())
}

fn small_set<'a>(inspector: &'a Inspector, set: &Instance) -> Entries<'a> {
    let items = (1..=4).filter_map(|number| private(inspector, set, &format!("elem{number}")));
    Box::new(items.map(Entry::element).collect::<Vec<_>>().into_iter())
}

fn mutable_map<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    let bins = inspector.slots(private(inspector, map, "table").and_then(Item::object));
    Box::new(
        bins.flat_map(|bin| inspector.chain(bin.object(), &["_next"])).map(|node| Entry {
            key: node.object("_key").into(),
            value: node.object("_value").into(),
        }),
    )
}

fn mutable_set<'a>(inspector: &'a Inspector, set: &Instance) -> Entries<'a> {
    Box::new(mutable_map(inspector, set).map(|entry| Entry::element(entry.key)))
}
