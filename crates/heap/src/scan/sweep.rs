//! Sweeps the heap segments in parallel, counting by class id.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use tenure_hprof::read::{Damage, Input, Progress, Record, Records, Sink};
use tenure_hprof::{Class, Id, IdSize, Root, Type};

use super::own::{OwnClasses, OwnRecords};
use super::{Amount, filler};
use crate::id_table::IdTable;
use crate::lookup::Runs;
use crate::{Error, MAX_OBJECTS};

/// Later passes share out the file in pieces of about this size, whatever its segments.
const CHUNK_BYTES: u64 = 2 << 20;
/// The largest object alignment: lengths that differ by this waste the same padding.
const PADDING_PERIOD: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Count,
    /// Also note every object's id.
    Index,
}

/// The classes whose objects are not just counted.
pub(super) struct Special {
    pub stack_chunk: Option<Id>,
    pub own: OwnClasses,
}

/// A stretch of whole records.
pub(crate) struct Chunk {
    pub range: Range<u64>,
    pub objects: u32,
    pub ids: Runs,
}

/// What the ids say about the layout, where they are addresses.
#[derive(Default)]
pub(crate) struct Spacing {
    pub objects: u64,
    /// All ids, or-ed together.
    pub id_bits: u64,
    /// Object arrays that the next object would overlap if references took 8 bytes.
    pub tight_arrays: u64,
    pub roomy_arrays: u64,
    /// The least room that a `byte[]` takes beside its elements, which is its header's size.
    pub byte_array_overhead: Option<u64>,
}

impl Spacing {
    fn note_overhead(&mut self, overhead: Option<u64>) {
        self.byte_array_overhead = self.byte_array_overhead.into_iter().chain(overhead).min();
    }
}

pub(super) struct Tally {
    pub count: u64,
    pub longest: usize,
    pub first_offset: u64,
}

/// Enough about arrays' lengths to give their exact size under any layout.
#[derive(Clone)]
pub(super) struct Lengths {
    total: u64,
    by_remainder: Box<[u64; PADDING_PERIOD]>,
}

impl Default for Lengths {
    fn default() -> Self {
        Lengths { total: 0, by_remainder: Box::new([0; PADDING_PERIOD]) }
    }
}

impl Lengths {
    #[inline]
    fn add(&mut self, length: u32) {
        self.total += u64::from(length);
        self.by_remainder[length as usize % PADDING_PERIOD] += 1;
    }

    fn merge(&mut self, other: &Lengths) {
        self.total += other.total;
        self.by_remainder
            .iter_mut()
            .zip(other.by_remainder.iter())
            .for_each(|(sum, count)| *sum += count);
    }

    pub fn amount(&self, size: impl Fn(u64) -> u64, element_bytes: u64) -> Amount {
        let overhead =
            |(length, &count): (u64, &u64)| count * (size(length) - length * element_bytes);
        let overhead: u64 = (0..).zip(self.by_remainder.iter()).map(overhead).sum();
        Amount {
            count: self.by_remainder.iter().sum(),
            bytes: overhead + self.total * element_bytes,
        }
    }
}

/// Classes and roots carry their offsets, to restore the file's order.
#[derive(Default)]
pub(super) struct Sweep {
    pub instances: FxHashMap<Id, Tally>,
    /// The same while one thread counts, in the order of `known_classes`.
    tallies: Vec<(Id, Tally)>,
    known_classes: IdTable,
    pub object_arrays: FxHashMap<Id, Lengths>,
    pub primitive_arrays: [Lengths; 12],
    /// The field data of stack chunks, whose sizes vary.
    pub stack_chunks: Vec<Box<[u8]>>,
    pub long_int_arrays: Vec<(Id, u32)>,
    pub classes: Vec<(u64, Class)>,
    pub roots: Vec<(u64, Root)>,
    pub chunks: Vec<Chunk>,
    pub own: OwnRecords,
    pub spacing: Spacing,
    pub damage: Vec<Damage>,
}

impl Sweep {
    pub fn run(
        input: &Input,
        id_size: IdSize,
        segments: &[Range<u64>],
        special: &Special,
        purpose: Purpose,
        progress: Progress,
    ) -> Result<Sweep, Error> {
        let total = segments.iter().map(|segment| segment.end - segment.start).sum();
        let (next, bytes_done, objects_done) =
            (AtomicUsize::new(0), AtomicU64::new(0), AtomicU64::new(0));
        let sweeps = rayon::broadcast(|_| {
            let (mut sweep, mut records) = (Sweep::default(), Records::new(input, id_size));
            while let Some(segment) = segments.get(next.fetch_add(1, Ordering::Relaxed)) {
                records.enter(segment.clone());
                while let Some(chunk) = sweep.chunk(&mut records, special, purpose)? {
                    progress(
                        "Reading objects",
                        bytes_done
                            .fetch_add(chunk.range.end - chunk.range.start, Ordering::Relaxed),
                        total,
                    );
                    if objects_done.fetch_add(chunk.objects.into(), Ordering::Relaxed) > MAX_OBJECTS
                        && purpose == Purpose::Index
                    {
                        return Err(Error::TooManyObjects);
                    }
                    sweep.chunks.extend((chunk.objects > 0).then_some(chunk));
                }
                sweep.damage.extend(records.take_damage());
            }
            Ok(sweep)
        });
        let mut whole = Sweep::default();
        for sweep in sweeps {
            whole.merge(sweep?);
        }
        whole.classes.sort_by_key(|&(offset, _)| offset);
        whole.roots.sort_by_key(|&(offset, _)| offset);
        whole.chunks.sort_by_key(|chunk| chunk.range.start);
        Ok(whole)
    }

    fn chunk(
        &mut self,
        records: &mut Records,
        special: &Special,
        purpose: Purpose,
    ) -> Result<Option<Chunk>, Error> {
        let start = records.offset();
        let chunk = Chunk { range: start..start, objects: 0, ids: Runs::default() };
        let mut counter = Counter {
            sweep: self,
            chunk,
            special,
            purpose,
            wide_array: 0..0,
            bytes_end: 0,
            least_overhead: u64::MAX,
        };
        records.feed(start + CHUNK_BYTES, &mut counter)?;
        let Counter { mut chunk, least_overhead, .. } = counter;
        self.spacing.note_overhead(Some(least_overhead));
        chunk.range.end = records.offset();
        chunk.ids.shrink();
        self.spacing.objects += u64::from(chunk.objects);
        Ok(Some(chunk).filter(|chunk| !chunk.range.is_empty()))
    }

    fn merge(&mut self, mut other: Sweep) {
        for (class, tally) in other.tallies {
            let sum = self.instances.entry(class).or_insert(Tally { count: 0, ..tally });
            sum.count += tally.count;
            sum.longest = sum.longest.max(tally.longest);
            sum.first_offset = sum.first_offset.min(tally.first_offset);
        }
        for (class, lengths) in &other.object_arrays {
            self.object_arrays.entry(*class).or_default().merge(lengths);
        }
        self.primitive_arrays
            .iter_mut()
            .zip(&other.primitive_arrays)
            .for_each(|(sum, lengths)| sum.merge(lengths));
        self.stack_chunks.append(&mut other.stack_chunks);
        self.long_int_arrays.append(&mut other.long_int_arrays);
        self.classes.append(&mut other.classes);
        self.roots.append(&mut other.roots);
        self.chunks.append(&mut other.chunks);
        self.own.merge(other.own);
        self.damage.append(&mut other.damage);
        self.spacing.objects += other.spacing.objects;
        self.spacing.id_bits |= other.spacing.id_bits;
        self.spacing.tight_arrays += other.spacing.tight_arrays;
        self.spacing.roomy_arrays += other.spacing.roomy_arrays;
        self.spacing.note_overhead(other.spacing.byte_array_overhead);
    }
}

/// Counts the records of one chunk.
struct Counter<'a> {
    sweep: &'a mut Sweep,
    chunk: Chunk,
    special: &'a Special,
    purpose: Purpose,
    /// Where the last object would lie, if it is an array and references took 8 bytes.
    wide_array: Range<u64>,
    /// Where the last `byte[]` would end if it had no header.
    bytes_end: u64,
    least_overhead: u64,
}

impl Counter<'_> {
    #[inline(always)]
    fn object(&mut self, id: Id) {
        let spacing = &mut self.sweep.spacing;
        self.chunk.objects += 1;
        spacing.id_bits |= id.0;
        self.least_overhead = self.least_overhead.min(id.0.wrapping_sub(self.bytes_end));
        if self.wide_array.end != 0 {
            let array = std::mem::take(&mut self.wide_array);
            spacing.tight_arrays += u64::from(id.0 > array.start && id.0 < array.end);
            spacing.roomy_arrays += u64::from(id.0 >= array.end);
        }
        if self.purpose == Purpose::Index {
            self.chunk.ids.push(id);
        }
    }
}

impl Sink for Counter<'_> {
    #[inline(always)]
    fn instance<const WIDTH: usize>(&mut self, offset: u64, id: Id, class: Id, fields: &[u8]) {
        match self.sweep.known_classes.get(class) {
            Some(number) => {
                let tally = &mut self.sweep.tallies[number].1;
                (tally.count, tally.longest) = (tally.count + 1, tally.longest.max(fields.len()))
            }
            None if self.special.own.contains(class) => {
                self.wide_array = 0..0;
                if self.purpose == Purpose::Index {
                    self.sweep.own.add_instance(class, fields);
                }
                return;
            }
            None => {
                self.sweep.known_classes.add(class);
                let tally = Tally { count: 1, longest: fields.len(), first_offset: offset };
                self.sweep.tallies.push((class, tally));
            }
        }
        self.object(id);
        if Some(class) == self.special.stack_chunk {
            self.sweep.stack_chunks.push(fields.into());
        }
    }

    #[inline(always)]
    fn object_array(&mut self, _: u64, id: Id, class: Id, length: u32) {
        if self.special.own.contains(class) {
            self.wide_array = 0..0;
            return;
        }
        self.object(id);
        self.sweep.object_arrays.entry(class).or_default().add(length);
        if length >= 4 {
            self.wide_array = id.0..id.0.saturating_add(16 + 8 * u64::from(length));
        }
    }

    #[inline(always)]
    fn elements<const WIDTH: usize>(&mut self, _: &[u8]) {}

    fn wants_elements(&self) -> bool {
        false
    }

    #[inline(always)]
    fn primitive_array(&mut self, _: u64, id: Id, element: Type, length: u32) {
        self.object(id);
        self.sweep.primitive_arrays[element as usize].add(length);
        if element == Type::Byte {
            self.bytes_end = id.0.wrapping_add(length.into());
        } else if element == Type::Int
            && length >= filler::MIN_LENGTH
            && self.purpose == Purpose::Count
        {
            self.sweep.long_int_arrays.push((id, length));
        }
    }

    fn other(&mut self, offset: u64, record: Record) {
        match record {
            Record::Root(root) if self.special.own.contains(root.object) => {}
            Record::Class(class) if self.special.own.contains(class.id) => {
                self.sweep.own.classes.push(*class)
            }
            Record::Root(root) => self.sweep.roots.push((offset, root)),
            Record::Class(class) => self.sweep.classes.push((offset, *class)),
            _ => {}
        }
    }
}
