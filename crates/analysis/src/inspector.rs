//! A heap, seen with knowledge of the JDK.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use tenure_heap::facts::ThreadState;
use tenure_heap::{Class, ClassIndex, Heap, Id, Object, Progress, Thread};
use tenure_symbols::Search;

use crate::application::Application;
use crate::collections::Storage;
use crate::jdk::Role;
use crate::origins::Origins;
use crate::sets::{OuterSets, Remembered};

/// How a heap is to be read. Clones share what has been worked out.
#[derive(Clone, Default)]
pub struct Settings {
    /// Where the debug files are, for the native frames of the stacks that a dump carries.
    pub search: Search,
    /// Leaves the heap's strings, numbers, enum constants and thread names out of answers.
    /// Names of code, sizes, counts and ids are always there.
    pub hides_values: bool,
    /// From the live process, where the dump lacks them.
    pub thread_states: Option<Arc<[ThreadState]>>,
    pub outer_sets: Option<OuterSets>,
    pub(crate) sets: Remembered,
    pub(crate) origins: Arc<OnceLock<Origins>>,
    pub(crate) application: Arc<OnceLock<Application>>,
}

impl Settings {
    /// Takes these packages for the application's, in place of those that the dump suggests.
    pub fn set_application(&mut self, packages: &[String]) {
        self.application = Arc::new(Application::of_packages(packages).into());
    }
}

/// What every question starts from.
pub struct Inspector<'h> {
    pub heap: &'h Heap,
    pub progress: Progress<'h>,
    pub(crate) settings: Settings,
    /// By class.
    roles: Vec<(Role, Option<&'static Storage>)>,
    pub(crate) has_reversed_fields: bool,
    /// The sizes of those that had to be counted.
    pub(crate) long_lists: Mutex<FxHashMap<Object, u64>>,
    threads: OnceLock<FxHashMap<Object, &'h Thread>>,
}

impl<'h> Inspector<'h> {
    pub fn new(heap: &'h Heap, settings: Settings, progress: Progress<'h>) -> Inspector<'h> {
        let mut roles: Vec<(Role, Option<&Storage>)> = Vec::new();
        for (_, class) in heap.classes().iter() {
            let (inherited_role, inherited_storage) =
                class.superclass.map_or((Role::Data, None), |superclass| roles[superclass.get()]);
            let storage = Storage::of(class).or(inherited_storage);
            roles.push((Role::of(class, inherited_role, storage.is_some()), storage));
        }
        // Older JVMs dump each class's fields backwards. `String` declares `value` first in every release.
        let string = heap.classes().system("java.lang.String").map(|class| &class.fields);
        let has_reversed_fields =
            string.and_then(|it| it.last()).is_some_and(|it| it.name == "value");
        Inspector {
            heap,
            progress,
            settings,
            roles,
            has_reversed_fields,
            long_lists: Mutex::default(),
            threads: OnceLock::new(),
        }
    }

    /// The same with a shorter lifetime, which two heaps can then share.
    pub fn borrowed(&self) -> Inspector<'_> {
        Inspector::new(self.heap, self.settings.clone(), self.progress)
    }

    /// The same without the sets of the layers above, so that one of those cannot lead back to itself.
    pub fn without_outer_sets(&self) -> Inspector<'_> {
        Inspector::new(
            self.heap,
            Settings { outer_sets: None, ..self.settings.clone() },
            self.progress,
        )
    }

    pub fn shows_values(&self) -> bool {
        !self.settings.hides_values
    }

    /// Refuses a question about values that are left out, or that redaction has blanked.
    pub(crate) fn require_values(&self) -> Result<(), crate::TargetError> {
        let has_values = self.shows_values() && !self.heap.census().facts.redacted;
        has_values.then_some(()).ok_or(crate::TargetError::ValuesHidden)
    }

    pub fn class(&self, object: Object) -> &'h Class {
        &self.heap.classes()[self.heap.class_of(object)]
    }

    #[inline]
    pub fn role(&self, object: Object) -> Role {
        match self.roles[self.heap.class_of(object).get()].0 {
            Role::Class if self.heap.as_class(object).is_none() => Role::Data,
            role => role,
        }
    }

    #[inline]
    pub fn is_plumbing(&self, object: Object) -> bool {
        self.role(object) == Role::Plumbing
    }

    #[inline]
    pub(crate) fn storage(&self, object: Object) -> Option<&'static Storage> {
        self.roles[self.heap.class_of(object).get()].1
    }

    /// As `role` and `storage`, for the instances of a class.
    #[inline]
    pub(crate) fn of_instances(&self, class: ClassIndex) -> (Role, Option<&'static Storage>) {
        self.roles[class.get()]
    }

    /// Whether `size` and `entries` can read it.
    pub fn is_collection(&self, object: Object) -> bool {
        self.storage(object).is_some()
    }

    /// Whether it is a collection that another one does the work for.
    pub fn is_wrapper(&self, object: Object) -> bool {
        self.storage(object).is_some_and(Storage::is_wrapper)
    }

    pub fn is_multimap(&self, object: Object) -> bool {
        self.storage(object).is_some_and(Storage::is_multimap)
    }

    pub fn thread(&self, object: Object) -> Option<&'h Thread> {
        let by_object = || {
            self.heap
                .threads()
                .iter()
                .filter_map(|thread| Some((self.heap.find(thread.id)?, thread)))
                .collect()
        };
        self.threads.get_or_init(by_object).get(&object).copied()
    }

    /// Empty for the boot loader.
    pub(crate) fn loader_class(&self, loader: Id) -> &'h str {
        self.heap.find(loader).map_or("", |loader| &self.class(loader).name)
    }

    /// The object in an instance's field.
    pub fn field(&self, object: Object, name: &str) -> Option<Object> {
        self.heap.instance(object)?.object(name)
    }

    /// The object in a static field of one of the JDK's classes.
    pub fn system_static(&self, class: &str, field: &str) -> Option<Object> {
        self.heap.find(self.heap.classes().system(class)?.static_value(field)?.as_id()?)
    }

    /// Sorts the objects, and drops those that another of them dominates.
    pub fn outermost(&self, mut objects: Vec<Object>) -> Vec<Object> {
        objects.sort_unstable();
        objects.dedup_by(|later, earlier| self.heap.dominates(*earlier, *later));
        objects
    }

    /// Whether one of the objects, which are `outermost`, dominates this one.
    pub fn is_under(&self, objects: &[Object], object: Object) -> bool {
        objects[..objects.partition_point(|&other| other <= object)]
            .last()
            .is_some_and(|&other| self.heap.dominates(other, object))
    }

    pub fn retained_by(&self, objects: &[Object]) -> u64 {
        objects.iter().map(|&object| self.heap.retained(object)).sum()
    }
}
