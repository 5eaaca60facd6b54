//! Memory that is held to no purpose, by the field that holds it.

mod equal_arrays;
mod ownership;
mod sweep;

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Object};

use crate::jdk::buffers::shared_out;
use crate::{Inspector, Question, TargetError, Window};
use ownership::Ownership;
use sweep::{Findings, StringBody, Sweep};

const MAX_CHARS: usize = 60;

/// It reads the whole dump.
#[derive(Deserialize)]
pub struct WasteQuestion {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Waste {
    /// Every copy but one, with its array if it has its own. `None` in a redacted dump.
    pub duplicate_strings: Option<Category>,
    /// Every copy but one of a primitive array. `None` in a redacted dump.
    pub duplicate_arrays: Option<Category>,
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
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RepeatedString {
    pub value: String,
    /// The strings that have it, the first too.
    pub count: u64,
    /// Of every copy but one.
    pub bytes: u64,
}

#[derive(Default)]
struct Duplicates {
    strings: Vec<(Object, u64)>,
    arrays: Vec<(Object, u64)>,
    /// One of the strings, how many there are, and the bytes of the copies.
    repeated: Vec<(Object, Amount)>,
}

impl Question for WasteQuestion {
    type Answer = Waste;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Waste, TargetError> {
        Ok(inspector.waste(window.end()))
    }
}

impl Inspector<'_> {
    /// `limit` bounds each list.
    pub fn waste(&self, limit: usize) -> Waste {
        let ownership = Ownership::new(self);
        let sweeps =
            self.heap.visit("Looking for waste", self.progress, || Sweep::new(self, &ownership));
        let found = Findings::joined(self.heap, sweeps);
        // Blanked arrays would all look alike.
        let has_contents = !self.heap.census().facts.redacted;
        let mut duplicates =
            if has_contents { self.duplicates(&found) } else { Duplicates::default() };
        duplicates
            .repeated
            .sort_unstable_by_key(|&(string, amount)| (Reverse(amount.bytes), string));
        let repeated = duplicates.repeated.iter().take(limit).filter_map(
            |&(string, Amount { count, bytes })| {
                Some(RepeatedString { value: self.text(string, MAX_CHARS)?, count, bytes })
            },
        );
        let category = |items: &[(Object, u64)]| category(ownership.by_owner(items), limit);
        Waste {
            duplicate_strings: has_contents.then(|| category(&duplicates.strings)),
            duplicate_arrays: has_contents.then(|| category(&duplicates.arrays)),
            empty_collections: category(&found.empty),
            sparse_collections: category(&found.sparse),
            boxed_numbers: category(&found.boxes),
            direct_buffers: category(&shared_out(found.buffers)),
            repeated_strings: repeated.collect(),
        }
    }

    fn duplicates(&self, found: &Findings) -> Duplicates {
        let heap = self.heap;
        // Equal strings may share one array, as after the JVM's string deduplication.
        let [mut seen, mut is_shared, mut is_repeated] =
            [(); 3].map(|()| FixedBitSet::with_capacity(heap.object_limit()));
        let arrays_of_strings = found.strings.iter().flatten().map(|string| string.array.get());
        is_shared.extend(arrays_of_strings.filter(|&array| seen.put(array)));
        let arrays = equal_arrays::repeated(&found.arrays, &is_shared);
        is_repeated.extend(arrays.iter().map(|(_, array)| array.get()));
        let strings = found.strings.par_iter().flatten().copied();
        let mut strings: Vec<_> = strings.filter(|it| is_repeated[it.array.get()]).collect();
        strings.par_sort_unstable();
        let strings_of = |array: Object| {
            let rest = &strings[strings.partition_point(|it| it.array < array)..];
            rest.iter().take_while(move |it| it.array == array)
        };

        let mut duplicates = Duplicates::default();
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

fn category(by_owner: FxHashMap<String, Amount>, limit: usize) -> Category {
    let Amount { count, bytes } = by_owner.values().copied().sum();
    let mut holders: Vec<_> = by_owner
        .into_iter()
        .map(|(field, Amount { count, bytes })| WasteHolder { field, count, bytes })
        .collect();
    holders.sort_by(|one, other| {
        other.bytes.cmp(&one.bytes).then_with(|| one.field.cmp(&other.field))
    });
    holders.truncate(limit);
    Category { count, bytes, holders }
}
