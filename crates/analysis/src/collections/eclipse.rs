//! The lists, sets and maps of Eclipse Collections.

use tenure_heap::{Class, Instance, Object, Type, Value};

use super::storage::{Form, Storage};
use super::{Entries, Entry, Item};
use crate::Inspector;

/// `name` is what follows `org.eclipse.collections.impl.`.
pub(super) fn storage(name: &str, class: &Class) -> Option<&'static Storage> {
    let declares = |fields: &[&str]| fields.iter().all(|field| class.declares(field));
    Some(match name {
        "map.mutable.UnifiedMap" => &const { Storage::map(Form::Read(map), &["occupied"]) },
        "set.mutable.UnifiedSet" => &const { Storage::list(Form::Read(set), &["occupied"]) },
        _ if name.starts_with("list.mutable.") && declares(&["items", "size"]) => {
            &const { Storage::list(Form::Prefix { array: &["items"] }, &["size"]) }
        }
        _ if declares(&["occupiedWithData", "sentinelValues"])
            && (declares(&["keys", "values"]) || declares(&["keysValues"])) =>
        {
            &const { Storage::map(Form::Read(primitive_map), &[]) }
        }
        _ => return None,
    })
}

fn constant(inspector: &Inspector, collection: &Instance, name: &str) -> Option<Object> {
    let mut lineage = inspector.heap.classes().lineage(collection.class);
    inspector.item(lineage.find_map(|class| class.static_value(name))?).object()
}

/// Where keys collide, a marker stands for the key, and the value is an array of pairs.
fn map<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    let [chained, null] = ["CHAINED_KEY", "NULL_KEY"].map(|name| constant(inspector, map, name));
    let entries = inspector.alternating(map.object("table")).flat_map(move |entry| {
        let is_chain = chained.is_some() && entry.key.object() == chained;
        let chain = inspector.alternating(entry.value.object().filter(|_| is_chain));
        chain.chain((!is_chain).then_some(entry))
    });
    Box::new(entries.filter(|entry| !entry.key.is_zero()).map(move |Entry { key, value }| Entry {
        key: key.object().filter(|&key| Some(key) != null).into(),
        value,
    }))
}

/// Where elements collide, a bucket holds four, of which the last may be another bucket.
fn set<'a>(inspector: &'a Inspector, set: &Instance) -> Entries<'a> {
    let null = constant(inspector, set, "NULL_KEY");
    let is_bucket = |it: Object| inspector.class(it).name.ends_with("UnifiedSet$ChainedBucket");
    let slots = inspector.slots(set.object("table")).filter_map(Item::object);
    let elements = slots.flat_map(move |slot| {
        let buckets = inspector.chain(Some(slot).filter(|&it| is_bucket(it)), &["three"]);
        let buckets = buckets.take_while(|it| it.field("zero").is_some());
        let held =
            buckets.flat_map(|it| ["zero", "one", "two", "three"].map(|name| it.object(name)));
        held.flatten().chain([slot]).filter(move |&it| !is_bucket(it))
    });
    Box::new(elements.map(move |it| Entry::element(Some(it).filter(|_| Some(it) != null).into())))
}

/// The keys 0 and 1 mark free and removed slots, so their own entries are kept apart.
fn primitive_map<'a>(inspector: &'a Inspector, map: &Instance) -> Entries<'a> {
    let sentinels = map.object("sentinelValues").and_then(|it| inspector.heap.instance(it));
    let apart = [("containsZeroKey", "zeroValue", 0), ("containsOneKey", "oneValue", 1)];
    let apart = apart.map(|(flag, value, bits)| {
        let sentinels = sentinels.as_ref()?;
        let key = Item::Primitive(Value { ty: Type::Long, bits });
        (sentinels.field(flag)?.bits != 0).then_some(())?;
        Some(Entry { key, value: inspector.item(sentinels.field(value)?) })
    });
    let is_marker = |key: Item| match key {
        Item::Primitive(Value { ty: Type::Float, bits }) if bits == u64::from(1f32.to_bits()) => {
            true
        }
        Item::Primitive(Value { ty: Type::Double, bits }) if bits == 1f64.to_bits() => true,
        Item::Primitive(Value { bits, .. }) => bits <= 1,
        _ => true,
    };
    let slots = inspector.slots(map.object("keys")).zip(inspector.slots(map.object("values")));
    // Where keys and values have one type, they take turns in one array.
    let slots =
        slots.chain(inspector.alternating(map.object("keysValues")).map(|it| (it.key, it.value)));
    let used = slots.filter(move |&(key, _)| !is_marker(key));
    Box::new(apart.into_iter().flatten().chain(used.map(|(key, value)| Entry { key, value })))
}
