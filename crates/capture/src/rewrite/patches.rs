//! Which bytes of a heap's records a redacted copy replaces, and with what.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_hprof::read::{Input, Outline, Record, Records, read_id};
use tenure_hprof::{Class, Id, IdSize, Type};

use super::survey::Survey;
use crate::redact::{BOX_CACHES, SharedBoxes};
use crate::{Result, redact};

/// Deeper than any class that a JVM can load; a damaged dump may have a cycle.
const MAX_DEPTH: usize = 4096;

/// A range of the input, and the big-endian number to write over it.
pub struct Patch {
    pub range: Range<u64>,
    value: u64,
}

impl Patch {
    fn zeros(range: Range<u64>) -> Patch {
        Patch { range, value: 0 }
    }

    /// `piece` is the part of the input that begins at `start`.
    pub fn apply(&self, start: u64, piece: &mut [u8]) {
        let end = start + piece.len() as u64;
        let overlap = self.range.start.clamp(start, end)..self.range.end.clamp(start, end);
        let bytes = &mut piece[(overlap.start - start) as usize..(overlap.end - start) as usize];
        if self.value == 0 {
            return bytes.fill(0);
        }
        for (byte, offset) in bytes.iter_mut().zip(overlap) {
            *byte = (self.value >> (8 * (self.range.end - 1 - offset))) as u8;
        }
    }
}

pub struct Patches<'a> {
    input: &'a Input,
    outline: &'a Outline,
    class_names: FxHashMap<Id, Id>,
    shapes: FxHashMap<Id, Shape>,
    boxes: SharedBoxes,
    /// Instances that were blanked whole, for want of their class.
    pub unknown_instances: u64,
}

/// The fields that one class declares.
struct Shape {
    superclass: Id,
    length: u64,
    /// The references and the private values, in order.
    fields: Vec<(Type, Range<u64>)>,
}

impl<'a> Patches<'a> {
    pub fn new(input: &'a Input, outline: &'a Outline, survey: &Survey) -> Result<Self> {
        let mut patches = Patches {
            input,
            outline,
            class_names: outline.classes.iter().map(|class| (class.id, class.name)).collect(),
            shapes: FxHashMap::default(),
            boxes: SharedBoxes::default(),
            unknown_instances: 0,
        };
        patches.shapes = survey.classes.iter().map(|it| (it.id, patches.shape(it))).collect();
        patches.find_boxes(survey)?;
        Ok(patches)
    }

    fn find_boxes(&mut self, survey: &Survey) -> Result<()> {
        let mut caches = FxHashSet::default();
        for class in &survey.classes {
            let name = self.class_name(class.id).unwrap_or_default().replace('.', "/");
            for (_, cache) in BOX_CACHES.iter().filter(|(holder, _)| *holder == name) {
                let is_cache = |id| self.outline.string(id).is_some_and(|name| name == *cache);
                let fields = class.statics.iter().filter(|field| is_cache(field.name));
                caches.extend(fields.map(|field| Id(field.value.bits)));
            }
        }
        caches.remove(&Id::NULL);
        let mut records = Records::new(self.input, self.outline.id_size);
        for run in &survey.runs {
            if caches.is_empty() {
                break;
            }
            records.enter(run.clone());
            while let Some(record) = records.next_record()? {
                if let Record::ObjectArray { id, .. } = record
                    && caches.remove(&id)
                {
                    let mut boxes = Vec::new();
                    each_element(&mut records, self.outline.id_size, |_, id| boxes.push(id))?;
                    self.boxes.add_cache(id, boxes);
                }
            }
        }
        Ok(())
    }

    /// The patches within a run of records, in order.
    pub fn of_run(&mut self, run: Range<u64>) -> Result<Vec<Patch>> {
        let mut patches = Vec::new();
        let mut records = Records::new(self.input, self.outline.id_size);
        records.enter(run);
        while let Some(record) = records.next_record()? {
            match record {
                Record::PrimitiveArray { .. } => {
                    patches.push(Patch::zeros(records.elements_range()));
                }
                Record::ObjectArray { id, .. } if !self.boxes.is_cache(id) => {
                    each_element(&mut records, self.outline.id_size, |range, target| {
                        patches.extend(self.of_reference(range, target));
                    })?;
                }
                Record::Instance { class, fields, .. } => {
                    let (first, length) = (patches.len(), fields.len() as u64);
                    self.of_instance(class, fields, &mut patches);
                    let start = records.offset() - length;
                    for Patch { range, .. } in &mut patches[first..] {
                        *range = start + range.start..start + range.end;
                    }
                }
                Record::Class(class) => self.of_statics(&class, records.offset(), &mut patches),
                _ => {}
            }
        }
        Ok(patches)
    }

    fn of_reference(&self, range: Range<u64>, target: Id) -> Option<Patch> {
        Some(Patch { range, value: self.boxes.replacement(target)?.0 })
    }

    /// The ranges count from the start of `values`.
    fn of_instance(&mut self, mut class: Id, values: &[u8], patches: &mut Vec<Patch>) {
        let mut rest = 0..values.len() as u64;
        for _ in 0..MAX_DEPTH {
            let fits = |shape: &&Shape| !rest.is_empty() && shape.length <= rest.end - rest.start;
            let Some(shape) = self.shapes.get(&class).filter(fits) else { break };
            for (ty, range) in &shape.fields {
                let range = rest.start + range.start..rest.start + range.end;
                if *ty == Type::Object {
                    let target = read_id(&values[range.start as usize..], self.outline.id_size);
                    patches.extend(self.of_reference(range, target));
                } else {
                    patches.push(Patch::zeros(range));
                }
            }
            (class, rest.start) = (shape.superclass, rest.start + shape.length);
        }
        if !rest.is_empty() {
            self.unknown_instances += 1;
            patches.push(Patch::zeros(rest));
        }
    }

    /// A class record ends with its statics, a count and its fields. Each has a name and a type first.
    fn of_statics(&self, class: &Class, record_end: u64, patches: &mut Vec<Patch>) {
        let id_size: IdSize = self.outline.id_size;
        let label = id_size as u64 + 1;
        let mut end = record_end - class.fields.len() as u64 * label - 2;
        let first = patches.len();
        for field in class.statics.iter().rev() {
            let range = end - field.value.ty.size(id_size) as u64..end;
            end = range.start - label;
            patches.extend(match field.value.ty {
                Type::Object => self.of_reference(range, Id(field.value.bits)),
                _ => self.is_private(class.id, field.name).then(|| Patch::zeros(range)),
            });
        }
        patches[first..].reverse();
    }

    fn shape(&self, class: &Class) -> Shape {
        let mut shape = Shape { superclass: class.superclass, length: 0, fields: Vec::new() };
        for field in &class.fields {
            let end = shape.length + field.ty.size(self.outline.id_size) as u64;
            if field.ty == Type::Object || self.is_private(class.id, field.name) {
                shape.fields.push((field.ty, shape.length..end));
            }
            shape.length = end;
        }
        shape
    }

    fn class_name(&self, class: Id) -> Option<String> {
        Some(self.outline.string(*self.class_names.get(&class)?)?.to_string())
    }

    fn is_private(&self, class: Id, field: Id) -> bool {
        let is_kept =
            || Some(redact::keeps(&self.class_name(class)?, &self.outline.string(field)?));
        is_kept() != Some(true)
    }
}

/// Visits the elements of the object array that was just read, each with its place in the input.
fn each_element(
    records: &mut Records,
    id_size: IdSize,
    mut visit: impl FnMut(Range<u64>, Id),
) -> Result<()> {
    let width = id_size.bytes();
    loop {
        let start = records.elements_range().start;
        let piece = records.elements()?;
        if piece.is_empty() {
            return Ok(());
        }
        for (at, id) in (start..).step_by(width).zip(piece.chunks_exact(width)) {
            visit(at..at + width as u64, read_id(id, id_size));
        }
    }
}
