//! Where each field of a class lies in its instances' records.

use tenure_hprof::{Id, Type};

use crate::{ClassIndex, Heap};

/// Where one field lies, for a pass that reads it from many instances of a class.
#[derive(Clone, Copy)]
pub struct FieldSlot {
    pub(crate) ty: Type,
    pub(crate) offset: usize,
}

/// A field that refers to an object.
pub(crate) struct Reference {
    pub offset: usize,
    pub is_weak: bool,
}

pub(crate) struct FieldTable {
    /// The JDK's own come first, since an application's subclass may hide them, and else the nearest.
    by_precedence: Vec<(Box<str>, FieldSlot)>,
    /// In the order of the record.
    pub references: Vec<Reference>,
    /// An instance's edges are the one to its class, and one for each field. Threads, loaders and
    /// `Reference`s have others.
    pub has_only_field_edges: bool,
}

impl FieldTable {
    fn new(heap: &Heap, class: ClassIndex) -> FieldTable {
        let (mut offset, mut slots, mut references) = (0, Vec::new(), Vec::new());
        for (declarer, field) in heap.classes().fields(class) {
            let slot = FieldSlot { ty: field.ty, offset };
            slots.push((declarer.loader != Id::NULL, (field.name.as_str().into(), slot)));
            if field.ty == Type::Object {
                references.push(Reference { offset, is_weak: declarer.holds_weakly(field) });
            }
            offset += field.ty.size(heap.census().id_size);
        }
        slots.sort_by_key(|&(is_hiding, _)| is_hiding);
        let special = ["java.lang.Thread", "java.lang.ClassLoader", "java.lang.ref.Reference"];
        FieldTable {
            by_precedence: slots.into_iter().map(|(_, slot)| slot).collect(),
            references,
            has_only_field_edges: !special.iter().any(|it| heap.classes().extends(class, it)),
        }
    }

    pub fn slot(&self, name: &str) -> Option<FieldSlot> {
        Some(self.by_precedence.iter().find(|(known, _)| **known == *name)?.1)
    }
}

impl Heap {
    /// The field that [`Instance::field`](crate::Instance::field) reads by this name.
    pub fn field_slot(&self, class: ClassIndex, name: &str) -> Option<FieldSlot> {
        self.field_table(class).slot(name)
    }

    #[inline]
    pub(crate) fn field_table(&self, class: ClassIndex) -> &FieldTable {
        self.field_tables[class.get()].get_or_init(|| FieldTable::new(self, class))
    }
}
