//! The records of classes.

use std::io::{self, Write};

use tenure_hotspot::{Address, Class, ClassIndex, Cursor, Field, Heap};
use tenure_hprof::write::Writer;
use tenure_hprof::{self as hprof, Id, IdSize, StaticField, Type, Value};

use super::{Names, Prologue, id, names};
use crate::redact::SharedBoxes;

pub fn serial(class: ClassIndex) -> u32 {
    class.0 + 1
}

pub fn type_of(field: &Field) -> Type {
    Type::from_descriptor(field.descriptor).unwrap_or(Type::Object)
}

/// A class's own instance fields, in the order of their values.
pub fn instance_fields(class: &Class) -> impl Iterator<Item = &Field> {
    class.fields.iter().filter(|field| !field.is_static && !field.is_injected)
}

/// Whether redaction blanks a field of `class`.
pub fn is_private(class: &Class, field: &Field) -> bool {
    type_of(field) != Type::Object
        && !crate::redact::keeps(&names::text(&class.name), &names::text(&field.name))
}

pub fn write(
    heap: &Heap,
    redaction: Option<&SharedBoxes>,
    writer: &mut Writer<impl Write>,
    names: &mut Names,
    prologue: &mut Prologue,
) -> io::Result<()> {
    let mut cursor = heap.cursor();
    let mut name_ids = Vec::new();
    for class in heap.classes() {
        name_ids.push(names.id(writer, &class.name)?);
        let record = record(heap, &mut cursor, class, redaction, |name| names.id(writer, name))?;
        prologue.segment().class(&record);
    }
    let mut loaded = heap.classes().iter().zip(name_ids);
    loaded.try_for_each(|(class, name)| {
        writer.load_class(serial(class.index), id(class.mirror), name)
    })
}

fn record(
    heap: &Heap,
    cursor: &mut Cursor,
    class: &Class,
    redaction: Option<&SharedBoxes>,
    mut name: impl FnMut(&[u8]) -> io::Result<Id>,
) -> io::Result<hprof::Class> {
    let mirror = cursor.mirror(class);
    let mut statics = Vec::new();
    for field in class.fields.iter().filter(|field| field.is_static && !field.is_injected) {
        let bits = cursor.value(class.mirror, field).unwrap_or(0);
        let bits = match redaction {
            Some(_) if is_private(class, field) => 0,
            Some(boxes) if type_of(field) == Type::Object => {
                boxes.replacement(Id(bits)).map_or(bits, |first| first.0)
            }
            _ => bits,
        };
        let value = Value { ty: type_of(field), bits };
        statics.push(StaticField { name: name(&field.name)?, value });
    }
    // HPROF has no place for what a class object refers to. HotSpot makes up statics in `<>` for
    // two such objects, so every reader takes those, and we do the same for the rest.
    let mut held = vec![
        ("<resolved_references>".to_owned(), mirror.resolved_references),
        ("<init_lock>".to_owned(), mirror.init_lock),
    ];
    let written = [mirror.loader, mirror.signers, mirror.protection_domain, mirror.init_lock];
    for (field, object) in cursor.mirror_references(class) {
        if !written.contains(&object) {
            held.push((format!("<{}>", names::text(&field.name)), object));
        }
    }
    for (label, object) in held {
        if !object.is_null() && statics.len() < u16::MAX.into() {
            statics.push(StaticField {
                name: name(label.as_bytes())?,
                value: Value::object(id(object)),
            });
        }
    }
    let fields = instance_fields(class)
        .map(|field| Ok(hprof::Field { name: name(&field.name)?, ty: type_of(field) }));
    let inherited = heap.lineage(class).flat_map(instance_fields);
    Ok(hprof::Class {
        id: id(class.mirror),
        superclass: id(heap.lineage(class).nth(1).map_or(Address::NULL, |parent| parent.mirror)),
        loader: id(mirror.loader),
        signers: id(mirror.signers),
        protection_domain: id(mirror.protection_domain),
        instance_bytes: inherited.map(|field| type_of(field).size(IdSize::Eight) as u32).sum(),
        statics,
        fields: fields.collect::<io::Result<_>>()?,
    })
}
