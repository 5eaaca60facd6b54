//! What the user means by an id, a class name, a path of fields, or a set.

mod classes;
mod fields;

use std::sync::Arc;

use tenure_heap::{ClassIndex, Id, Object};

pub(crate) use self::classes::nearest_or_any;
use crate::Inspector;

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("{0} is not an id: {1}")]
    BadId(String, &'static str),
    #[error("this dump has no object {0}; ids change from one dump to the next")]
    NoObject(Id),
    #[error("this dump has no class or static field named {name}; {}", suggest(similar))]
    NoClass { name: String, similar: Vec<String> },
    #[error(
        "the field {0} holds no object: it is null or a primitive; `tenure show` on its holder prints the value"
    )]
    EmptyField(String),
    #[error("this dump has no reference field named {name}; {}", suggest(similar))]
    NoField { name: String, similar: Vec<String> },
    #[error("no object of the set has a field named {name}; {}", suggest(similar))]
    NoFieldInSet { name: String, similar: Vec<String> },
    #[error("{0}; `tenure objects --help` tells how sets are written")]
    BadSet(String),
    #[error("the set {0} is empty")]
    EmptySet(String),
    #[error("this needs the heap's values, which are left out here, or were redacted")]
    ValuesHidden,
    #[error("a {0} has no contents to save; name a string or an array of primitives")]
    NoContents(String),
}

fn suggest(similar: &[String]) -> String {
    match similar {
        [] => "`tenure histo` lists the classes".to_owned(),
        _ => format!("did you mean {}?", similar.join(", ")),
    }
}

pub(crate) enum Target {
    Object(Object),
    /// The reachable instances of these classes, of which there are some.
    Instances(Vec<ClassIndex>),
    /// Several, sorted.
    Objects(Arc<Vec<Object>>),
}

/// A target before it is known to be more than nothing.
pub(crate) enum Named {
    Instances(Vec<ClassIndex>),
    Objects(Arc<Vec<Object>>),
}

impl Inspector<'_> {
    fn named(&self, text: &str) -> Result<Named, TargetError> {
        let (text, one) = (text.trim(), |object| Named::Objects(vec![object].into()));
        if let Some(set) = self.set(text) {
            return set;
        } else if text.starts_with("0x") || text.starts_with("0X") {
            let (id, path) = text.split_once('.').unwrap_or((text, ""));
            let id = id.parse().map_err(|why| TargetError::BadId(text.to_owned(), why))?;
            let object = self.heap.find(id).ok_or(TargetError::NoObject(id))?;
            return Ok(Named::Objects(self.follow(vec![object], &id.to_string(), path)?.into()));
        }
        let class_object = text.strip_prefix("class ").map(|name| self.classes_called(name));
        if let Some(&class) = class_object.unwrap_or_default().first() {
            return Ok(one(self.heap.class_object(class)));
        }
        match self.classes_called(text) {
            classes if classes.is_empty() => Ok(Named::Objects(self.in_field(text)?.into())),
            classes => Ok(Named::Instances(classes)),
        }
    }

    /// A class without reachable instances stands for one that is garbage, or else for its class object.
    pub(crate) fn target(&self, text: &str) -> Result<Target, TargetError> {
        let heap = self.heap;
        Ok(match self.named(text)? {
            Named::Instances(all) if all.iter().any(|&it| heap.class_use(it).live.count > 0) => {
                Target::Instances(all)
            }
            Named::Instances(all) => {
                Target::Object(heap.unreachable_instance(&all).unwrap_or(heap.class_object(all[0])))
            }
            Named::Objects(objects) => match objects[..] {
                [] if text.contains(['|', ':']) => {
                    return Err(TargetError::EmptySet(text.to_owned()));
                }
                [] => return Err(TargetError::EmptyField(text.to_owned())),
                [only] => Target::Object(only),
                _ => Target::Objects(objects),
            },
        })
    }

    /// The largest object that the user may mean.
    pub fn object(&self, text: &str) -> Result<Object, TargetError> {
        Ok(match self.target(text)? {
            Target::Object(object) => object,
            Target::Instances(classes) => self.heap.largest_instances(&classes, 1)[0],
            Target::Objects(objects) => self.heap.largest(objects.iter().copied(), 1)[0],
        })
    }

    /// All that the user means, sorted. There may be none.
    pub fn objects(&self, text: &str) -> Result<Arc<Vec<Object>>, TargetError> {
        match self.named(text)? {
            Named::Instances(classes) => {
                self.settings.sets.find_once(text, || Ok(self.heap.instances(&classes)))
            }
            Named::Objects(objects) => Ok(objects),
        }
    }
}
