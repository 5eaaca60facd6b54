//! The fields and elements of objects, read from the dump when asked for.

use std::ops::Range;

use tenure_hprof::read::{self, Record, read_id, read_value};
use tenure_hprof::{Id, Type, Value};

use crate::field_table::{FieldSlot, FieldTable};
use crate::graph::Node;
use crate::{ClassIndex, Field, Heap, Object, interrupt};

pub enum Contents<'a> {
    Class(ClassIndex),
    Instance(Instance<'a>),
    Array(Array<'a>),
}

pub struct Instance<'a> {
    pub id: Id,
    pub class: ClassIndex,
    pub(crate) node: Node,
    pub(crate) heap: &'a Heap,
    pub(crate) data: std::borrow::Cow<'a, [u8]>,
}

pub struct Array<'a> {
    pub id: Id,
    pub element: Type,
    /// The elements that the dump has.
    pub length: u32,
    pub(crate) heap: &'a Heap,
    pub(crate) data: Range<u64>,
    /// The start of `data`, as far as it was read with the record.
    pub(crate) first_bytes: Vec<u8>,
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

    /// All its fields, as the dump has them.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// Where the name repeats, the nearest of the JDK's own, since an application's subclass may hide it.
    pub fn field(&self, name: &str) -> Option<Value> {
        self.value_in(self.table().slot(name)?)
    }

    /// The slot must be of this instance's class.
    #[inline]
    pub fn value_in(&self, slot: FieldSlot) -> Option<Value> {
        read_value(self.data.get(slot.offset..)?, slot.ty, self.heap.census().id_size)
    }

    /// Tells `held` of each object that this one alone holds strongly: the number of
    /// its field among those that refer to objects, and its [place in the file](Heap::place_in_file).
    #[inline]
    pub fn each_held_alone(&self, mut held: impl FnMut(usize, usize)) {
        let (heap, table) = (self.heap, self.table());
        let mut tell = |number: usize, node: Node| {
            if heap.columns.inner.has(node) {
                held(number, node.get());
            }
        };
        if let Some(fields) = self.references_by_edges() {
            return fields.for_each(|(number, node)| tell(number, node));
        }
        for (number, id) in self.references().filter(|it| !table.references[it.0].is_weak) {
            heap.find_node(id).into_iter().for_each(|node| tell(number, node));
        }
    }

    /// The first field that refers to an object, numbered as in [`Instance::each_held_alone`].
    pub fn field_number_of(&self, held: Object) -> Option<usize> {
        let node = self.heap.node(held);
        match self.references_by_edges() {
            Some(mut fields) => Some(fields.find(|it| it.1 == node)?.0),
            None => Some(self.references().find(|it| self.heap.find_node(it.1) == Some(node))?.0),
        }
    }

    /// Where the edges are just the fields that are not null, they spare the search for each id.
    #[inline]
    fn references_by_edges(&self) -> Option<impl Iterator<Item = (usize, Node)>> {
        let edges = self.heap.columns.edges.slice(self.heap.edge_range(self.node));
        let class_edge = edges.first() == Some(&Node::of_class(self.class));
        let edges = &edges[class_edge.into()..];
        let are_fields =
            self.table().has_only_field_edges && edges.len() == self.references().count();
        are_fields.then(|| self.references().zip(edges).map(|((number, _), &node)| (number, node)))
    }

    /// The fields that refer to an object and are not null, each with its number.
    #[inline]
    fn references(&self) -> impl Iterator<Item = (usize, Id)> {
        let id_size = self.heap.census().id_size;
        self.table().references.iter().enumerate().filter_map(move |(number, field)| {
            let id = read_id(self.data.get(field.offset..field.offset + id_size.bytes())?, id_size);
            (id != Id::NULL).then_some((number, id))
        })
    }

    #[inline]
    fn table(&self) -> &'a FieldTable {
        self.heap.field_table(self.class)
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
        let (start, end) = (offset(elements.start), offset(elements.end));
        let place = |offset: u64| (offset - self.data.start) as usize;
        if let Some(bytes) = self.first_bytes.get(place(start)..place(end)) {
            return bytes.to_vec();
        }
        let mut bytes = vec![0; end.saturating_sub(start) as usize];
        or_interrupt(self.heap.input.read_exact_at(start, &mut bytes));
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
        self.with_record(node, |record, bytes| match &record.array {
            None => Contents::Instance(Instance {
                id: record.id,
                class: self.class_of(object),
                node,
                heap: self,
                data: bytes.to_vec().into(),
            }),
            Some(array) => Contents::Array(Array {
                id: record.id,
                element: array.element,
                length: array.length,
                heap: self,
                data: array.elements.clone(),
                first_bytes: bytes.to_vec(),
            }),
        })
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

    /// Our agent's objects have no node.
    #[inline]
    pub(crate) fn is_own(&self, record: &Record) -> bool {
        matches!(*record, Record::Instance { class, .. } | Record::ObjectArray { class, .. }
            if self.census().own_classes.contains(class))
    }
}

#[inline]
pub(crate) fn or_interrupt<T>(result: Result<T, read::Error>) -> T {
    result.unwrap_or_else(|error| interrupt::with(error.into()))
}
