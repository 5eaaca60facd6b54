//! The fields and elements of objects, read from the dump when asked for.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use tenure_hprof::read::{self, Progress, Record, Records, read_id, read_value};
use tenure_hprof::{Id, Type, Value};

use crate::field_table::{FieldTable, Reference};
use crate::graph::Node;
use crate::{ClassIndex, Error, Field, Heap, Object, interrupt};

/// The offset of every so many objects is kept; the others are found by reading on from there.
pub(crate) const ANCHOR_STRIDE: usize = 32;

pub enum Contents<'a> {
    Class(ClassIndex),
    Instance(Instance<'a>),
    Array(Array<'a>),
}

pub struct Instance<'a> {
    pub id: Id,
    pub class: ClassIndex,
    object: Object,
    heap: &'a Heap,
    data: std::borrow::Cow<'a, [u8]>,
}

pub struct Array<'a> {
    pub id: Id,
    pub element: Type,
    /// The elements that the dump has.
    pub length: u32,
    heap: &'a Heap,
    data: Range<u64>,
}

/// What a pass over the whole heap shows of each reachable object.
pub trait Visit: Send {
    fn instance(&mut self, object: Object, instance: &Instance);
    fn array(&mut self, object: Object, array: &Array, pieces: &mut Pieces);
}

/// The contents of the array that is being visited, big-endian.
pub struct Pieces<'a, 'input>(&'a mut Records<'input>);

impl Pieces<'_, '_> {
    pub fn next_piece(&mut self) -> Option<&[u8]> {
        Some(or_interrupt(self.0.elements())).filter(|piece| !piece.is_empty())
    }
}

impl<'a> Instance<'a> {
    /// The class's own fields, then its superclass's, and so on.
    pub fn fields(&self) -> impl Iterator<Item = (&'a Field, Value)> {
        let (id_size, mut rest) = (self.heap.census().id_size, &self.data[..]);
        self.heap.classes().fields(self.class).map_while(move |(_, field)| {
            let value = read_value(rest, field.ty, id_size)?;
            rest = &rest[field.ty.size(id_size)..];
            Some((field, value))
        })
    }

    /// Where the name repeats, the nearest of the JDK's own, since an application's subclass may hide it.
    pub fn field(&self, name: &str) -> Option<Value> {
        let slot = self.table().by_precedence.iter().find(|slot| *slot.name == *name)?;
        read_value(self.data.get(slot.offset..)?, slot.ty, self.heap.census().id_size)
    }

    /// For each object whose shortest path comes from this one: the place of its field in `fields`, and
    /// its [place in the file](Heap::place_in_file).
    pub fn held_objects(&self) -> impl Iterator<Item = (usize, usize)> {
        let (heap, id_size) = (self.heap, self.heap.census().id_size);
        self.table().references.iter().filter_map(move |&Reference { offset, place, is_weak }| {
            let held = heap
                .find_node(read_value(self.data.get(offset..)?, Type::Object, id_size)?.as_id()?)?;
            // The bit lies in the order of the file, and spares a read at random.
            let is_only_holder = !is_weak && heap.columns.inner.has(held);
            (is_only_holder || heap.holder(heap.object(held)) == Some(self.object))
                .then_some((place, held.get()))
        })
    }

    fn table(&self) -> &'a FieldTable {
        let new = || FieldTable::new(self.heap.classes(), self.class, self.heap.census().id_size);
        self.heap.field_tables[self.class.get()].get_or_init(new)
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.field(name)?.as_integer()
    }

    /// `None` for null, too.
    pub fn object(&self, name: &str) -> Option<Object> {
        self.heap.find(self.field(name)?.as_id()?)
    }
}

impl<'a> Array<'a> {
    /// More than `length` where a record could not hold them all.
    pub fn length_in_jvm(&self) -> u32 {
        self.heap.census().facts.array_length(self.id, self.length)
    }

    /// The big-endian bytes of those elements of the range that the dump holds.
    pub fn bytes(&self, elements: Range<usize>) -> Vec<u8> {
        let width = self.element.size(self.heap.census().id_size) as u64;
        let offset = |element: usize| {
            self.data
                .start
                .saturating_add((element as u64).saturating_mul(width))
                .min(self.data.end)
        };
        let mut bytes =
            vec![0; offset(elements.end).saturating_sub(offset(elements.start)) as usize];
        or_interrupt(self.heap.input.read_exact_at(offset(elements.start), &mut bytes));
        bytes
    }

    /// Every element, read in pieces that grow.
    pub fn into_values(self) -> impl Iterator<Item = Value> + use<'a> {
        let (element, id_size) = (self.element, self.heap.census().id_size);
        let pieces = std::iter::successors(Some(0..256), |piece| {
            Some(piece.end..piece.end + (piece.len() * 4).min(1 << 15))
        });
        pieces.map(move |piece| self.bytes(piece)).take_while(|bytes| !bytes.is_empty()).flat_map(
            move |bytes| {
                (0..bytes.len())
                    .step_by(element.size(id_size))
                    .filter_map(move |start| read_value(&bytes[start..], element, id_size))
            },
        )
    }

    /// Where an object array first holds this id.
    pub fn position(&self, id: Id) -> Option<usize> {
        const PIECE: usize = 1 << 14;
        let id_size = self.heap.census().id_size;
        (0..self.length as usize).step_by(PIECE).find_map(|start| {
            Some(
                start
                    + self
                        .bytes(start..start + PIECE)
                        .chunks_exact(id_size.bytes())
                        .position(|bytes| read_id(bytes, id_size) == id)?,
            )
        })
    }
}

impl Heap {
    pub fn contents(&self, object: Object) -> Contents<'_> {
        if let Some(class) = self.as_class(object) {
            return Contents::Class(class);
        }
        self.check_cancel();
        let node = self.node(object);
        let chunks_before = self.meta.chunks.partition_point(|&(first, _)| first <= node);
        let (first, chunk) =
            &self.meta.chunks[chunks_before.checked_sub(1).expect("Object::ROOT has no contents")];
        let anchored = node.get() - node.get() % ANCHOR_STRIDE;
        let (mut skip, start) = match anchored >= first.get() {
            true => (node.get() - anchored, self.columns.anchors.get(anchored / ANCHOR_STRIDE)),
            false => (node.get() - first.get(), chunk.start),
        };
        let mut records = Records::new(&self.input, self.census().id_size);
        records.enter(start..chunk.end);
        loop {
            let (id, element, length) = match or_interrupt(records.next_record()) {
                None => interrupt::with(Error::Changed),
                Some(Record::Root(_) | Record::Class(_) | Record::Other) => continue,
                Some(record) if self.is_own(&record) => continue,
                Some(_) if skip > 0 => {
                    skip -= 1;
                    continue;
                }
                Some(Record::Instance { id, fields, .. }) => {
                    return Contents::Instance(Instance {
                        id,
                        class: self.class_of(object),
                        object,
                        heap: self,
                        data: fields.to_vec().into(),
                    });
                }
                Some(Record::ObjectArray { id, length, .. }) => (id, Type::Object, length),
                Some(Record::PrimitiveArray { id, element, length }) => (id, element, length),
            };
            return Contents::Array(Array {
                id,
                element,
                length,
                heap: self,
                data: records.elements_range(),
            });
        }
    }

    pub fn instance(&self, object: Object) -> Option<Instance<'_>> {
        if let Contents::Instance(instance) = self.contents(object) { Some(instance) } else { None }
    }

    pub fn array(&self, object: Object) -> Option<Array<'_>> {
        if let Contents::Array(array) = self.contents(object) { Some(array) } else { None }
    }

    /// A dense number. A table by it is filled in order during a visit, where one by object is not.
    pub fn place_in_file(&self, object: Object) -> usize {
        self.node(object).get()
    }

    pub fn id(&self, object: Object) -> Id {
        match self.contents(object) {
            Contents::Class(class) => self.classes()[class].id,
            Contents::Instance(instance) => instance.id,
            Contents::Array(array) => array.id,
        }
    }

    /// Shows every reachable instance and array to one of several visitors, which work in parallel.
    pub fn visit<V: Visit>(
        &self,
        phase: &str,
        progress: Progress,
        visitor: impl Fn() -> V + Sync,
    ) -> Vec<V> {
        let next = AtomicUsize::new(0);
        // The column of shapes is in the tree's order, so reading it in the file's would miss the cache.
        let classes: FxHashMap<_, _> =
            self.classes().iter().map(|(index, class)| (class.id, index)).collect();
        rayon::broadcast(|_| {
            let (mut visitor, mut records) =
                (visitor(), Records::new(&self.input, self.census().id_size));
            while let Some((first, chunk)) =
                self.meta.chunks.get(next.fetch_add(1, Ordering::Relaxed))
            {
                self.check_cancel();
                progress(phase, chunk.start, self.input.end());
                records.enter(chunk.clone());
                self.visit_chunk(&mut records, *first, &classes, &mut visitor);
            }
            visitor
        })
    }

    /// Our agent's objects have no node.
    #[inline]
    fn is_own(&self, record: &Record) -> bool {
        matches!(*record, Record::Instance { class, .. } | Record::ObjectArray { class, .. }
            if self.census().own_classes.contains(class))
    }

    fn visit_chunk(
        &self,
        records: &mut Records,
        first: Node,
        classes: &FxHashMap<Id, ClassIndex>,
        visitor: &mut impl Visit,
    ) {
        let mut objects = (first.0..).map(|node| self.object(Node(node)));
        let mut next_if_reachable =
            || objects.next().filter(|&object| self.is_reachable(object));
        while let Some(record) = or_interrupt(records.next_record()) {
            let (id, element, length) = match record {
                Record::Root(_) | Record::Class(_) | Record::Other => continue,
                _ if self.is_own(&record) => continue,
                Record::Instance { id, class, fields } => {
                    if let Some(object) = next_if_reachable() {
                        visitor.instance(
                            object,
                            &Instance {
                                id,
                                class: classes
                                    .get(&class)
                                    .copied()
                                    .unwrap_or_else(|| self.class_of(object)),
                                object,
                                heap: self,
                                data: fields.into(),
                            },
                        );
                    }
                    continue;
                }
                Record::ObjectArray { id, length, .. } => (id, Type::Object, length),
                Record::PrimitiveArray { id, element, length } => (id, element, length),
            };
            let Some(object) = next_if_reachable() else { continue };
            let array = Array { id, element, length, heap: self, data: records.elements_range() };
            visitor.array(object, &array, &mut Pieces(records));
        }
    }
}

fn or_interrupt<T>(result: Result<T, read::Error>) -> T {
    result.unwrap_or_else(|error| interrupt::with(error.into()))
}
