//! Classes: their names, fields and family.

use std::ops::Index;

use serde::{Deserialize, Serialize};
use tenure_hprof::{Id, Type, Value};

/// A class's place in [`Classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClassIndex(pub(crate) u32);

impl ClassIndex {
    #[inline]
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClassKind {
    Instance,
    Array(Type),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Class {
    pub id: Id,
    /// In source form: `java.lang.String`, `byte[]`.
    pub name: String,
    pub kind: ClassKind,
    pub superclass: Option<ClassIndex>,
    /// Null for the boot loader.
    pub loader: Id,
    /// Its own instance fields.
    pub fields: Vec<Field>,
    /// Names in `<>` are not fields, but other references of the class object.
    pub statics: Vec<(String, Value)>,
    /// The instance size in its record, which only a native image gives as the size in memory.
    pub(crate) recorded_size: u32,
    /// False for a stand-in: the dump has instances of the class, but no record of it.
    pub recorded: bool,
}

impl Class {
    pub fn static_value(&self, name: &str) -> Option<Value> {
        self.statics.iter().find(|(field, _)| field == name).map(|&(_, value)| value)
    }

    /// Whether it was defined as a hidden class, as those of lambdas and method handles are.
    pub(crate) fn is_hidden(&self) -> bool {
        self.name.contains("/0x")
    }

    /// Whether one of its own fields does not keep its object alive.
    pub(crate) fn holds_weakly(&self, field: &Field) -> bool {
        self.name == "java.lang.ref.Reference"
            && matches!(field.name.as_str(), "referent" | "discovered")
    }

    pub fn declares(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }
}

/// Every class of a dump. A superclass comes before its subclasses.
#[derive(Debug, Serialize, Deserialize)]
pub struct Classes(pub(crate) Vec<Class>);

impl Classes {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ClassIndex, &Class)> + Clone {
        self.0.iter().enumerate().map(|(index, class)| (ClassIndex(index as u32), class))
    }

    /// Several loaders may define one name.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = ClassIndex> + 'a {
        self.iter().filter(move |(_, class)| class.name == name).map(|(index, _)| index)
    }

    /// The boot loader's class of this name.
    pub fn system(&self, name: &str) -> Option<&Class> {
        self.0.iter().find(|class| class.loader == Id::NULL && class.name == name)
    }

    /// The class, then its superclass, and so on.
    pub fn lineage(&self, class: ClassIndex) -> impl Iterator<Item = &Class> {
        std::iter::successors(Some(class), |&class| self[class].superclass)
            .map(|class| &self[class])
    }

    pub fn extends(&self, class: ClassIndex, ancestor: &str) -> bool {
        self.lineage(class).any(|class| class.name == ancestor)
    }

    /// An instance's fields with the classes that declare them, in the order of its record.
    pub fn fields(&self, class: ClassIndex) -> impl Iterator<Item = (&Class, &Field)> {
        self.lineage(class).flat_map(|class| class.fields.iter().map(move |field| (class, field)))
    }
}

impl Index<ClassIndex> for Classes {
    type Output = Class;

    #[inline]
    fn index(&self, class: ClassIndex) -> &Class {
        &self.0[class.get()]
    }
}

/// `[Ljava/lang/String;` becomes `java.lang.String[]`. Names in source form pass through.
pub(crate) fn source_form(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let element = match element.as_bytes() {
        _ if dimensions == 0 => element,
        [b'L', .., b';'] => &element[1..element.len() - 1],
        &[letter] => Type::from_descriptor(letter).map_or(element, |ty| ty.name()),
        _ => element,
    };
    // The JVM prints a hidden class as `Name/0x…`, and dumps it as `Name+0x…`.
    element.replace('/', ".").replace("+0x", "/0x") + &"[]".repeat(dimensions)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_take_their_source_form() {
        for (dumped, source) in [
            ("java/util/Map$Entry", "java.util.Map$Entry"),
            ("[[B", "byte[][]"),
            ("[Ljava/lang/Object;", "java.lang.Object[]"),
            ("java.lang.String[]", "java.lang.String[]"),
            ("B", "B"),
            ("a/Main$$Lambda+0x00007f01", "a.Main$$Lambda/0x00007f01"),
        ] {
            assert_eq!(super::source_form(dumped), source);
        }
    }
}
