//! A heap, seen with knowledge of the JDK.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tenure_heap::{Class, Heap, Object, Thread};
use tenure_symbols::Search;

use crate::jdk::{Role, Storage};
use crate::origins::Origins;

/// What every question starts from.
pub struct Inspector<'h> {
    pub heap: &'h Heap,
    /// By class.
    roles: Vec<(Role, Option<&'static Storage>)>,
    threads: OnceLock<FxHashMap<Object, &'h Thread>>,
    pub(crate) search: Search,
    pub(crate) shows_values: bool,
    pub(crate) origins: OnceLock<Origins>,
}

impl<'h> Inspector<'h> {
    pub fn new(heap: &'h Heap) -> Inspector<'h> {
        let mut roles: Vec<(Role, Option<&Storage>)> = Vec::new();
        for (_, class) in heap.classes().iter() {
            let (inherited_role, inherited_storage) =
                class.superclass.map_or((Role::Data, None), |superclass| roles[superclass.get()]);
            let storage = Storage::of(class).or(inherited_storage);
            roles.push((Role::of(class, inherited_role, storage.is_some()), storage));
        }
        let (threads, search, origins) = Default::default();
        Inspector { heap, roles, threads, search, origins, shows_values: true }
    }

    /// Whether answers have the heap's strings, numbers, enum constants and thread names.
    /// Names of code, sizes, counts and ids are always there.
    ///
    /// Values are withheld where they are read (`jdk/values.rs`), so no answer can forget to.
    pub fn with_values(self, shows_values: bool) -> Inspector<'h> {
        Inspector { shows_values, ..self }
    }

    pub fn shows_values(&self) -> bool {
        self.shows_values
    }

    /// Says where the debug files are, for the native frames of the stacks that a dump carries.
    pub fn with_search(self, search: Search) -> Inspector<'h> {
        Inspector { search, ..self }
    }

    pub(crate) fn class(&self, object: Object) -> &'h Class {
        &self.heap.classes()[self.heap.class_of(object)]
    }

    #[inline]
    pub(crate) fn role(&self, object: Object) -> Role {
        match self.roles[self.heap.class_of(object).get()].0 {
            Role::Class if self.heap.as_class(object).is_none() => Role::Data,
            role => role,
        }
    }

    #[inline]
    pub(crate) fn is_plumbing(&self, object: Object) -> bool {
        self.role(object) == Role::Plumbing
    }

    #[inline]
    pub(crate) fn storage(&self, object: Object) -> Option<&'static Storage> {
        self.roles[self.heap.class_of(object).get()].1
    }

    pub(crate) fn thread(&self, object: Object) -> Option<&'h Thread> {
        let by_object = || {
            self.heap
                .threads()
                .iter()
                .filter_map(|thread| Some((self.heap.find(thread.id)?, thread)))
                .collect()
        };
        self.threads.get_or_init(by_object).get(&object).copied()
    }

    /// The object in an instance's field.
    pub(crate) fn field(&self, object: Object, name: &str) -> Option<Object> {
        self.heap.instance(object)?.object(name)
    }

    /// The object in a static field of one of the JDK's classes.
    pub(crate) fn system_static(&self, class: &str, field: &str) -> Option<Object> {
        self.heap.find(self.heap.classes().system(class)?.static_value(field)?.as_id()?)
    }

    /// Sorts the objects, and drops those that another of them dominates.
    pub(crate) fn outermost(&self, mut objects: Vec<Object>) -> Vec<Object> {
        objects.sort_unstable();
        objects.dedup_by(|later, earlier| self.heap.dominates(*earlier, *later));
        objects
    }

    /// Whether one of the objects, which are `outermost`, dominates this one.
    pub(crate) fn is_under(&self, objects: &[Object], object: Object) -> bool {
        objects[..objects.partition_point(|&other| other <= object)]
            .last()
            .is_some_and(|&other| self.heap.dominates(other, object))
    }

    pub(crate) fn retained_by(&self, objects: &[Object]) -> u64 {
        objects.iter().map(|&object| self.heap.retained(object)).sum()
    }
}
