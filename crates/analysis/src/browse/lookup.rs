//! Single values of an object, for queries.

use tenure_heap::{Contents, Object, Value};

use crate::jdk::Role;
use crate::{Inspector, Scalar};

/// Longer text ends in an ellipsis.
const MOST_CHARS: usize = 16 << 20;

impl Inspector<'_> {
    /// An instance's field or a class's static. `a.b` is the field `b` of the object in `a`.
    pub fn field_value(&self, object: Object, path: &str) -> Option<Value> {
        let read = |object, name| match self.heap.contents(object) {
            Contents::Instance(instance) => {
                instance.fields().find(|(field, _)| field.name == name).map(|(_, value)| value)
            }
            Contents::Class(class) => {
                self.heap.classes().lineage(class).find_map(|class| class.static_value(name))
            }
            Contents::Array(_) => None,
        };
        let mut names = path.split('.');
        let first = read(object, names.next()?)?;
        names.try_fold(first, |value, name| read(self.heap.find(value.as_id()?)?, name))
    }

    /// `None` for a reference.
    pub fn primitive(value: Value) -> Option<Scalar> {
        Scalar::of(value)
    }

    /// The whole value of a string, a box or an enum; the name of a thread or a class.
    pub fn value_of(&self, object: Object) -> Option<Scalar> {
        match (self.role(object), self.heap.as_class(object)) {
            (_, Some(class)) => Some(Scalar::Text(self.heap.classes()[class].name.clone())),
            (Role::Thread, _) => Some(Scalar::Text(self.thread_name(object))),
            _ => self.scalar(object, MOST_CHARS),
        }
    }

    /// A collection's size or an array's length.
    pub fn size_of(&self, object: Object) -> Option<u64> {
        self.size(object).or_else(|| Some(self.heap.array(object)?.length_in_jvm().into()))
    }

    /// The keys and values of a collection, or the elements of an object array. `None` is null.
    pub fn pairs(&self, object: Object) -> impl Iterator<Item = (Option<Object>, Option<Object>)> {
        let array = self.heap.array(object).filter(|it| it.element == tenure_heap::Type::Object);
        let elements = array.into_iter().flat_map(|array| array.into_values());
        let elements =
            elements.map(|value| (None, value.as_id().and_then(|id| self.heap.find(id))));
        elements.chain(self.entries(object).map(|entry| (entry.key, entry.value)))
    }
}
