//! Names the cause of a full heap, in the application's own code.
//!
//! Bytes are sampled evenly, and each sample's path from a root shows where it piles up (`samples`,
//! `growth`). Samples with one holder form a pile (`piles`), whose owner in the application is then
//! looked for (`owners`). Its exact objects come from the dominator tree (`members`). Only then do
//! the `rules` add what is known about libraries.

mod by_class;
mod contents;
mod describe;
mod growth;
mod heads;
mod joint;
mod loaders;
mod members;
mod merging;
mod old_objects;
mod out_of_memory;
mod owners;
mod piles;
mod report;
mod request;
mod rules;
mod samples;
mod selection;
mod suspect;
mod threads;
mod wording;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tenure_analysis::{Inspector, Via};
use tenure_heap::{Heap, Object};

use self::loaders::Loaders;
pub use self::old_objects::{OldObjectSuspect, old_object_suspects};
pub use self::out_of_memory::{MemoryKind, OutOfMemory};
pub use self::report::{Report, ReportQuestion, objects_of_suspect};
pub use self::suspect::{FieldShare, Finding, Kind, LeakedLoaders, Suspect};
use self::threads::Families;

/// A heap, with what every step of the diagnosis needs to know about it.
struct Diagnosis<'a, 'h> {
    inspector: &'a Inspector<'h>,
    heap: &'h Heap,
    loaders: Loaders<'h>,
    families: Families<'h>,
    /// By class: whether it is the application's, or extends one that is.
    is_own: Vec<bool>,
    /// Naming a reference reads the dump, and many paths share their start.
    vias: RefCell<FxHashMap<(Object, Object), Via<'h>>>,
}

impl<'a, 'h> Diagnosis<'a, 'h> {
    fn new(inspector: &'a Inspector<'h>) -> Self {
        let (heap, mut is_own) = (inspector.heap, Vec::new());
        for (_, class) in heap.classes().iter() {
            let inherits = class.superclass.is_some_and(|superclass| is_own[superclass.get()]);
            is_own.push(inherits || inspector.application().has_class(&class.name));
        }
        let (loaders, families) = (Loaders::new(inspector), Families::new(inspector));
        Diagnosis { inspector, heap, loaders, families, is_own, vias: Default::default() }
    }

    fn via(&self, holder: Object, object: Object) -> Via<'h> {
        let mut known = self.vias.borrow_mut();
        *known.entry((holder, object)).or_insert_with(|| self.inspector.via(holder, object))
    }

    /// Whether it is an instance, or the class object, of one of the application's classes.
    fn is_own(&self, object: Object) -> bool {
        self.is_own[self.heap.as_class(object).unwrap_or(self.heap.class_of(object)).get()]
    }

    /// How many reachable instances the object's class has.
    fn population(&self, object: Object) -> u64 {
        self.heap.class_use(self.heap.class_of(object)).live.count
    }
}

/// The item that comes most often, and how often. Of equals it is the first.
fn commonest<T: std::hash::Hash + Eq + Copy>(
    items: impl IntoIterator<Item = T>,
) -> Option<(T, usize)> {
    ranked(items).into_iter().next()
}

/// Each distinct item with its count, the commonest first, and equals in their first order.
fn ranked<T: std::hash::Hash + Eq + Copy>(items: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
    let (mut places, mut counts) = (FxHashMap::default(), Vec::<(T, usize)>::new());
    for item in items {
        let place = *places.entry(item).or_insert(counts.len());
        counts.extend((place == counts.len()).then_some((item, 0)));
        counts[place].1 += 1;
    }
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts
}
