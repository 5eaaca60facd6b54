//! Where each field of a class lies in its instances' records.

use tenure_hprof::{Id, IdSize, Type};

use crate::{ClassIndex, Classes};

pub(crate) struct Slot {
    pub name: Box<str>,
    pub ty: Type,
    pub offset: usize,
}

/// A field that refers to an object.
pub(crate) struct Reference {
    pub offset: usize,
    /// Among all fields, in the order of the record.
    pub place: usize,
    pub is_weak: bool,
}

pub(crate) struct FieldTable {
    /// The JDK's own come first, since an application's subclass may hide them, and else the nearest.
    pub by_precedence: Vec<Slot>,
    pub references: Vec<Reference>,
}

impl FieldTable {
    pub fn new(classes: &Classes, class: ClassIndex, id_size: IdSize) -> FieldTable {
        let (mut offset, mut slots, mut references) = (0, Vec::new(), Vec::new());
        for (place, (declarer, field)) in classes.fields(class).enumerate() {
            let slot = Slot { name: field.name.as_str().into(), ty: field.ty, offset };
            slots.push((declarer.loader != Id::NULL, slot));
            if field.ty == Type::Object {
                references.push(Reference { offset, place, is_weak: declarer.holds_weakly(field) });
            }
            offset += field.ty.size(id_size);
        }
        slots.sort_by_key(|&(is_hiding, _)| is_hiding);
        FieldTable { by_precedence: slots.into_iter().map(|(_, slot)| slot).collect(), references }
    }
}
