//! Single values of an object, for queries.

use tenure_heap::{ClassKind, Contents, Object, Type, Value};

use crate::jdk::Role;
use crate::{Entry, Inspector, Scalar};

impl Inspector<'_> {
    /// An instance's field or a class's static.
    pub fn field_value(&self, object: Object, name: &str) -> Option<Value> {
        match self.heap.contents(object) {
            Contents::Instance(instance) => {
                instance.fields().find(|(field, _)| field.name == name).map(|(_, value)| value)
            }
            Contents::Class(class) => {
                self.heap.classes().lineage(class).find_map(|class| class.static_value(name))
            }
            Contents::Array(_) => None,
        }
    }

    /// The value of a string, a box, an enum, a date and so on; the name of a thread or a class.
    ///
    /// A text of more than `max_chars` characters is cut there, and ends in an ellipsis.
    pub fn value_of(&self, object: Object, max_chars: usize) -> Option<Scalar> {
        match (self.role(object), self.heap.as_class(object)) {
            (_, Some(class)) => Some(Scalar::Text(self.heap.classes()[class].name.clone())),
            (Role::Thread, _) => {
                let name = self.field(object, "name").and_then(|name| self.text(name, max_chars));
                let name = name.filter(|name| !name.is_empty());
                Some(Scalar::Text(name.unwrap_or_else(|| self.thread_name(object))))
            }
            _ => self.scalar(object, max_chars),
        }
    }

    /// A collection's size or an array's length.
    pub fn size_of(&self, object: Object) -> Option<u64> {
        self.size(object).or_else(|| Some(self.heap.array(object)?.length_in_jvm().into()))
    }

    /// The entries of a collection, or the elements of an object array.
    pub fn pairs(&self, object: Object) -> impl Iterator<Item = Entry> {
        let is_array = self.class(object).kind == ClassKind::Array(Type::Object);
        let elements = self.slots(is_array.then_some(object)).map(Entry::element);
        elements.chain(self.entries(object))
    }
}
