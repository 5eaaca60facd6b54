//! Encodes the sub-records of one heap segment in memory.

use super::EMPTY_TRACE;
use crate::format::sub_tag;
use crate::{Class, Id, IdSize, Root, RootKind, Type, Value};

/// The body of a heap segment. Threads can fill one each.
pub struct Segment {
    body: Vec<u8>,
    id_size: IdSize,
}

impl Segment {
    pub fn new(id_size: IdSize) -> Segment {
        Segment { body: Vec::new(), id_size }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.body
    }

    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.body.clear();
    }

    pub fn root(&mut self, root: &Root) {
        self.body.push(root.kind as u8);
        self.id(root.object);
        if root.kind == RootKind::JniGlobal {
            self.id(root.handle);
        }
        [root.thread, root.position]
            .into_iter()
            .take(root.kind.numbers())
            .for_each(|number| self.u32(number));
    }

    pub fn class(&mut self, class: &Class) {
        self.start(sub_tag::CLASS, class.id);
        let reserved = Id::NULL;
        for id in [
            class.superclass,
            class.loader,
            class.signers,
            class.protection_domain,
            reserved,
            reserved,
        ] {
            self.id(id);
        }
        self.u32(class.instance_bytes);
        let constant_pool_entries = 0u16;
        self.bytes(&constant_pool_entries.to_be_bytes());
        self.bytes(&(class.statics.len() as u16).to_be_bytes());
        for field in &class.statics {
            self.id(field.name);
            self.body.push(field.value.ty as u8);
            self.value(field.value);
        }
        self.bytes(&(class.fields.len() as u16).to_be_bytes());
        for field in &class.fields {
            self.id(field.name);
            self.body.push(field.ty as u8);
        }
    }

    /// `values` are the class's own fields, then its superclass's, and so on.
    pub fn instance(&mut self, id: Id, class: Id, values: &[Value]) {
        let length = values.iter().map(|value| value.ty.size(self.id_size) as u32).sum();
        self.instance_header(id, class, length);
        values.iter().for_each(|&value| self.value(value));
    }

    pub fn object_array(&mut self, id: Id, class: Id, elements: &[Id]) {
        self.object_array_header(id, class, elements.len() as u32);
        elements.iter().for_each(|&element| self.id(element));
    }

    /// `data` holds the elements, big-endian.
    pub fn primitive_array(&mut self, id: Id, element: Type, data: &[u8]) {
        self.primitive_array_header(id, element, (data.len() / element.size(self.id_size)) as u32);
        self.bytes(data);
    }

    /// To be followed by `length` bytes of values.
    #[inline]
    pub fn instance_header(&mut self, id: Id, class: Id, length: u32) {
        self.start(sub_tag::INSTANCE, id);
        self.id(class);
        self.u32(length);
    }

    /// To be followed by `count` ids.
    #[inline]
    pub fn object_array_header(&mut self, id: Id, class: Id, count: u32) {
        self.start(sub_tag::OBJECT_ARRAY, id);
        self.u32(count);
        self.id(class);
    }

    /// To be followed by `count` elements.
    #[inline]
    pub fn primitive_array_header(&mut self, id: Id, element: Type, count: u32) {
        self.start(sub_tag::PRIMITIVE_ARRAY, id);
        self.u32(count);
        self.body.push(element as u8);
    }

    /// Adds `length` zeros for `fill` to overwrite. It gets 8 bytes more, which are then dropped,
    /// so that it can store a whole word for a value of any size.
    #[inline]
    pub fn contents(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) {
        let start = self.body.len();
        self.body.resize(start + length + 8, 0);
        fill(&mut self.body[start..]);
        self.body.truncate(start + length);
    }

    #[inline]
    fn start(&mut self, tag: u8, id: Id) {
        self.body.push(tag);
        self.id(id);
        self.u32(EMPTY_TRACE);
    }

    fn value(&mut self, value: Value) {
        self.bytes(&value.bits.to_be_bytes()[8 - value.ty.size(self.id_size)..]);
    }

    #[inline]
    pub(super) fn id(&mut self, id: Id) {
        match self.id_size {
            IdSize::Four => self.u32(id.0 as u32),
            IdSize::Eight => self.bytes(&id.0.to_be_bytes()),
        }
    }

    #[inline]
    pub(super) fn u32(&mut self, number: u32) {
        self.bytes(&number.to_be_bytes());
    }

    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.body.extend_from_slice(bytes);
    }
}
