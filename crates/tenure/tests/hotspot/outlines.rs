//! What a dump says about the application, without addresses, so that it outlasts a collection.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use tenure_hprof::{Id, RootKind, Value};

use crate::dump::{Dump, Object};

/// Fields that the collector changes.
const UNSTEADY: [&str; 2] = ["discovered", "timestamp"];

/// A line for each object that the exhibits reach. Objects are numbered as they are met.
pub fn exhibits(dump: &Dump) -> Vec<String> {
    let mut walk = Walk { dump, numbers: HashMap::new(), order: Vec::new() };
    let mut lines = Vec::new();
    for name in ["Zoo$Exhibits", "Zoo$Fields"] {
        let statics = dump.classes_named(name)[0].statics.iter();
        let mut statics: Vec<_> =
            statics.map(|field| (dump.string(field.name), field.value)).collect();
        statics.retain(|(name, _)| !name.starts_with('<'));
        statics.sort_by(|one, other| one.0.cmp(&other.0));
        lines.push(format!("{name} {}", walk.fields(statics)));
    }
    let mut next = 0;
    while let Some(&id) = walk.order.get(next) {
        lines.push(format!("#{next} {} {}", dump.class_name_of(id), walk.contents(id)));
        next += 1;
    }
    lines
}

struct Walk<'a> {
    dump: &'a Dump,
    numbers: HashMap<Id, usize>,
    order: Vec<Id>,
}

impl Walk<'_> {
    fn reference(&mut self, id: Id) -> String {
        if id == Id::NULL {
            return "null".to_owned();
        }
        if let Some(name) = self.dump.class_names.get(&id) {
            return format!("class {name}");
        }
        let next = self.order.len();
        let number = *self.numbers.entry(id).or_insert(next);
        self.order.extend((number == next).then_some(id));
        format!("#{number}")
    }

    fn fields(&mut self, fields: Vec<(String, Value)>) -> String {
        let steady = fields.into_iter().filter(|(name, _)| !UNSTEADY.contains(&name.as_str()));
        let field = |(name, value): (String, Value)| match value.as_id() {
            Some(id) => format!("{name}={} ", self.reference(id)),
            None => format!("{name}={value:?} "),
        };
        steady.map(field).collect()
    }

    fn contents(&mut self, id: Id) -> String {
        match self.dump.objects.get(&id) {
            None => "MISSING".to_owned(),
            // Its fields lead to the whole JDK.
            Some(_) if self.dump.class_name_of(id) == "java/lang/Class" => String::new(),
            Some(Object::Instance(..)) => self.fields(self.dump.fields(id)),
            Some(Object::Objects(_, ids)) => {
                let used = ids.iter().enumerate().filter(|(_, id)| **id != Id::NULL);
                let elements: Vec<_> =
                    used.map(|(index, &id)| (index, self.reference(id))).collect();
                format!("[{}] {elements:?}", ids.len())
            }
            Some(Object::Primitives(_, bytes)) => {
                format!(
                    "[{}] {}",
                    bytes.len(),
                    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes)
                )
            }
        }
    }
}

/// A root of a `Zoo.Tag`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagRoot {
    pub thread: String,
    pub label: String,
    pub kind: RootKind,
    pub frame: u32,
}

/// By serial.
fn thread_names(dump: &Dump) -> HashMap<u32, String> {
    let threads = dump.roots.iter().filter(|root| root.kind == RootKind::ThreadObject);
    threads.map(|root| (root.thread, dump.text(root.object, "name").unwrap_or_default())).collect()
}

pub fn tag_roots(dump: &Dump) -> BTreeSet<TagRoot> {
    let names = thread_names(dump);
    let roots = dump.roots.iter().filter(|root| dump.class_name_of(root.object) == "Zoo$Tag");
    roots
        .map(|root| TagRoot {
            thread: names.get(&root.thread).cloned().unwrap_or_default(),
            label: dump.text(root.object, "label").unwrap_or_default(),
            kind: root.kind,
            frame: root.position,
        })
        .collect()
}

/// The stack of each thread, by its name.
pub fn stacks(dump: &Dump) -> BTreeMap<String, Vec<String>> {
    let outline = &dump.outline;
    let classes: HashMap<_, _> =
        outline.classes.iter().map(|class| (class.serial, class.name)).collect();
    let frame = |id: &Id| {
        let frame = outline.frames[id];
        let names =
            [classes[&frame.class_serial], frame.method, frame.signature, frame.source_file];
        format!("{}:{}", names.map(|name| dump.string(name)).join(" "), frame.line)
    };
    let names = thread_names(dump);
    let threads = dump.roots.iter().filter(|root| root.kind == RootKind::ThreadObject);
    threads
        .map(|root| {
            (
                names[&root.thread].clone(),
                outline.traces[&root.position].frames.iter().map(frame).collect(),
            )
        })
        .collect()
}

/// Fails with the first difference, where `assert_eq` would print everything.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(what: &str, ours: &[T], theirs: &[T]) {
    for index in 0..ours.len().max(theirs.len()) {
        assert_eq!(ours.get(index), theirs.get(index), "{what}, at {index}: ours and the JVM's");
    }
}
