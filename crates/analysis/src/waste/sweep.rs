//! Notes, object by object, what may be waste.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;
use tenure_heap::{Array, IdSize, Instance, Object, Pieces, Type, Visit};
use twox_hash::XxHash3_64;

use super::ownership::Ownership;
use crate::Inspector;
use crate::collections::Storage;
use crate::jdk::buffers::DIRECT_BUFFER;
use crate::values::is_box;

/// Room for fewer entries than this is a default capacity, not waste.
const MIN_SPARSE_CAPACITY: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StringBody {
    pub array: Object,
    /// A hash of how the string reads its array: the encoding, and up to JDK 6 the part that it takes.
    pub view: u32,
    pub string: Object,
}

impl StringBody {
    fn of(string: Object, instance: &Instance) -> Option<StringBody> {
        let mut view = FxHasher::default();
        for part in ["coder", "offset", "count"] {
            view.write_u64(instance.field(part).map_or(0, |value| value.bits));
        }
        Some(StringBody { array: instance.object("value")?, view: view.finish() as u32, string })
    }
}

/// Objects, with the bytes that each wastes.
#[derive(Default)]
pub(super) struct Findings {
    pub empty: Vec<(Object, u64)>,
    pub sparse: Vec<(Object, u64)>,
    pub boxes: Vec<(Object, u64)>,
    /// With their addresses.
    pub buffers: Vec<(Object, Range<u64>)>,
    /// Primitive arrays, after a hash of their type and contents.
    pub arrays: Vec<(u64, Object)>,
    pub strings: Vec<StringBody>,
}

impl Findings {
    pub fn joined(sweeps: Vec<Sweep>) -> Findings {
        let parts = sweeps.into_iter().map(|sweep| sweep.found);
        let join = |mut whole: Findings, mut part: Findings| {
            whole.empty.append(&mut part.empty);
            whole.sparse.append(&mut part.sparse);
            whole.boxes.append(&mut part.boxes);
            whole.buffers.append(&mut part.buffers);
            whole.arrays.append(&mut part.arrays);
            whole.strings.append(&mut part.strings);
            whole
        };
        parts.reduce(join).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
enum Interest {
    String,
    Box,
    DirectBuffer,
    Other,
}

pub(super) struct Sweep<'a, 'h> {
    inspector: &'a Inspector<'h>,
    ownership: &'a Ownership<'a, 'h>,
    /// By class.
    interests: Vec<Interest>,
    found: Findings,
}

impl<'a, 'h> Sweep<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>, ownership: &'a Ownership<'a, 'h>) -> Self {
        let interests =
            inspector.heap.classes().iter().map(|(_, class)| match class.name.as_str() {
                "java.lang.String" => Interest::String,
                DIRECT_BUFFER => Interest::DirectBuffer,
                name if is_box(name) && name != "java.lang.Boolean" => Interest::Box,
                _ => Interest::Other,
            });
        Sweep { inspector, ownership, interests: interests.collect(), found: Findings::default() }
    }

    fn collection(&mut self, object: Object, storage: &Storage, instance: &Instance) -> Option<()> {
        let heap = self.inspector.heap;
        // Redaction blanks some counters. Their entries are still there to count.
        let counted = || storage.has_counter().then(|| self.inspector.size(object))?;
        let size = self.inspector.stated_size(storage, instance).or_else(counted)?;
        if size == 0 {
            // A subclass of the application's may retain much else.
            self.found.empty.extend(
                self.inspector.is_plumbing(object).then(|| (object, heap.retained(object))),
            );
            return Some(());
        }
        let array = storage.array_fields().iter().find_map(|name| instance.object(name))?;
        let slot = heap.census().sizes.width(Type::Object);
        let used = size.saturating_mul(storage.slots_per_entry());
        // An IdentityHashMap has two slots for each entry, and starts with room for 32 entries.
        let min_slots = MIN_SPARSE_CAPACITY * storage.slots_per_entry().pow(2);
        let is_sparse = |slots: u64| slots >= min_slots && used < slots / 4;
        // The size gives a bound on the length, and spares most reads.
        let slots =
            is_sparse(heap.shallow(array) / slot).then(|| heap.array(array))??.length.into();
        self.found.sparse.extend(is_sparse(slots).then(|| (object, (slots - used) * slot)));
        Some(())
    }
}

impl Visit for Sweep<'_, '_> {
    fn instance(&mut self, object: Object, instance: &Instance) {
        self.ownership.note_fields(instance);
        match self.interests[instance.class.get()] {
            Interest::String => self.found.strings.extend(StringBody::of(object, instance)),
            Interest::Box => self.found.boxes.push((object, self.inspector.heap.shallow(object))),
            Interest::DirectBuffer => self
                .found
                .buffers
                .extend(self.inspector.own_memory(object, instance).map(|it| (object, it))),
            _ => {
                _ = self
                    .inspector
                    .of_instances(instance.class)
                    .1
                    .and_then(|storage| self.collection(object, storage, instance))
            }
        }
    }

    fn array(&mut self, object: Object, array: &Array, pieces: &mut Pieces) {
        if array.element != Type::Object {
            self.found.arrays.extend(hash_of(array, pieces).map(|hash| (hash, object)));
        }
    }
}

/// Of its type and contents. `None` where the dump leaves the contents out.
fn hash_of(array: &Array, pieces: &mut Pieces) -> Option<u64> {
    let seed = array.element as u64;
    let Some(first) = pieces.next_piece() else { return (array.length == 0).then_some(seed) };
    // Making a hasher costs more than hashing a short array, and gives the same hash.
    if first.len() == array.length as usize * array.element.size(IdSize::Eight) {
        return Some(XxHash3_64::oneshot_with_seed(seed, first));
    }
    let mut hasher = XxHash3_64::with_seed(seed);
    hasher.write(first);
    while let Some(piece) = pieces.next_piece() {
        hasher.write(piece);
    }
    Some(hasher.finish())
}
