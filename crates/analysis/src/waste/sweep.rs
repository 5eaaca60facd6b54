//! Notes, object by object, what may be waste.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use tenure_heap::{Array, Instance, Object, Pieces, Type, Visit};

use super::ownership::Ownership;
use crate::Inspector;
use crate::jdk::buffers::DIRECT_BUFFER;
use crate::jdk::{Storage, is_box};

/// Fewer slots than this are a default capacity, not waste.
const LEAST_SPARSE_SLOTS: u64 = 32;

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
    /// Strings, after their arrays.
    pub strings: Vec<(Object, Object)>,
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
        let size = self.inspector.stated_size(storage, instance)?;
        if size == 0 {
            // A subclass of the application's may retain much else.
            self.found.empty.extend(
                self.inspector.is_plumbing(object).then(|| (object, heap.retained(object))),
            );
            return Some(());
        }
        let array = storage.array_fields().iter().find_map(|name| instance.object(name))?;
        let slot = heap.census().sizes.width(Type::Object);
        let is_sparse = |slots: u64| slots >= LEAST_SPARSE_SLOTS && size < slots / 4;
        // The size gives a bound on the length, and spares most reads.
        let slots =
            is_sparse(heap.shallow(array) / slot).then(|| heap.array(array))??.length.into();
        self.found.sparse.extend(is_sparse(slots).then(|| (object, (slots - size) * slot)));
        Some(())
    }
}

impl Visit for Sweep<'_, '_> {
    fn instance(&mut self, object: Object, instance: &Instance) {
        self.ownership.note_fields(object, instance);
        match self.interests[instance.class.get()] {
            Interest::String => {
                self.found.strings.extend(instance.object("value").map(|array| (array, object)))
            }
            Interest::Box => self.found.boxes.push((object, self.inspector.heap.shallow(object))),
            Interest::DirectBuffer => self
                .found
                .buffers
                .extend(self.inspector.own_memory(object, instance).map(|it| (object, it))),
            _ => {
                _ = self
                    .inspector
                    .storage(object)
                    .and_then(|storage| self.collection(object, storage, instance))
            }
        }
    }

    fn array(&mut self, object: Object, array: &Array, pieces: &mut Pieces) {
        if array.element != Type::Object {
            let (mut hasher, mut has_contents) = (DefaultHasher::new(), array.length == 0);
            array.element.hash(&mut hasher);
            while let Some(piece) = pieces.next_piece() {
                has_contents = true;
                hasher.write(piece);
            }
            self.found.arrays.extend(has_contents.then(|| (hasher.finish(), object)));
        }
    }
}
