//! Reads the record of an object from the dump, and keeps those around it.
//!
//! Each thread keeps a few runs of records. A run doubles each time that a question moves past its end, so
//! objects that are asked for [in the order of the file](Heap::in_file_order) cost few reads.

use std::cell::RefCell;
use std::ops::Range;

use tenure_hprof::read::{Record, Records};
use tenure_hprof::{Id, Type};

use crate::contents::or_interrupt;
use crate::graph::Node;
use crate::{Error, Heap, interrupt};

/// The offset of every so many objects is kept; the others are found by reading on from there.
pub(crate) const ANCHOR_STRIDE: usize = 32;
/// An object, its holder and what it holds may each lie in another part of the file.
const MAX_RUNS: usize = 6;
const MAX_RUN_RECORDS: usize = 2048;
/// A run ends early once it has so many bytes, which bounds the memory of each thread.
const MAX_RUN_BYTES: usize = 128 << 10;
/// Parsing more records than these to reach the next object takes longer than a read of its own.
const MAX_GAP: usize = 4 * ANCHOR_STRIDE;
/// The elements of a longer array are read when they are asked for.
const MAX_KEPT_ELEMENT_BYTES: u64 = 256;
/// A longer array takes a read to step over, so reading ahead stops there.
const MAX_SKIPPED_BYTES: u64 = 4096;

pub(crate) struct ObjectRecord {
    pub id: Id,
    /// `None` for an instance.
    pub array: Option<ArrayHeader>,
    /// Its fields or its first elements, in the bytes of its run.
    bytes: Range<usize>,
}

pub(crate) struct ArrayHeader {
    pub element: Type,
    pub length: u32,
    /// Where its elements lie in the dump.
    pub elements: Range<u64>,
}

/// The records of nodes that follow each other.
#[derive(Default)]
struct Run {
    /// The [`serial`](crate::heap::Indexed::serial) of the heap that they are from.
    heap: u64,
    first: usize,
    records: Vec<ObjectRecord>,
    bytes: Vec<u8>,
}

thread_local! {
    /// The most recently used comes last.
    static RUNS: RefCell<Vec<Run>> = const { RefCell::new(Vec::new()) };
}

impl Run {
    fn end(&self) -> usize {
        self.first + self.records.len()
    }

    fn push(&mut self, id: Id, array: Option<ArrayHeader>, bytes: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.records.push(ObjectRecord { id, array, bytes: start..self.bytes.len() });
    }
}

impl Heap {
    /// Shows the record of an instance with its fields, or that of an array with none or some of its first elements.
    #[inline]
    pub(crate) fn with_record<T>(
        &self,
        node: Node,
        read: impl FnOnce(&ObjectRecord, &[u8]) -> T,
    ) -> T {
        RUNS.with_borrow_mut(|runs| {
            let has_node =
                |run: &Run| run.heap == self.serial && (run.first..run.end()).contains(&node.get());
            match runs.iter().rposition(has_node) {
                Some(place) => runs[place..].rotate_left(1),
                None => self.add_run(runs, node),
            }
            let run = &runs[runs.len() - 1];
            let record = &run.records[node.get() - run.first];
            read(record, &run.bytes[record.bytes.clone()])
        })
    }

    /// The new run takes the place of the one that it continues, or else of the one that was used longest ago.
    #[cold]
    fn add_run(&self, runs: &mut Vec<Run>, node: Node) {
        let is_just_before = |run: &Run| {
            run.heap == self.serial && (run.end()..run.end() + MAX_GAP).contains(&node.get())
        };
        let (mut run, ahead) = match runs.iter().rposition(is_just_before) {
            Some(place) => {
                let ahead = (2 * runs[place].records.len()).min(MAX_RUN_RECORDS);
                (runs.remove(place), ahead)
            }
            None if runs.len() == MAX_RUNS => (runs.remove(0), 0),
            None => (Run::default(), 0),
        };
        self.read_run(&mut run, node, ahead);
        runs.push(run);
    }

    /// Reads from the anchor before the node up to the node, and then at most `ahead` more records.
    fn read_run(&self, run: &mut Run, node: Node, ahead: usize) {
        let (chunks, anchors) = (&self.meta.chunks, &self.columns.anchors);
        let chunks_before = chunks.partition_point(|&(first, _)| first <= node);
        let (first, chunk) =
            &chunks[chunks_before.checked_sub(1).expect("Object::ROOT has no contents")];
        let anchored = node.get() - node.get() % ANCHOR_STRIDE;
        let (first, start) = match anchored >= first.get() {
            true => (anchored, anchors.get(anchored / ANCHOR_STRIDE)),
            false => (first.get(), chunk.start),
        };
        let last = node.get() + ahead;
        let next_anchor = Some(last / ANCHOR_STRIDE + 1).filter(|&it| it < anchors.len());
        let end =
            next_anchor.map(|it| anchors.get(it)).filter(|it| (start..chunk.end).contains(it));

        (run.heap, run.first) = (self.serial, first);
        run.records.clear();
        run.bytes.clear();
        let mut records = Records::new(&self.input, self.census().id_size);
        records.enter(start..end.unwrap_or(chunk.end));
        while run.end() <= node.get() || (run.end() <= last && run.bytes.len() < MAX_RUN_BYTES) {
            let (id, element, length) = match or_interrupt(records.next_record()) {
                None if run.end() <= node.get() => interrupt::with(Error::Changed),
                None => break,
                Some(Record::Root(_) | Record::Class(_) | Record::Other) => continue,
                Some(record) if self.is_own(&record) => continue,
                Some(Record::Instance { id, fields, .. }) => {
                    run.push(id, None, fields);
                    continue;
                }
                Some(Record::ObjectArray { id, length, .. }) => (id, Type::Object, length),
                Some(Record::PrimitiveArray { id, element, length }) => (id, element, length),
            };
            let elements = records.elements_range();
            let size = elements.end - elements.start;
            let is_short = size <= MAX_KEPT_ELEMENT_BYTES;
            let kept = if is_short { or_interrupt(records.elements()) } else { &[] };
            run.push(id, Some(ArrayHeader { element, length, elements }), kept);
            if size > MAX_SKIPPED_BYTES && run.end() > node.get() {
                break;
            }
        }
    }
}
