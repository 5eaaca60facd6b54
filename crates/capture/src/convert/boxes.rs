//! Finds the JDK's shared boxes in a JVM's memory, for redaction.

use tenure_hotspot::{Address, Cursor, Heap, Shape};
use tenure_hprof::Id;

use super::id;
use crate::redact::{BOX_CACHES, SharedBoxes};

pub fn find(heap: &Heap) -> SharedBoxes {
    let (mut boxes, mut cursor) = (SharedBoxes::default(), heap.cursor());
    for (class, field) in BOX_CACHES {
        let Some(class) = heap.classes().iter().find(|it| *it.name == *class.as_bytes()) else {
            continue;
        };
        let field = class.fields.iter().find(|it| it.is_static && *it.name == *field.as_bytes());
        if let Some(array) = field.and_then(|field| cursor.value(class.mirror, field)).map(Address)
        {
            boxes.add_cache(id(array), elements(&mut cursor, array).unwrap_or_default());
        }
    }
    boxes
}

fn elements(cursor: &mut Cursor, at: Address) -> Option<Vec<Id>> {
    let array = cursor.object(at).filter(|it| it.class.shape == Shape::ObjectArray)?;
    let (length, shift) = (array.length as usize, array.class.element_shift);
    let bytes = cursor.bytes(at + u64::from(array.class.base_size), length << shift)?;
    Some((0..length).map(|index| id(bytes.reference(index << shift))).collect())
}
