//! What an array or a collection holds, and what refers to an object.

use serde::Serialize;
use tenure_heap::{Array, Object, Type, Value};

use super::{Page, Window};
use crate::show::Referrer;
use crate::{Brief, Inspector, Scalar};

/// An element or an entry. One with neither `value` nor `primitive` is null.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    pub index: u64,
    /// Only in a map, where the inner `None` is null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Option<Brief>>,
    pub value: Option<Brief>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primitive: Option<Scalar>,
}

impl Inspector<'_> {
    /// A collection's entries, or an array's elements without the nulls.
    pub fn members(&self, object: Object, window: Window) -> Page<Member> {
        let heap = self.heap;
        let member = |index, value: Option<Object>| Member {
            index,
            key: None,
            value: value.map(|value| self.brief(value)),
            primitive: None,
        };
        match heap.array(object) {
            Some(array) if array.element == Type::Object => {
                let present = (0..)
                    .zip(array.into_values())
                    .filter_map(|(index, value)| Some((index, heap.find(value.as_id()?)?)));
                let total = heap.elements(object).count();
                let present = present.take(total);
                window.page(total as u64, present, |(index, value)| member(index, Some(value)))
            }
            Some(array) => self.primitives(&array, window),
            None => {
                let is_map = self.storage(object).is_some_and(|storage| storage.is_map);
                let entries = (0..).zip(self.entries(object));
                window.page(self.size(object).unwrap_or(0), entries, |(index, entry)| Member {
                    key: is_map.then(|| entry.key.map(|key| self.brief(key))),
                    ..member(index, entry.value)
                })
            }
        }
    }

    fn primitives(&self, array: &Array, window: Window) -> Page<Member> {
        let bytes = array.bytes(window.offset..window.end());
        let elements = bytes.chunks_exact(array.bytes(0..1).len().max(1));
        let rows = elements.zip(window.offset as u64..u64::MAX).map(|(bytes, index)| {
            let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let primitive = self.primitive_value(Value { ty: array.element, bits });
            Member { index, key: None, value: None, primitive }
        });
        Page { total: array.length.into(), offset: window.offset as u64, rows: rows.collect() }
    }

    /// Each object once: the one on the shortest path first, garbage last.
    pub fn referrers(&self, object: Object, window: Window) -> Page<Referrer> {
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
        window.page(links.len() as u64, links, |link| {
            let vias = self.vias(link.from, object).into_iter();
            let names: Vec<_> = vias.map(|via| self.via_name(via, link.from, object)).collect();
            Referrer {
                object: self.brief(link.from),
                via: names.join(", "),
                strength: link.strength,
                reachable: heap.is_reachable(link.from),
            }
        })
    }
}
