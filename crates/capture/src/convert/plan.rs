//! How the fields of a class's instances become the values of a record.

use tenure_hotspot::{Bytes, Class, Heap};
use tenure_hprof::{IdSize, Type};

use super::classes::{instance_fields, is_private, type_of};
use crate::redact::SharedBoxes;

struct Move {
    from: u32,
    to: u32,
}

#[derive(Default)]
pub struct Plan {
    /// The bytes of all values.
    pub length: u32,
    /// From the word that ends where the field ends, in rising order of `to`.
    primitives: Vec<Move>,
    /// With the size, since a neighbour's word may have spilled into them.
    blanks: Vec<(u32, u32)>,
    references: Vec<Move>,
}

impl Plan {
    pub fn new(heap: &Heap, class: &Class, redact: bool) -> Plan {
        let mut plan = Plan::default();
        for declaring in heap.lineage(class) {
            for field in instance_fields(declaring) {
                let (to, size) = (plan.length, type_of(field).size(IdSize::Eight) as u32);
                if type_of(field) == Type::Object {
                    plan.references.push(Move { from: field.offset, to });
                } else if redact && is_private(declaring, field) {
                    plan.blanks.push((to, size));
                } else {
                    plan.primitives.push(Move { from: field.offset + size - 8, to });
                }
                plan.length += size;
            }
        }
        plan
    }

    /// `values` has 8 bytes to spare.
    #[inline]
    pub fn apply(&self, object: &Bytes, values: &mut [u8]) {
        // Reversed, such a word starts with the big-endian value whatever its size. Later values
        // overwrite the rest.
        for step in &self.primitives {
            let word =
                object.data[step.from as usize..].first_chunk().expect("within the instance");
            values[step.to as usize..][..8]
                .copy_from_slice(&u64::from_le_bytes(*word).to_be_bytes());
        }
        for &(to, size) in &self.blanks {
            values[to as usize..][..size as usize].fill(0);
        }
        for step in &self.references {
            let id = object.reference(step.from as usize).0;
            values[step.to as usize..][..8].copy_from_slice(&id.to_be_bytes());
        }
    }

    pub fn replace_boxes(&self, boxes: &SharedBoxes, values: &mut [u8]) {
        for step in &self.references {
            boxes.replace(values[step.to as usize..].first_chunk_mut().expect("within the values"));
        }
    }
}
