//! Cuts a few kilobytes out of a real dump: some objects, with their classes, roots and stacks.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io;

use tenure_hprof::facts::Facts;
use tenure_hprof::read::{Input, Outline, Record, Records, Spool, read_value};
use tenure_hprof::write::{Segment, Writer};
use tenure_hprof::{Class, Id, IdSize, Root, RootKind, Type, Value};

use crate::{Scratch, no_progress};

const MAX_OBJECTS: usize = 50;
const MAX_ROOTS: usize = 12;
const MAX_FRAMES: usize = 6;
const MAX_RECORD_LENGTH: usize = 1500;

pub struct Whole {
    outline: Outline,
    classes: HashMap<Id, Class>,
    /// The whole record of each instance and array.
    objects: BTreeMap<Id, Vec<u8>>,
    roots: Vec<Root>,
}

impl Whole {
    pub fn read(dump: &[u8]) -> Whole {
        let scratch = Scratch::new();
        let path = scratch.file("dump", dump);
        let input = Input::open(&path, &Spool::from(scratch.path()), &no_progress).expect("a dump");
        let outline = Outline::read(&input).expect("a dump");
        let (mut classes, mut objects, mut roots) = (HashMap::new(), BTreeMap::new(), Vec::new());
        let mut records = Records::new(&input, outline.id_size);
        for segment in &outline.dumps[0].segments {
            records.enter(segment.clone());
            while let (start, Some(record)) =
                (records.offset(), records.next_record().expect("a dump"))
            {
                match record {
                    Record::Root(root) => roots.push(root),
                    Record::Class(class) => drop(classes.insert(class.id, *class)),
                    Record::Instance { id, .. }
                    | Record::ObjectArray { id, .. }
                    | Record::PrimitiveArray { id, .. } => {
                        let mut bytes = vec![0; (records.offset() - start) as usize];
                        input.read_exact_at(start, &mut bytes).expect("a dump");
                        objects.insert(id, shortened(bytes, outline.id_size));
                    }
                    _ => {}
                }
            }
        }
        objects.retain(|_, record| record.len() <= MAX_RECORD_LENGTH);
        Whole { outline, classes, objects, roots }
    }

    /// A dump for each static field of a class, in which only that field holds anything.
    pub fn statics_of(&self, name: &str) -> Vec<Vec<u8>> {
        let class = self.class(name);
        let held = class.statics.iter().filter_map(|field| field.value.as_id());
        let root = Root::new(RootKind::StickyClass, class.id);
        held.filter(|id| self.objects.contains_key(id))
            .map(|id| self.slice(&[root], &[id]))
            .collect()
    }

    /// A dump for each of the first threads, with its stack and locals.
    pub fn threads(&self, count: usize) -> Vec<Vec<u8>> {
        let threads = self.roots.iter().filter(|root| root.kind == RootKind::ThreadObject);
        let slice = |thread: &Root| {
            let locals =
                self.roots.iter().filter(|root| root.thread == thread.thread && *root != thread);
            let roots: Vec<_> =
                [thread].into_iter().chain(locals).take(MAX_ROOTS).copied().collect();
            self.slice(&roots, &[])
        };
        threads.take(count).map(slice).collect()
    }

    /// A dump with some instances of each of these classes, what they refer to, and the last JNI
    /// global references.
    pub fn instances_of(&self, classes: &[(&str, usize)]) -> Vec<u8> {
        let id_size = self.outline.id_size;
        let mut objects = Vec::new();
        for &(name, count) in classes {
            let class = Value::object(self.class(name).id);
            // A record's tag, id and trace come before its class.
            let class_of =
                |record: &[u8]| read_value(&record[5 + id_size.bytes()..], class.ty, id_size);
            let all = self.objects.iter().filter(|(_, record)| class_of(record) == Some(class));
            let mut all: Vec<_> = all.collect();
            // Spare ones are mostly zeros.
            all.sort_by_key(|(_, record)| record.iter().filter(|&&byte| byte == 0).count());
            objects.extend(all.iter().map(|&(&id, _)| id).take(count));
        }
        let globals = self.roots.iter().rev().filter(|root| root.kind == RootKind::JniGlobal);
        let held = objects.iter().flat_map(|id| self.references(&self.objects[id]));
        let held = held.filter(|id| self.objects.contains_key(id) && !objects.contains(id));
        let held = held.map(|id| Root::new(RootKind::Unknown, id));
        self.slice(&globals.take(MAX_ROOTS / 2).copied().chain(held).collect::<Vec<_>>(), &objects)
    }

    fn class(&self, name: &str) -> &Class {
        let is_named = |id| self.outline.string(id).is_some_and(|text| text == name);
        let loaded = self.outline.classes.iter().find(|class| is_named(class.name));
        &self.classes[&loaded.expect("a loaded class").id]
    }

    /// Any bytes that spell an id count as a reference.
    fn references(&self, record: &[u8]) -> impl Iterator<Item = Id> {
        let id_size = self.outline.id_size;
        (1..record.len())
            .filter_map(move |at| read_value(&record[at..], Type::Object, id_size)?.as_id())
    }

    fn slice(&self, roots: &[Root], more: &[Id]) -> Vec<u8> {
        let id_size = self.outline.id_size;
        let mut objects = BTreeMap::new();
        let mut classes = BTreeSet::new();
        let mut waiting: VecDeque<_> =
            roots.iter().map(|root| root.object).chain(more.iter().copied()).collect();
        while let Some(id) = waiting.pop_front() {
            if let Some(class) = self.classes.get(&id) {
                waiting.extend(classes.insert(id).then_some(class.superclass));
            } else if let Some(record) = self.objects.get(&id)
                && objects.len() < MAX_OBJECTS
                && objects.insert(id, record).is_none()
            {
                waiting.extend(self.references(record));
            }
        }
        let mut segment = Segment::new(id_size);
        classes.iter().for_each(|id| segment.class(&self.classes[id]));
        for record in objects.values() {
            segment.contents(record.len(), |room| room[..record.len()].copy_from_slice(record));
        }
        roots.iter().for_each(|root| segment.root(root));
        self.write(roots, &classes, &segment).expect("a write to memory")
    }

    fn write(&self, roots: &[Root], classes: &BTreeSet<Id>, heap: &Segment) -> io::Result<Vec<u8>> {
        let outline = &self.outline;
        let threads = || roots.iter().filter(|root| root.kind == RootKind::ThreadObject);
        let mut writer = Writer::new(Vec::new(), outline.id_size, 0)?;
        let mut names = BTreeSet::new();
        for loaded in outline.classes.iter().filter(|loaded| classes.contains(&loaded.id)) {
            let class = &self.classes[&loaded.id];
            names.extend(class.fields.iter().map(|field| field.name).chain([loaded.name]));
            names.extend(class.statics.iter().map(|field| field.name));
            writer.load_class(loaded.serial, loaded.id, loaded.name)?;
        }
        for mut trace in threads().filter_map(|root| outline.traces.get(&root.position).cloned()) {
            trace.frames.truncate(MAX_FRAMES);
            for frame in trace.frames.iter().filter_map(|id| outline.frames.get(id)) {
                names.extend([frame.method, frame.signature, frame.source_file]);
                writer.frame(frame)?;
            }
            writer.trace(&trace)?;
        }
        for (id, text) in names.into_iter().filter_map(|id| Some((id, outline.string(id)?))) {
            writer.string(id, text.as_bytes())?;
        }
        if let Some(mut facts) = outline.facts.clone() {
            facts.threads.retain(|state| threads().any(|root| root.object == state.id));
            facts.instance_sizes.retain(|class, _| classes.contains(class));
            writer.string(Facts::RECORD_ID, &facts.to_record())?;
        }
        writer.segment(heap)?;
        writer.finish()
    }
}

/// The record of a long primitive array, with only its first elements.
fn shortened(mut record: Vec<u8>, id_size: IdSize) -> Vec<u8> {
    const PRIMITIVE_ARRAY: u8 = 0x23;
    const ELEMENTS: u8 = 16;
    let length_at = 5 + id_size.bytes();
    if record[0] == PRIMITIVE_ARRAY && record.len() > MAX_RECORD_LENGTH {
        let element = Type::from_code(record[length_at + 4]).expect("a whole record");
        record[length_at..][..4].copy_from_slice(&[0, 0, 0, ELEMENTS]);
        record.truncate(length_at + 5 + usize::from(ELEMENTS) * element.size(id_size));
    }
    record
}
