//! One object: its fields, elements or entries, and who refers to it.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Array, Contents, Id, Object, RootKind, Strength, Type, Value};

use crate::collections::{Entry, Item};
use crate::{Allocated, Brief, ClassRow, Inspector, Path, Question, Scalar, TargetError, Window};

const MAX_CHARS: usize = 10_000;
const MAX_SITES: usize = 5;

#[derive(Deserialize)]
pub struct ShowQuestion {
    pub target: String,
    /// Only the entries and elements that have these words, in any case.
    #[serde(default)]
    pub filter: String,
}

impl ShowQuestion {
    pub fn about(target: impl Into<String>) -> ShowQuestion {
        ShowQuestion { target: target.into(), filter: String::new() }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Shown {
    #[serde(flatten)]
    pub object: Brief,
    /// Of its class, or of the class that it stands for.
    pub loader: Id,
    pub retained_objects: u64,
    pub reachable: bool,
    pub roots: Vec<RootKind>,
    /// `roots` in words.
    pub root_descriptions: Vec<String>,
    /// An instance's fields, or a class's statics.
    pub fields: Vec<Field>,
    #[serde(flatten)]
    pub array: Option<Elements>,
    /// The first entries of a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<Vec<ShownEntry>>,
    /// With a filter: the position of each of `entries`, and how many entries or elements pass it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filtered: Option<Filtered>,
    pub dominator: Option<Brief>,
    /// All of them, garbage included; `referrers` has the first.
    pub referrer_count: u64,
    pub referrers: Vec<Referrer>,
    pub path: Option<Path>,
    /// Who allocated what it retains, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Filtered {
    pub total: u64,
    pub positions: Vec<u64>,
}

/// What a field or an element holds. An object that has a value shows both.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Held {
    /// Null for null, and for an object that has no value.
    pub value: Option<Scalar>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Brief>,
    /// It is a primitive, whose value is left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Field {
    pub name: String,
    #[serde(flatten)]
    pub held: Held,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Elements {
    /// For a primitive array, its length.
    pub non_null: u64,
    /// An object that several slots hold counts once.
    pub elements_by_class: Vec<ClassRow>,
    /// The first that are not null.
    pub elements: Vec<Element>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Element {
    pub index: u64,
    #[serde(flatten)]
    pub held: Held,
}

/// `None` is null.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ShownEntry {
    Pair { key: Option<ShownItem>, value: Option<ShownItem> },
    Single { value: Option<ShownItem> },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ShownItem {
    Object(Box<Brief>),
    /// In a collection of primitives. The value is null where values are left out.
    Primitive {
        value: Option<Scalar>,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Referrer {
    #[serde(flatten)]
    pub object: Brief,
    pub via: String,
    pub strength: Strength,
    pub reachable: bool,
}

impl Question for ShowQuestion {
    type Answer = Shown;

    /// The window applies to the elements, the entries and the referrers.
    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Shown, TargetError> {
        let object = inspector.object(&self.target)?;
        let mut shown = inspector.show(object, window);
        if !self.filter.is_empty() {
            inspector.filter(object, &self.filter.to_lowercase(), window, &mut shown);
        }
        Ok(shown)
    }
}

impl Inspector<'_> {
    fn show(&self, object: Object, window: Window) -> Shown {
        let heap = self.heap;
        let field = |name: &str, value| Field { name: name.to_owned(), held: self.held(value) };
        let contents = || match heap.contents(object) {
            Contents::Class(class) => (
                heap.classes()[class]
                    .statics
                    .iter()
                    .map(|(name, value)| field(name, *value))
                    .collect(),
                None,
            ),
            Contents::Instance(instance) => (
                instance.fields().map(|(declared, value)| field(&declared.name, value)).collect(),
                None,
            ),
            Contents::Array(array) => (Vec::new(), Some(self.elements(object, array, window))),
        };
        let ((fields, array), (referrer_count, referrers)) =
            rayon::join(contents, || self.referrers(object, window));
        let brief = self.brief(object);
        Shown {
            object: Brief {
                value: self.scalar(object, MAX_CHARS).or(brief.value.clone()),
                ..brief
            },
            loader: heap.classes()[heap.as_class(object).unwrap_or(heap.class_of(object))].loader,
            retained_objects: heap.retained_objects(object).len() as u64,
            reachable: heap.is_reachable(object),
            roots: heap.root_kinds(object).collect(),
            root_descriptions: heap
                .root_kinds(object)
                .map(|kind| kind.to_string())
                .dedup()
                .collect(),
            fields,
            array,
            entries: self.storage(object).map(|_| self.shown_entries(object, window)),
            filtered: None,
            dominator: heap
                .dominator(object)
                .filter(|&dominator| dominator != Object::ROOT)
                .map(|dominator| self.brief(dominator)),
            referrer_count,
            referrers,
            path: heap.is_reachable(object).then(|| self.path(object)),
            allocated: self.allocated(&[object], MAX_SITES),
        }
    }

    /// Puts the members that have the words in the place of all.
    fn filter(&self, object: Object, words: &str, window: Window, shown: &mut Shown) {
        const BATCH: usize = 1 << 14;
        let has_words = |item| match item {
            Item::Null => false,
            Item::Object(it) => self.mentions(it, words),
            Item::Primitive(it) => self
                .primitive_value(it)
                .is_some_and(|it| it.to_string().to_lowercase().contains(words)),
        };
        let elements = self.slots(shown.array.as_ref().map(|_| object)).map(Entry::element);
        let (mut total, mut page) = (0, Vec::new());
        for batch in &(0..).zip(elements.chain(self.entries(object))).chunks(BATCH) {
            let batch: Vec<(u64, Entry)> = batch.collect();
            for found in batch
                .into_par_iter()
                .filter(|(_, it)| has_words(it.key) || has_words(it.value))
                .collect::<Vec<_>>()
            {
                page.extend((window.offset..window.end()).contains(&total).then_some(found));
                total += 1;
            }
        }
        if let Some(array) = &mut shown.array {
            array.elements = page
                .iter()
                .map(|&(index, it)| Element { index, held: self.held_item(it.value) })
                .collect();
        } else if shown.entries.is_some() {
            shown.entries =
                Some(page.iter().map(|&(_, entry)| self.shown_entry(object, entry)).collect());
        }
        shown.filtered =
            Some(Filtered { total: total as u64, positions: page.iter().map(|it| it.0).collect() });
    }

    fn shown_entries(&self, collection: Object, window: Window) -> Vec<ShownEntry> {
        window
            .of(self.entries(collection))
            .map(|entry| self.shown_entry(collection, entry))
            .collect()
    }

    pub fn shown_entry(&self, collection: Object, Entry { key, value }: Entry) -> ShownEntry {
        let shown = |item| match item {
            Item::Null => None,
            Item::Object(object) => Some(ShownItem::Object(Box::new(self.brief(object)))),
            Item::Primitive(it) => Some(ShownItem::Primitive { value: self.primitive_value(it) }),
        };
        match self.storage(collection).is_some_and(|storage| storage.is_map) {
            true => ShownEntry::Pair { key: shown(key), value: shown(value) },
            false => ShownEntry::Single { value: shown(value) },
        }
    }

    /// Each object once: the one on the shortest path first, garbage last. Also gives their number.
    fn referrers(&self, object: Object, window: Window) -> (u64, Vec<Referrer>) {
        let (heap, holder) = (self.heap, self.heap.holder(object));
        let mut links = heap.referrers(&[object]);
        // The links of one referrer are neighbours. Its firmest is the one that matters.
        links.dedup_by(|later, earlier| {
            let is_same = later.from == earlier.from;
            if is_same {
                earlier.strength = earlier.strength.min(later.strength);
            }
            is_same
        });
        links.sort_by_key(|link| {
            let is_inside = heap.dominates(object, link.from);
            (Some(link.from) != holder, !heap.is_reachable(link.from), is_inside, link.strength)
        });
        let referrers = window.of(&links).map(|link| {
            let vias = self.vias(link.from, object).into_iter();
            let names: Vec<_> = vias.map(|via| self.via_name(via, link.from, object)).collect();
            Referrer {
                object: self.brief(link.from),
                via: names.join(", "),
                strength: link.strength,
                reachable: heap.is_reachable(link.from),
            }
        });
        (links.len() as u64, referrers.collect())
    }

    fn held(&self, value: Value) -> Held {
        self.held_item(self.item(value))
    }

    fn held_item(&self, item: Item) -> Held {
        let object = item.object().map(|object| self.brief(object));
        match item {
            Item::Primitive(value) => {
                Held { value: self.primitive_value(value), object, hidden: !self.shows_values() }
            }
            _ => Held {
                value: object.as_ref().and_then(|it| it.value.clone()),
                object,
                hidden: false,
            },
        }
    }

    fn elements(&self, object: Object, array: Array, window: Window) -> Elements {
        let heap = self.heap;
        let (non_null, by_class) = if array.element == Type::Object {
            let (mut slots, mut seen) = (0, FixedBitSet::with_capacity(heap.object_limit()));
            let elements = heap.elements(object).inspect(|_| slots += 1);
            let distinct = elements.filter(|element| !seen.put(element.get()));
            let by_class = self.by_class(distinct.map(|element| (element, heap.shallow(element))));
            (slots, by_class)
        } else {
            (array.length_in_jvm().into(), Vec::new())
        };
        let present = (0..)
            .zip(array.into_values())
            .filter(|(_, value)| value.as_id().is_none_or(|id| heap.find(id).is_some()));
        let elements = window
            .of(present.take(non_null as usize))
            .map(|(index, value)| Element { index, held: self.held(value) })
            .collect();
        let mut elements_by_class = self.class_rows(by_class, usize::MAX);
        elements_by_class.sort_by_key(|row| std::cmp::Reverse(row.count));
        Elements { non_null, elements_by_class, elements }
    }
}
