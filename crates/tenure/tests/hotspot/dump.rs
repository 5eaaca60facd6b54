//! A whole small dump in memory.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use tenure_hprof::facts::Facts;
use tenure_hprof::read::{Input, Outline, Record, Records, Spool, read_id, read_value};
use tenure_hprof::{Class, Id, IdSize, Root, Type, Value};
use tenure_testkit::{Jvm, stdout_of};

/// Writes `file` in the JVM's folder.
pub fn tenure_dump(jvm: &Jvm, method: &str, file: &str) -> Command {
    let mut tenure = Command::new(env!("CARGO_BIN_EXE_tenure"));
    tenure.current_dir(jvm.folder()).args(["dump", &jvm.pid().to_string(), "--method", method]);
    tenure.args(["--cache-dir", "cache", "-o", file]);
    tenure
}

pub fn our_dump(jvm: &Jvm, method: &str, arguments: &[&str]) -> Dump {
    stdout_of(tenure_dump(jvm, method, "ours.hprof").args(arguments));
    Dump::take(&jvm.folder().join("ours.hprof"))
}

#[derive(Debug, PartialEq)]
pub enum Object {
    Instance(Id, Vec<u8>),
    Objects(Id, Vec<Id>),
    Primitives(Type, Vec<u8>),
}

pub struct Dump {
    pub outline: Outline,
    pub class_names: HashMap<Id, String>,
    pub classes: HashMap<Id, Class>,
    pub objects: HashMap<Id, Object>,
    pub roots: Vec<Root>,
}

impl Dump {
    /// Reads a file and removes it.
    pub fn take(path: &Path) -> Dump {
        let spool = Spool::from(path.parent().unwrap());
        let input = Input::open(path, &spool, &|_, _, _| {}).unwrap();
        let outline = Outline::read(&input).unwrap();
        let part = outline.dumps[0].clone();
        assert_eq!(part.damage, []);
        let names = outline
            .classes
            .iter()
            .map(|class| (class.id, outline.string(class.name).unwrap().into_owned()));
        let (classes, objects, roots) = Default::default();
        let mut dump = Dump { class_names: names.collect(), outline, classes, objects, roots };
        let mut records = Records::new(&input, IdSize::Eight);
        for segment in part.segments {
            records.enter(segment);
            while dump.add_next(&mut records).is_some() {}
            assert_eq!(records.take_damage(), None);
        }
        std::fs::remove_file(path).unwrap();
        dump
    }

    fn add_next(&mut self, records: &mut Records) -> Option<()> {
        let (id, object) = match records.next_record().unwrap()? {
            Record::Root(root) => {
                self.roots.push(root);
                return Some(());
            }
            Record::Class(class) => {
                self.classes.insert(class.id, *class);
                return Some(());
            }
            Record::Instance { id, class, fields } => {
                (id, Object::Instance(class, fields.to_vec()))
            }
            Record::ObjectArray { id, class, .. } => {
                let ids =
                    elements(records).chunks(8).map(|id| read_id(id, IdSize::Eight)).collect();
                (id, Object::Objects(class, ids))
            }
            Record::PrimitiveArray { id, element, .. } => {
                (id, Object::Primitives(element, elements(records)))
            }
            Record::Other => return Some(()),
        };
        self.objects.insert(id, object);
        Some(())
    }

    pub fn facts(&self) -> &Facts {
        self.outline.facts.as_ref().expect("one of our dumps")
    }

    pub fn string(&self, id: Id) -> String {
        if id == Id::NULL { String::new() } else { self.outline.string(id).unwrap().into_owned() }
    }

    pub fn classes_named(&self, name: &str) -> Vec<&Class> {
        self.classes.values().filter(|class| self.class_names[&class.id] == name).collect()
    }

    pub fn class_name_of(&self, object: Id) -> &str {
        match self.objects.get(&object) {
            Some(Object::Instance(class, _) | Object::Objects(class, _)) => {
                &self.class_names[class]
            }
            Some(Object::Primitives(element, _)) => element.name(),
            None => "",
        }
    }

    pub fn count(&self, class_name: &str) -> usize {
        self.objects.keys().filter(|&&id| self.class_name_of(id) == class_name).count()
    }

    /// An instance's fields, by name and then by how far up they are declared.
    pub fn fields(&self, object: Id) -> Vec<(String, Value)> {
        let Some(Object::Instance(class, bytes)) = self.objects.get(&object) else {
            return Vec::new();
        };
        let lineage = std::iter::successors(self.classes.get(class), |class| {
            self.classes.get(&class.superclass)
        });
        let mut rest = &bytes[..];
        let mut fields = Vec::new();
        for field in lineage.flat_map(|class| &class.fields) {
            fields.push((
                self.string(field.name),
                read_value(rest, field.ty, IdSize::Eight).unwrap(),
            ));
            rest = &rest[field.ty.size(IdSize::Eight)..];
        }
        assert!(rest.is_empty());
        fields.sort_by(|one, other| one.0.cmp(&other.0));
        fields
    }

    pub fn follow(&self, object: Id, field: &str) -> Option<Id> {
        self.fields(object).into_iter().find(|(name, _)| name == field)?.1.as_id()
    }

    /// The ASCII text in a field that is a `String`.
    pub fn text(&self, object: Id, field: &str) -> Option<String> {
        let array = self.follow(self.follow(object, field)?, "value")?;
        let Object::Primitives(_, bytes) = self.objects.get(&array)? else { return None };
        Some(bytes.iter().filter(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect())
    }
}

fn elements(records: &mut Records) -> Vec<u8> {
    let mut all = Vec::new();
    loop {
        match records.elements().unwrap() {
            [] => return all,
            piece => all.extend_from_slice(piece),
        }
    }
}
