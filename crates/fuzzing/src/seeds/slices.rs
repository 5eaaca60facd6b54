//! Cuts a few kilobytes out of a real dump: some objects, with their classes, roots and stacks.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io;

use tenure_hprof::facts::Facts;
use tenure_hprof::read::{Input, Outline, Record, Records, Spool, read_value};
use tenure_hprof::write::{Segment, Writer};
use tenure_hprof::{Class, Id, Root, RootKind, Type};

use crate::{Scratch, no_progress};

const MOST_OBJECTS: usize = 50;
const MOST_ROOTS: usize = 12;
const MOST_FRAMES: usize = 6;
const LONGEST_RECORD: usize = 1500;

pub struct Whole {
    outline: Outline,
    classes: HashMap<Id, Class>,
    /// The whole record of each instance and array.
    objects: HashMap<Id, Vec<u8>>,
    roots: Vec<Root>,
}

impl Whole {
    pub fn read(dump: &[u8]) -> Whole {
        let scratch = Scratch::new();
        let path = scratch.file("dump", dump);
        let input = Input::open(&path, &Spool::from(scratch.path()), &no_progress).expect("a dump");
        let outline = Outline::read(&input).expect("a dump");
        let (mut classes, mut objects, mut roots) = (HashMap::new(), HashMap::new(), Vec::new());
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
                        objects.insert(id, bytes);
                    }
                    _ => {}
                }
            }
        }
        objects.retain(|_, record| record.len() <= LONGEST_RECORD);
        Whole { outline, classes, objects, roots }
    }

    /// A dump for each static field of a class, in which only that field holds anything.
    pub fn statics_of(&self, name: &str) -> Vec<Vec<u8>> {
        let is_named = |id| self.outline.string(id).is_some_and(|text| text == name);
        let loaded = self.outline.classes.iter().find(|class| is_named(class.name));
        let class = &self.classes[&loaded.expect("the fixture's class").id];
        let held = class.statics.iter().filter_map(|field| field.value.as_id());
        let root = Root::new(RootKind::StickyClass, class.id);
        held.filter(|id| self.objects.contains_key(id)).map(|id| self.slice(&[root], id)).collect()
    }

    /// A dump for each of the first threads, with its stack and locals.
    pub fn threads(&self, count: usize) -> Vec<Vec<u8>> {
        let threads = self.roots.iter().filter(|root| root.kind == RootKind::ThreadObject);
        let slice = |thread: &Root| {
            let locals =
                self.roots.iter().filter(|root| root.thread == thread.thread && *root != thread);
            let roots: Vec<_> =
                [thread].into_iter().chain(locals).take(MOST_ROOTS).copied().collect();
            self.slice(&roots, thread.object)
        };
        threads.take(count).map(slice).collect()
    }

    fn slice(&self, roots: &[Root], start: Id) -> Vec<u8> {
        let id_size = self.outline.id_size;
        let mut objects = BTreeMap::new();
        let mut classes = BTreeSet::new();
        let mut waiting: VecDeque<_> =
            roots.iter().map(|root| root.object).chain([start]).collect();
        while let Some(id) = waiting.pop_front() {
            if let Some(class) = self.classes.get(&id) {
                waiting.extend(classes.insert(id).then_some(class.superclass));
            } else if let Some(record) = self.objects.get(&id)
                && objects.len() < MOST_OBJECTS
                && objects.insert(id, record).is_none()
            {
                // Any bytes that spell an id count as a reference.
                let ids = |at| read_value(&record[at..], Type::Object, id_size)?.as_id();
                waiting.extend((1..record.len()).filter_map(ids));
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
            trace.frames.truncate(MOST_FRAMES);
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
