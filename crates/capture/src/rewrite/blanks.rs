//! Which bytes of a heap's records a redacted copy replaces with zeros.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tenure_hprof::read::{Input, Outline, Record, Records};
use tenure_hprof::{Class, Id, IdSize, Type};

use crate::{Result, redact};

/// Deeper than any class that a JVM can load; a damaged dump may have a cycle.
const MAX_DEPTH: usize = 4096;

pub struct Blanks<'a> {
    outline: &'a Outline,
    class_names: FxHashMap<Id, Id>,
    shapes: FxHashMap<Id, Shape>,
    /// Instances that were blanked whole, for want of their class.
    pub unknown_instances: u64,
}

/// The fields that one class declares.
struct Shape {
    superclass: Id,
    length: u64,
    blanks: Vec<Range<u64>>,
}

impl<'a> Blanks<'a> {
    pub fn new(outline: &'a Outline, classes: &[Class]) -> Self {
        let class_names = outline.classes.iter().map(|class| (class.id, class.name)).collect();
        let mut blanks =
            Blanks { outline, class_names, shapes: FxHashMap::default(), unknown_instances: 0 };
        blanks.shapes = classes.iter().map(|class| (class.id, blanks.shape(class))).collect();
        blanks
    }

    /// The ranges of the input to blank within a run of records, in order.
    pub fn of_run(&mut self, input: &Input, run: Range<u64>) -> Result<Vec<Range<u64>>> {
        let mut ranges = Vec::new();
        let mut records = Records::new(input, self.outline.id_size);
        records.enter(run);
        while let Some(record) = records.next_record()? {
            match record {
                Record::PrimitiveArray { .. } => ranges.push(records.elements_range()),
                Record::Instance { class, fields, .. } => {
                    let length = fields.len() as u64;
                    self.of_instance(
                        class,
                        records.offset() - length..records.offset(),
                        &mut ranges,
                    );
                }
                Record::Class(class) => self.of_statics(&class, records.offset(), &mut ranges),
                _ => {}
            }
        }
        Ok(ranges)
    }

    fn of_instance(&mut self, mut class: Id, mut rest: Range<u64>, ranges: &mut Vec<Range<u64>>) {
        for _ in 0..MAX_DEPTH {
            let fits = |shape: &&Shape| !rest.is_empty() && shape.length <= rest.end - rest.start;
            let Some(shape) = self.shapes.get(&class).filter(fits) else { break };
            ranges.extend(shape.blanks.iter().map(|it| rest.start + it.start..rest.start + it.end));
            (class, rest.start) = (shape.superclass, rest.start + shape.length);
        }
        if !rest.is_empty() {
            self.unknown_instances += 1;
            ranges.push(rest);
        }
    }

    /// A class record ends with its statics, a count and its fields. Each has a name and a type first.
    fn of_statics(&self, class: &Class, record_end: u64, ranges: &mut Vec<Range<u64>>) {
        let id_size: IdSize = self.outline.id_size;
        let label = id_size as u64 + 1;
        let mut end = record_end - class.fields.len() as u64 * label - 2;
        let first = ranges.len();
        for field in class.statics.iter().rev() {
            let start = end - field.value.ty.size(id_size) as u64;
            ranges.extend(self.hides(class.id, field.name, field.value.ty).then_some(start..end));
            end = start - label;
        }
        ranges[first..].reverse();
    }

    fn shape(&self, class: &Class) -> Shape {
        let mut shape = Shape { superclass: class.superclass, length: 0, blanks: Vec::new() };
        for field in &class.fields {
            let end = shape.length + field.ty.size(self.outline.id_size) as u64;
            shape
                .blanks
                .extend(self.hides(class.id, field.name, field.ty).then_some(shape.length..end));
            shape.length = end;
        }
        shape
    }

    fn hides(&self, class: Id, field: Id, ty: Type) -> bool {
        let is_kept = || {
            let class = self.outline.string(*self.class_names.get(&class)?)?;
            Some(redact::keeps(&class, &self.outline.string(field)?))
        };
        ty != Type::Object && is_kept() != Some(true)
    }
}
