//! Notes, object by object, what may be waste.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};
use tenure_heap::{
    Array, ClassIndex, FieldSlot, Heap, Id, IdSize, Instance, Object, Pieces, Type, Visit,
};
use twox_hash::XxHash3_64;

use super::equal_contents::HashedObjects;
use super::ownership::Ownership;
use crate::collections::Storage;
use crate::jdk::buffers::DIRECT_BUFFER;
use crate::values::is_box;
use crate::{Inspector, Role};

/// Room for fewer entries than this is a default capacity, not waste.
const MIN_SPARSE_CAPACITY: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StringBody {
    pub array: Object,
    /// A hash of how the string reads its array: the encoding, and up to JDK 6 the part that it takes.
    pub view: u32,
    pub string: Object,
}

/// The fields of `String`, which differ between JDKs.
#[derive(Clone, Copy)]
struct StringFields {
    value: FieldSlot,
    view: [Option<FieldSlot>; 3],
}

impl StringFields {
    fn of(heap: &Heap, class: ClassIndex) -> Option<StringFields> {
        let view = ["coder", "offset", "count"].map(|name| heap.field_slot(class, name));
        Some(StringFields { value: heap.field_slot(class, "value")?, view })
    }

    fn read(&self, heap: &Heap, string: Object, instance: &Instance) -> Option<StringBody> {
        let mut view = FxHasher::default();
        for &slot in self.view.iter().flatten() {
            view.write_u64(instance.value_in(slot).map_or(0, |value| value.bits));
        }
        let array = heap.find(instance.value_in(self.value)?.as_id()?)?;
        Some(StringBody { array, view: view.finish() as u32, string })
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
    /// One for each sweep.
    pub arrays: Vec<HashedObjects>,
    /// One for each sweep.
    pub instances: Vec<HashedObjects>,
    /// One for each sweep.
    pub strings: Vec<Vec<StringBody>>,
}

impl Findings {
    pub fn joined(heap: &Heap, sweeps: Vec<Sweep>) -> Findings {
        let lengths: FxHashMap<Id, (u32, Type)> =
            sweeps.iter().flat_map(|sweep| sweep.long_arrays.iter().copied()).collect();
        let mut whole = Findings::default();
        for mut sweep in sweeps {
            whole.empty.append(&mut sweep.empty);
            whole.boxes.append(&mut sweep.boxes);
            whole.buffers.append(&mut sweep.buffers);
            whole.arrays.push(sweep.arrays);
            whole.instances.push(sweep.instances);
            whole.strings.push(sweep.strings);
            whole.sparse.extend(sweep.filled.iter().filter_map(|filled| {
                let ((slots, element), used) = (*lengths.get(&filled.array)?, filled.used_slots);
                let slot = heap.census().sizes.width(element);
                let is_sparse = slots >= filled.min_slots && used < slots / 4;
                is_sparse.then(|| (filled.collection, u64::from(slots - used) * slot))
            }));
        }
        whole
    }
}

/// A collection whose array may turn out to be too long for it.
struct Filled {
    collection: Object,
    array: Id,
    used_slots: u32,
    min_slots: u32,
}

#[derive(Clone, Copy)]
enum Interest {
    String(StringFields),
    Box,
    DirectBuffer,
    /// It may have copies. An instance without fields is there for its identity.
    Data,
    Other,
}

pub(super) struct Sweep<'a, 'h> {
    inspector: &'a Inspector<'h>,
    ownership: &'a Ownership<'a, 'h>,
    /// By class.
    interests: Vec<Interest>,
    empty: Vec<(Object, u64)>,
    boxes: Vec<(Object, u64)>,
    buffers: Vec<(Object, Range<u64>)>,
    arrays: HashedObjects,
    instances: HashedObjects,
    strings: Vec<StringBody>,
    filled: Vec<Filled>,
    /// The arrays that are long enough to be sparse, with their lengths and elements.
    long_arrays: Vec<(Id, (u32, Type))>,
}

impl<'a, 'h> Sweep<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>, ownership: &'a Ownership<'a, 'h>) -> Self {
        let interests =
            inspector.heap.classes().iter().map(|(index, class)| match class.name.as_str() {
                "java.lang.String" => StringFields::of(inspector.heap, index)
                    .map_or(Interest::Other, Interest::String),
                DIRECT_BUFFER => Interest::DirectBuffer,
                name if is_box(name) && name != "java.lang.Boolean" => Interest::Box,
                _ if matches!(inspector.of_instances(index), (Role::Data, None))
                    && inspector.heap.classes().fields(index).next().is_some() =>
                {
                    Interest::Data
                }
                _ => Interest::Other,
            });
        Sweep {
            inspector,
            ownership,
            interests: interests.collect(),
            empty: Vec::new(),
            boxes: Vec::new(),
            buffers: Vec::new(),
            arrays: HashedObjects::default(),
            instances: HashedObjects::default(),
            strings: Vec::new(),
            filled: Vec::new(),
            long_arrays: Vec::new(),
        }
    }

    fn collection(&mut self, object: Object, storage: &Storage, instance: &Instance) -> Option<()> {
        let heap = self.inspector.heap;
        // Redaction blanks some counters. Their entries are still there to count.
        let counted = || storage.has_counter().then(|| self.inspector.size(object))?;
        let size = self.inspector.stated_size(storage, instance).or_else(counted)?;
        if size == 0 {
            // A subclass of the application's may retain much else.
            self.empty.extend(
                self.inspector.is_plumbing(object).then(|| (object, heap.retained(object))),
            );
            return Some(());
        }
        let array = storage.array_fields().iter().find_map(|name| instance.field(name)?.as_id())?;
        let slots_per_entry = storage.slots_per_entry();
        self.filled.push(Filled {
            collection: object,
            array,
            used_slots: size.saturating_mul(slots_per_entry).try_into().ok()?,
            // An IdentityHashMap has two slots for each entry, and starts with room for 32 entries.
            min_slots: MIN_SPARSE_CAPACITY * slots_per_entry.pow(2) as u32,
        });
        Some(())
    }
}

impl Visit for Sweep<'_, '_> {
    fn instance(&mut self, object: Object, instance: &Instance) {
        self.ownership.note_fields(instance);
        match self.interests[instance.class.get()] {
            Interest::String(fields) => {
                self.strings.extend(fields.read(self.inspector.heap, object, instance))
            }
            Interest::Box => self
                .boxes
                .push((object, self.inspector.heap.census().sizes.instance(instance.class))),
            Interest::DirectBuffer => self
                .buffers
                .extend(self.inspector.own_memory(object, instance).map(|it| (object, it))),
            Interest::Data => self.instances.add(
                XxHash3_64::oneshot_with_seed(instance.class.get() as u64, instance.bytes()),
                object,
            ),
            Interest::Other => {
                _ = self
                    .inspector
                    .of_instances(instance.class)
                    .1
                    .and_then(|storage| self.collection(object, storage, instance))
            }
        }
    }

    fn array(&mut self, object: Object, array: &Array, pieces: &mut Pieces) {
        // The text of strings would fill the list, and is the table of no collection.
        if array.length >= MIN_SPARSE_CAPACITY && !matches!(array.element, Type::Byte | Type::Char)
        {
            self.long_arrays.push((array.id, (array.length, array.element)));
        }
        if array.element != Type::Object
            && let Some(hash) = hash_of(array, pieces)
        {
            self.arrays.add(hash, object);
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
