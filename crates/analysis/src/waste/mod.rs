//! Memory that is held to no purpose, by the field that holds it.

mod equal_contents;
mod ownership;
mod sweep;

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Id, Object};

use crate::jdk::buffers::shared_out;
use crate::sets::then;
use crate::{Inspector, Question, TargetError, Window};
use ownership::Ownership;
use sweep::{Findings, StringBody, Sweep};

const MAX_CHARS: usize = 60;

/// The kinds that are found by comparing values.
const DUPLICATES: [&str; 3] = ["duplicate_strings", "duplicate_arrays", "duplicate_objects"];

/// It reads the whole dump.
#[derive(Deserialize)]
pub struct WasteQuestion {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Waste {
    /// Every copy but one, with its array if it has its own. `None` in a redacted dump.
    pub duplicate_strings: Option<Category>,
    /// Every copy but one of a primitive array. `None` in a redacted dump.
    pub duplicate_arrays: Option<Category>,
    /// Every copy but one of the instances of a class whose fields are all the same. `None` in a redacted dump.
    pub duplicate_objects: Option<Category>,
    /// All that they retain.
    pub empty_collections: Category,
    /// The unused slots of collections that are less than a quarter full.
    pub sparse_collections: Category,
    /// The boxes' whole size.
    pub boxed_numbers: Category,
    /// Native memory, outside the heap: the capacity of the buffers that own theirs.
    pub direct_buffers: Category,
    /// The strings whose copies take most.
    pub repeated_strings: Vec<RepeatedString>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Category {
    pub count: u64,
    pub bytes: u64,
    /// The largest first.
    pub holders: Vec<WasteHolder>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WasteHolder {
    /// Such as `com.example.Order.currency`, looking through collections; or a root in words.
    pub field: String,
    pub count: u64,
    pub bytes: u64,
    /// One of them.
    pub example: Id,
    /// A target that stands for all of them.
    pub set: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RepeatedString {
    pub value: String,
    /// The strings that have it, the first too.
    pub count: u64,
    /// Of every copy but one.
    pub bytes: u64,
    /// A target that stands for all of them.
    pub set: String,
}

#[derive(Default)]
struct Duplicates {
    strings: Vec<(Object, u64)>,
    arrays: Vec<(Object, u64)>,
    objects: Vec<(Object, u64)>,
    /// One of the strings, how many there are, and the bytes of the copies.
    repeated: Vec<(Object, Amount)>,
}

impl Question for WasteQuestion {
    type Answer = Waste;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Waste, TargetError> {
        Ok(inspector.waste(window.end()))
    }
}

impl<'h> Inspector<'h> {
    /// `limit` bounds each list.
    pub fn waste(&self, limit: usize) -> Waste {
        let ownership = Ownership::new(self);
        let (found, mut duplicates) = self.find_waste(&ownership);
        let has_contents = !self.heap.census().facts.redacted;
        duplicates
            .repeated
            .sort_unstable_by_key(|&(string, amount)| (Reverse(amount.bytes), string));
        let repeated = duplicates.repeated.iter().take(limit).filter_map(
            |&(string, Amount { count, bytes })| {
                let set = then(&self.heap.id(string).to_string(), "copies", "");
                Some(RepeatedString { value: self.text(string, MAX_CHARS)?, count, bytes, set })
            },
        );
        let category =
            |kind, items: &[(Object, u64)]| self.category(kind, ownership.by_owner(items), limit);
        Waste {
            duplicate_strings: has_contents
                .then(|| category("duplicate_strings", &duplicates.strings)),
            duplicate_arrays: has_contents
                .then(|| category("duplicate_arrays", &duplicates.arrays)),
            duplicate_objects: has_contents
                .then(|| category("duplicate_objects", &duplicates.objects)),
            empty_collections: category("empty_collections", &found.empty),
            sparse_collections: category("sparse_collections", &found.sparse),
            boxed_numbers: category("boxed_numbers", &found.boxes),
            direct_buffers: category("direct_buffers", &shared_out(found.buffers)),
            repeated_strings: repeated.collect(),
        }
    }

    /// The objects of one kind of waste, by its name in JSON.
    pub(crate) fn wasted(&self, kind: &str) -> Option<Result<Vec<Object>, TargetError>> {
        let (is_redacted, needs_values) =
            (self.heap.census().facts.redacted, DUPLICATES.contains(&kind));
        if is_redacted && needs_values {
            return Some(Err(TargetError::ValuesHidden));
        }
        let pick: fn(Findings, Duplicates) -> Vec<(Object, u64)> = match kind {
            "duplicate_strings" => |_, duplicates| duplicates.strings,
            "duplicate_arrays" => |_, duplicates| duplicates.arrays,
            "duplicate_objects" => |_, duplicates| duplicates.objects,
            "empty_collections" => |found, _| found.empty,
            "sparse_collections" => |found, _| found.sparse,
            "boxed_numbers" => |found, _| found.boxes,
            "direct_buffers" => |found, _| shared_out(found.buffers),
            _ => return None,
        };
        let (found, duplicates) = self.find_waste(&Ownership::new(self));
        Some(Ok(pick(found, duplicates).into_iter().map(|(object, _)| object).collect()))
    }

    fn find_waste<'a>(&'a self, ownership: &'a Ownership<'a, 'h>) -> (Findings, Duplicates) {
        let sweeps =
            self.heap.visit("Looking for waste", self.progress, || Sweep::new(self, ownership));
        let found = Findings::joined(self.heap, sweeps);
        // Blanked arrays would all look alike.
        let duplicates = if self.heap.census().facts.redacted {
            Duplicates::default()
        } else {
            self.duplicates(&found)
        };
        (found, duplicates)
    }

    fn category(
        &self,
        kind: &str,
        by_owner: FxHashMap<String, (Object, Amount)>,
        limit: usize,
    ) -> Category {
        let Amount { count, bytes } = by_owner.values().map(|&(_, amount)| amount).sum();
        let mut owners: Vec<_> = by_owner.into_iter().collect();
        owners.sort_by(|(one, (_, a)), (other, (_, b))| (b.bytes, one).cmp(&(a.bytes, other)));
        let holder = |(field, (example, Amount { count, bytes })): (String, _)| {
            let set = then(&format!("waste:{kind}"), "holder", &field);
            WasteHolder { field, count, bytes, example: self.heap.id(example), set }
        };
        Category { count, bytes, holders: owners.into_iter().take(limit).map(holder).collect() }
    }

    fn duplicates(&self, found: &Findings) -> Duplicates {
        let heap = self.heap;
        // Equal strings may share one array, as after the JVM's string deduplication.
        let [mut seen, mut is_shared, mut is_repeated] =
            [(); 3].map(|()| FixedBitSet::with_capacity(heap.object_limit()));
        let arrays_of_strings = found.strings.iter().flatten().map(|string| string.array.get());
        is_shared.extend(arrays_of_strings.filter(|&array| seen.put(array)));
        let arrays = equal_contents::repeated(&found.arrays, &is_shared);
        is_repeated.extend(arrays.iter().map(|(_, array)| array.get()));
        let strings = found.strings.par_iter().flatten().copied();
        let mut strings: Vec<_> = strings.filter(|it| is_repeated[it.array.get()]).collect();
        strings.par_sort_unstable();
        let strings_of = |array: Object| {
            let rest = &strings[strings.partition_point(|it| it.array < array)..];
            rest.iter().take_while(move |it| it.array == array)
        };

        let mut duplicates = Duplicates::default();
        for equal in equal_contents::repeated(&found.instances, &FixedBitSet::new())
            .chunk_by(|one, other| one.0 == other.0)
        {
            duplicates.objects.extend(equal[1..].iter().map(|&(_, it)| (it, heap.shallow(it))));
        }
        let mut by_view = FxHashMap::<u32, (Object, Amount)>::default();
        for equal in arrays.chunk_by(|one, other| one.0 == other.0) {
            let mut has_plain = false;
            for &(_, array) in equal {
                let mut strings = strings_of(array).peekable();
                if strings.peek().is_none() && std::mem::replace(&mut has_plain, true) {
                    duplicates.arrays.push((array, heap.shallow(array)));
                }
                // An array counts once, with the first of its strings.
                let mut array_bytes = heap.shallow(array);
                for &StringBody { view, string, .. } in strings {
                    let bytes = heap.shallow(string) + std::mem::take(&mut array_bytes);
                    let (first, copies) = by_view.entry(view).or_insert((string, Amount::one(0)));
                    if *first != string {
                        duplicates.strings.push((string, bytes));
                        *copies += Amount::one(bytes);
                    }
                }
            }
            duplicates
                .repeated
                .extend(by_view.drain().map(|(_, it)| it).filter(|it| it.1.count > 1));
        }
        duplicates
    }
}
