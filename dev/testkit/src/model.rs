//! A tiny heap in the JDK's terms: objects with any fields, strings, collections and threads.

use std::collections::HashMap;

use tenure_hprof::{Class, Field, Frame, Id, IdSize, Root, RootKind, Trace, Type, Value};

use crate::tiny::{OBJECT, OBJECT_ARRAY, Tiny};

/// A class is declared by its first use, and has the fields of that object.
pub struct Model {
    tiny: Tiny,
    /// With their serial numbers.
    classes: HashMap<String, (Id, u32)>,
    last_id: u64,
    threads: u32,
}

pub fn int(number: i32) -> Value {
    Value { ty: Type::Int, bits: (number as u32).into() }
}

impl Default for Model {
    fn default() -> Model {
        Model {
            tiny: Tiny::new(IdSize::Eight),
            classes: HashMap::new(),
            last_id: 0x1000,
            threads: 0,
        }
    }
}

impl Model {
    pub fn object(&mut self, class: &str, fields: &[(&str, Value)]) -> Value {
        let (class, id) = (self.class(class, fields).0, self.new_id());
        let values: Vec<_> = fields.iter().map(|&(_, value)| value).collect();
        self.tiny.segment.instance(id, class, &values);
        Value::object(id)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Value {
        let id = self.new_id();
        self.tiny.segment.primitive_array(id, Type::Byte, bytes);
        Value::object(id)
    }

    /// `text` is ASCII.
    pub fn string(&mut self, text: &str) -> Value {
        let (bytes, latin1) = (self.bytes(text.as_bytes()), Value { ty: Type::Byte, bits: 0 });
        self.object("java.lang.String", &[("value", bytes), ("coder", latin1)])
    }

    pub fn array(&mut self, elements: &[Value]) -> Value {
        let (id, elements) = (self.new_id(), elements.iter().map(|it| Id(it.bits)));
        self.tiny.segment.object_array(id, OBJECT_ARRAY, &elements.collect::<Vec<_>>());
        Value::object(id)
    }

    pub fn array_list(&mut self, elements: &[Value]) -> Value {
        let fields = [("elementData", self.array(elements)), ("size", int(elements.len() as i32))];
        self.object("java.util.ArrayList", &fields)
    }

    /// Each bin has up to two entries.
    pub fn hash_map(&mut self, entries: &[(Value, Value)]) -> Value {
        let bin = |entries: &[(Value, Value)]| {
            entries.iter().rfold(Value::object(Id::NULL), |next, &(key, value)| {
                self.object(
                    "java.util.HashMap$Node",
                    &[("key", key), ("value", value), ("next", next)],
                )
            })
        };
        let bins: Vec<_> = entries.chunks(2).map(bin).collect();
        let fields = [("table", self.array(&bins)), ("size", int(entries.len() as i32))];
        self.object("java.util.HashMap", &fields)
    }

    /// A class that is a root, and has only these static fields.
    pub fn statics(&mut self, class: &str, fields: &[(&str, Value)]) {
        let id = self.new_id();
        let fields: Vec<_> = fields.iter().map(|&(name, value)| (name, Id(value.bits))).collect();
        self.tiny.class(Class { id, superclass: OBJECT, ..Class::default() }, class, &[], &fields);
        self.tiny.root(RootKind::StickyClass, id);
    }

    /// Each frame is `Class.method` with its locals, the innermost first.
    pub fn thread(&mut self, name: &str, frames: &[(&str, &[Value])]) {
        let name = self.string(name);
        let object = Id(self.object("java.lang.Thread", &[("name", name)]).bits);
        self.threads += 1;
        let root =
            |kind, object, thread, position| Root { thread, position, ..Root::new(kind, object) };
        let (serial, mut ids) = (self.threads, Vec::new());
        self.tiny.segment.root(&root(RootKind::ThreadObject, object, serial, serial));
        for (number, (function, locals)) in (0..).zip(frames) {
            let (class, method) = function.rsplit_once('.').expect("Class.method");
            let (class_serial, method) = (self.class(class, &[]).1, self.tiny.name(method));
            let (id, signature, source_file) = (self.new_id(), Id::NULL, Id::NULL);
            let frame = Frame { id, method, signature, source_file, class_serial, line: 1 };
            self.tiny.writer.frame(&frame).unwrap();
            ids.push(id);
            for local in *locals {
                self.tiny.segment.root(&root(RootKind::JavaFrame, Id(local.bits), serial, number));
            }
        }
        self.tiny.writer.trace(&Trace { serial, thread: serial, frames: ids }).unwrap();
    }

    pub fn finish(self) -> Vec<u8> {
        self.tiny.finish()
    }

    fn class(&mut self, name: &str, fields: &[(&str, Value)]) -> (Id, u32) {
        if let Some(&known) = self.classes.get(name) {
            return known;
        }
        let id = self.new_id();
        let field =
            |&(name, value): &(&str, Value)| Field { name: self.tiny.name(name), ty: value.ty };
        let fields = fields.iter().map(field).collect();
        let serial = self.tiny.load_class(id, name);
        self.tiny.segment.class(&Class { id, superclass: OBJECT, fields, ..Class::default() });
        self.tiny.root(RootKind::StickyClass, id);
        *self.classes.entry(name.to_owned()).or_insert((id, serial))
    }

    /// Far apart, so that the addresses say nothing about the layout.
    fn new_id(&mut self) -> Id {
        self.last_id += 1 << 20;
        Id(self.last_id)
    }
}
