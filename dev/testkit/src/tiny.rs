//! Declares a tiny heap in a few lines, and gives real HPROF bytes.

use tenure_hprof::facts::Facts;
use tenure_hprof::write::{Segment, Writer};
use tenure_hprof::{Class, Field, Id, IdSize, Root, RootKind, StaticField, Type, Value};

pub const OBJECT: Id = Id(0x100);
pub const OBJECT_ARRAY: Id = Id(0x108);

pub struct Tiny {
    pub(crate) writer: Writer<Vec<u8>>,
    pub segment: Segment,
    id_size: IdSize,
    names: u32,
}

impl Tiny {
    pub fn new(id_size: IdSize) -> Tiny {
        let writer = Writer::new(Vec::new(), id_size, 0).unwrap();
        let mut heap = Tiny { writer, segment: Segment::new(id_size), id_size, names: 1 };
        heap.class(Class { id: OBJECT, ..Class::default() }, "java/lang/Object", &[], &[]);
        heap.class(
            Class { id: OBJECT_ARRAY, superclass: OBJECT, ..Class::default() },
            "[Ljava/lang/Object;",
            &[],
            &[],
        );
        heap
    }

    /// A class whose fields and statics are all references.
    pub fn class(&mut self, mut class: Class, name: &str, fields: &[&str], statics: &[(&str, Id)]) {
        self.load_class(class.id, name);
        class.fields =
            fields.iter().map(|name| Field { name: self.name(name), ty: Type::Object }).collect();
        class.statics = statics
            .iter()
            .map(|&(name, id)| StaticField { name: self.name(name), value: Value::object(id) })
            .collect();
        self.segment.class(&class);
    }

    pub fn instance(&mut self, id: Id, class: Id, references: &[Id]) {
        self.segment.instance(
            id,
            class,
            &references.iter().map(|&id| Value::object(id)).collect::<Vec<_>>(),
        );
    }

    pub fn root(&mut self, kind: RootKind, object: Id) {
        self.segment.root(&Root::new(kind, object));
    }

    pub fn facts(&mut self, facts: &Facts) {
        self.writer.string(Facts::RECORD_ID, &facts.to_record()).unwrap();
    }

    pub fn end_segment(&mut self) {
        self.writer
            .segment(&std::mem::replace(&mut self.segment, Segment::new(self.id_size)))
            .unwrap();
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_segment();
        self.writer.finish().unwrap()
    }

    /// Gives the class's serial number.
    pub(crate) fn load_class(&mut self, class: Id, name: &str) -> u32 {
        let name = self.name(name);
        self.writer.load_class(self.names, class, name).unwrap();
        self.names
    }

    pub(crate) fn name(&mut self, text: &str) -> Id {
        self.names += 1;
        self.writer.string(Id(self.names.into()), text.as_bytes()).unwrap();
        Id(self.names.into())
    }
}

pub const PAGES: u64 = 40;
pub const PAGE_BYTES: u64 = 1000;
/// The shallow size of a page.
pub const PAGE_SIZE: u64 = 16 + PAGE_BYTES;

/// `Book.PAGES` holds an array of `byte[]`s, ten to a segment. The roots come last, as on JDK 17.
pub fn book(class_name: &str) -> Vec<u8> {
    let mut heap = Tiny::new(IdSize::Eight);
    let pages: Vec<Id> = (0..PAGES).map(|page| Id(0x10000 + page * PAGE_SIZE)).collect();
    heap.class(
        Class { id: Id(0x200), superclass: OBJECT, ..Class::default() },
        class_name,
        &[],
        &[("PAGES", Id(0x1000))],
    );
    heap.segment.object_array(Id(0x1000), OBJECT_ARRAY, &pages);
    for pages in pages.chunks(10) {
        heap.end_segment();
        pages.iter().for_each(|&page| {
            heap.segment.primitive_array(page, Type::Byte, &[b'x'; PAGE_BYTES as usize])
        });
    }
    heap.end_segment();
    heap.root(RootKind::StickyClass, Id(0x200));
    heap.finish()
}

/// The offset of each segment's header.
pub fn segments(dump: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| {
        Some(at + 9 + u32::from_be_bytes(dump[at + 5..at + 9].try_into().unwrap()) as usize)
            .filter(|&at| at < dump.len())
    };
    std::iter::successors(Some(31), next).filter(|&at| dump[at] == 0x1c).collect()
}
