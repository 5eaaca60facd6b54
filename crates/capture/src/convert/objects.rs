//! The records of instances and arrays, encoded in parallel and written in address order.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenure_hotspot::{BlockIndex, Bytes, Cursor, Heap, Marks, Object, Progress, Shape};
use tenure_hprof::facts::CutArray;
use tenure_hprof::write::{Segment, Writer};
use tenure_hprof::{IdSize, Type};

use super::id;
use super::plan::Plan;
use super::turns::{Ticket, Turns};
use crate::redact::SharedBoxes;

/// More than this only wait for the output.
const MAX_WORKERS: usize = 8;
/// The blocks that make one segment.
const BATCH: usize = 2;
const BATCHES_PER_DISCARD: usize = 16;
/// An array with more bytes of elements gets its own segment, written in parts of this size.
const PART: usize = 1 << 19;

#[derive(Default)]
pub struct Tally {
    pub objects: u64,
    pub cut: Vec<CutArray>,
    /// Objects that were left out or filled with zeros.
    incomplete: u64,
}

impl Tally {
    pub fn losses(&self) -> Vec<String> {
        let losses = [
            (self.cut.len() as u64, "arrays cut short at HPROF's limit of 4 GiB"),
            (self.incomplete, "objects whose contents could not all be read"),
        ];
        losses
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {count}"))
            .collect()
    }
}

/// Why a worker ends early.
enum Stop {
    Failed(io::Error),
    /// Another has failed, or the process has ended.
    Cancelled,
}

type Output<'a, 'w, W> = Ticket<'a, &'w mut Writer<W>>;

pub fn write<W: Write + Send>(
    heap: &Heap,
    marks: &Marks,
    redaction: Option<&SharedBoxes>,
    writer: &mut Writer<W>,
    progress: Progress,
) -> io::Result<Tally> {
    let plans: Vec<_> =
        heap.classes().iter().map(|class| Plan::new(heap, class, redaction.is_some())).collect();
    let turns = Turns::new(writer);
    let (next, blocks) = (AtomicUsize::new(0), marks.block_count());
    let work = || {
        let segment = Segment::new(IdSize::Eight);
        let mut encoder = Encoder {
            cursor: heap.cursor(),
            plans: &plans,
            redaction,
            segment,
            tally: Tally::default(),
        };
        loop {
            let number = next.fetch_add(1, Relaxed);
            let batch = number * BATCH..blocks.min((number + 1) * BATCH);
            if batch.is_empty() {
                return Ok(encoder.tally);
            }
            let ticket = turns.ticket(number);
            if !heap.is_present() {
                return Err(Stop::Cancelled);
            }
            encoder.batch(marks, batch.clone(), &ticket)?;
            // It is our turn, so all earlier batches are written.
            if number % BATCHES_PER_DISCARD == 0 {
                heap.discard_below(marks.extent(BlockIndex(batch.start)).start);
            }
            ticket.pass();
            progress("Writing objects", batch.end as u64, blocks as u64);
        }
    };
    let workers =
        std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_WORKERS));
    std::thread::scope(|scope| {
        let mut all = Tally::default();
        for worker in (0..workers).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            match worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Ok(tally) => {
                    all.objects += tally.objects;
                    all.cut.extend(tally.cut);
                    all.incomplete += tally.incomplete;
                }
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Cancelled) => {}
            }
        }
        Ok(all)
    })
}

fn emit<W: Write>(
    out: &Output<W>,
    write: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> Result<(), Stop> {
    out.with(|writer| write(writer)).ok_or(Stop::Cancelled)?.map_err(Stop::Failed)
}

struct Encoder<'h> {
    cursor: Cursor<'h>,
    plans: &'h [Plan],
    redaction: Option<&'h SharedBoxes>,
    segment: Segment,
    tally: Tally,
}

impl Encoder<'_> {
    fn batch<W: Write>(
        &mut self,
        marks: &Marks,
        blocks: Range<usize>,
        out: &Output<W>,
    ) -> Result<(), Stop> {
        for block in blocks.map(BlockIndex) {
            self.cursor.focus_on(marks.extent(block));
            for at in marks.objects(block) {
                // The trace has counted those that are no objects.
                let Some(object) = self.cursor.object(at) else { continue };
                match object.class.shape {
                    Shape::ObjectArray => self.array(&object, Type::Object, out)?,
                    Shape::PrimitiveArray(code) => {
                        self.array(&object, Type::from_code(code).unwrap_or(Type::Byte), out)?;
                    }
                    // A class record stands for it.
                    Shape::Mirror if !self.cursor.is_primitive_mirror(at) => {}
                    _ => self.instance(&object),
                }
            }
        }
        self.flush(out)
    }

    fn flush<W: Write>(&mut self, out: &Output<W>) -> Result<(), Stop> {
        let is_empty = self.segment.as_bytes().is_empty();
        emit(out, |writer| if is_empty { Ok(()) } else { writer.segment(&self.segment) })?;
        self.segment.clear();
        Ok(())
    }

    #[inline]
    fn instance(&mut self, object: &Object) {
        let plan = &self.plans[object.class.index.0 as usize];
        let Some(bytes) = self.cursor.bytes(object.address, object.class.base_size as usize) else {
            self.tally.incomplete += 1;
            return;
        };
        self.segment.instance_header(id(object.address), id(object.class.mirror), plan.length);
        self.segment.contents(plan.length as usize, |values| {
            plan.apply(&bytes, values);
            if let Some(boxes) = self.redaction {
                plan.replace_boxes(boxes, values);
            }
        });
        self.tally.objects += 1;
    }

    #[inline]
    fn array<W: Write>(
        &mut self,
        array: &Object,
        element: Type,
        out: &Output<W>,
    ) -> Result<(), Stop> {
        self.tally.objects += 1;
        let count = array.length as usize;
        if count * element.size(IdSize::Eight) > PART {
            return self.large_array(array, element, out);
        }
        self.array_header(array, element, array.length);
        self.tally.incomplete += u64::from(!self.elements(array, element, 0..count));
        Ok(())
    }

    #[cold]
    fn large_array<W: Write>(
        &mut self,
        array: &Object,
        element: Type,
        out: &Output<W>,
    ) -> Result<(), Stop> {
        self.flush(out)?;
        self.array_header(array, element, 0);
        let (header, size) = (self.segment.as_bytes().len() as u32, element.size(IdSize::Eight));
        let count = array.length.min((u32::MAX - header) / size as u32);
        self.tally.cut.extend((count < array.length).then(|| CutArray {
            id: id(array.address),
            class: id(array.class.mirror),
            element: element as u8,
            written: count,
            length: array.length,
        }));
        self.segment.clear();
        self.array_header(array, element, count);
        emit(out, |writer| writer.begin_segment(header + count * size as u32))?;
        let mut is_whole = true;
        for first in (0..count as usize).step_by(PART / size) {
            is_whole &=
                self.elements(array, element, first..(first + PART / size).min(count as usize));
            emit(out, |writer| writer.part(&self.segment))?;
            self.segment.clear();
        }
        self.tally.incomplete += u64::from(!is_whole);
        Ok(())
    }

    #[inline]
    fn array_header(&mut self, array: &Object, element: Type, count: u32) {
        match element {
            Type::Object => {
                self.segment.object_array_header(id(array.address), id(array.class.mirror), count)
            }
            _ => self.segment.primitive_array_header(id(array.address), element, count),
        }
    }

    /// `false` if they could not be read, and are zeros.
    #[inline]
    fn elements(&mut self, array: &Object, element: Type, range: Range<usize>) -> bool {
        let shift = array.class.element_shift;
        let length = range.len() * element.size(IdSize::Eight);
        let start =
            array.address + u64::from(array.class.base_size) + ((range.start as u64) << shift);
        let is_blank = range.is_empty() || self.redaction.is_some() && element != Type::Object;
        let source = if is_blank { None } else { self.cursor.bytes(start, range.len() << shift) };
        self.segment.contents(length, |values| {
            if let Some(source) = &source {
                convert_elements(source, element, shift, &mut values[..length]);
                if let Some(boxes) = self.redaction.filter(|it| !it.is_cache(id(array.address))) {
                    values[..length].as_chunks_mut().0.iter_mut().for_each(|id| boxes.replace(id));
                }
            }
        });
        is_blank || source.is_some()
    }
}

#[inline]
fn convert_elements(source: &Bytes, element: Type, shift: u32, values: &mut [u8]) {
    match (element, shift) {
        (Type::Object, _) => {
            for (index, value) in values.as_chunks_mut().0.iter_mut().enumerate() {
                *value = source.reference(index << shift).0.to_be_bytes();
            }
        }
        (_, 0) => values.copy_from_slice(source.data),
        (_, 1) => map(source.data, values, |value| u16::from_le_bytes(value).to_be_bytes()),
        (_, 2) => map(source.data, values, |value| u32::from_le_bytes(value).to_be_bytes()),
        _ => map(source.data, values, |value| u64::from_le_bytes(value).to_be_bytes()),
    }
}

#[inline]
fn map<const N: usize>(source: &[u8], values: &mut [u8], convert: impl Fn([u8; N]) -> [u8; N]) {
    let pairs = values.as_chunks_mut().0.iter_mut().zip(source.as_chunks().0);
    pairs.for_each(|(value, source)| *value = convert(*source));
}
