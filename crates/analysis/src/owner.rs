//! Names the field that holds an object, looking through collections and their nodes.

use rustc_hash::FxHashMap;
use tenure_heap::{ClassIndex, Object};

use crate::Inspector;
use crate::path::Via;

const MEMO_STRIDE: usize = 8;
const CLASS_VALUE_ENTRY: &str = "java.lang.ClassValue$Entry";

/// Objects with the same key have the same owner, and a key is quicker to find than a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OwnerKey {
    /// A class, and the number of a field among those of its instances that refer to objects.
    Field(ClassIndex, usize),
    /// What a static field or a root holds directly. Those are few.
    Object(Object),
}

/// A field such as `com.example.Cache.entries`, or else a root in words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Owner {
    pub name: String,
    pub is_field: bool,
}

pub(crate) struct Owners<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// Remembered, since the nodes of a long list share most of their way up.
    outermost: FxHashMap<Object, Object>,
    names: FxHashMap<OwnerKey, String>,
}

impl<'a, 'h> Owners<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>) -> Self {
        Owners { inspector, outermost: FxHashMap::default(), names: FxHashMap::default() }
    }

    /// The owner on the shortest path.
    pub fn of(&mut self, object: Object) -> Owner {
        let (outermost, holder) = self.outermost_with_holder(object);
        self.inspector.direct_owner(outermost, holder)
    }

    /// The name of that owner, for millions of objects. Each name is made once.
    pub fn name_of(&mut self, object: Object) -> &str {
        let (inspector, (outermost, holder)) = (self.inspector, self.outermost_with_holder(object));
        let name = || inspector.direct_owner(outermost, holder).name;
        self.names.entry(inspector.owner_key(outermost, holder)).or_insert_with(name)
    }

    /// The owners on the paths that end with this reference.
    pub fn through(&mut self, holder: Object, object: Object) -> Vec<Owner> {
        if self.inspector.holds_for_another(holder, object) {
            return vec![self.of(holder)];
        }
        self.inspector
            .vias(holder, object)
            .into_iter()
            .map(|via| self.inspector.owner(holder, via))
            .collect()
    }

    /// The collection or the head of the list that the object is part of, which the owner holds directly.
    pub fn outermost(&mut self, object: Object) -> Object {
        self.outermost_with_holder(object).0
    }

    pub fn outermost_with_holder(&mut self, object: Object) -> (Object, Option<Object>) {
        let (heap, mut current, mut marks) = (self.inspector.heap, object, Vec::new());
        // Most walks end within a few steps, and need no memory. Of a long one every so many are enough.
        let (mut steps, is_long) = (0usize, |steps| steps >= MEMO_STRIDE);
        let found = loop {
            if let Some(&known) = is_long(steps).then(|| self.outermost.get(&current)).flatten() {
                break (known, heap.holder(known));
            }
            marks.extend((is_long(steps) && steps.is_multiple_of(MEMO_STRIDE)).then_some(current));
            match heap.holder(current) {
                Some(holder) if self.inspector.holds_for_another(holder, current) => {
                    current = holder
                }
                holder => break (current, holder),
            }
            steps += 1;
        };
        self.outermost.extend(marks.into_iter().map(|passed| (passed, found.0)));
        found
    }
}

impl Inspector<'_> {
    /// The field or root that holds an object on its shortest path, looking through collections.
    pub fn holder_name(&self, object: Object) -> String {
        Owners::new(self).of(object).name
    }

    #[inline]
    pub(crate) fn holds_for_another(&self, holder: Object, object: Object) -> bool {
        self.is_plumbing(holder) || self.is_same_kind(holder, object)
    }

    fn direct_owner(&self, object: Object, holder: Option<Object>) -> Owner {
        match holder {
            Some(holder) => self.owner(holder, self.via(holder, object)),
            None => self.root_owner(object),
        }
    }

    /// For an object that is no part of a collection, and its holder.
    pub(crate) fn owner_key(&self, object: Object, holder: Option<Object>) -> OwnerKey {
        let field = || {
            let instance =
                self.heap.instance(holder?).filter(|it| self.is_named_by_field(it.class))?;
            Some(OwnerKey::Field(instance.class, instance.field_number_of(object)?))
        };
        field().unwrap_or(OwnerKey::Object(object))
    }

    /// The entries of all `ClassValue`s are of one class, and each is named after its own.
    pub(crate) fn is_named_by_field(&self, holder: ClassIndex) -> bool {
        self.heap.classes()[holder].name != CLASS_VALUE_ENTRY
    }

    pub(crate) fn owner(&self, holder: Object, via: Via) -> Owner {
        let class = self
            .heap
            .as_class(holder)
            .map_or(&self.class(holder).name, |class| &self.heap.classes()[class].name);
        if let Some(field) = self.class_value_field(holder, via) {
            return Owner { name: format!("the ClassValue {field}"), is_field: true };
        }
        let name = match via {
            Via::Field(field) | Via::Static(field) => {
                return Owner { name: format!("{class}.{field}"), is_field: true };
            }
            Via::Local(_, frame) => match self.frame(holder, frame) {
                Some(frame) => format!("a local variable of {}", frame.function),
                None => "a thread's stack".to_owned(),
            },
            Via::Loader => "the classes that it loaded".to_owned(),
            Via::DefinedClass => "its class loader".to_owned(),
            Via::Superclass => "a subclass".to_owned(),
            Via::Class | Via::Element => format!("instances of {class}"),
        };
        Owner { name, is_field: false }
    }

    /// For a value that a `ClassValue` has computed, the static field that holds that `ClassValue`.
    pub fn class_value_field(&self, entry: Object, via: Via) -> Option<String> {
        if via != Via::Field("value") || self.class(entry).name != CLASS_VALUE_ENTRY {
            return None;
        }
        let class_value = self.field(self.field(entry, "referent")?, "classValue")?;
        let holder = self.heap.holder(class_value)?;
        let class = &self.heap.classes()[self.heap.as_class(holder)?];
        Some(format!("{}.{}", class.name, self.via(holder, class_value).name()))
    }

    pub(crate) fn root_owner(&self, root: Object) -> Owner {
        let inferred = self.heap.inferred_root(root).map(|inferred| inferred.to_string());
        let name = inferred.unwrap_or_else(|| self.root_kind(root).to_string());
        Owner { name, is_field: false }
    }
}
