//! Objects and classes as rows.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Class, ClassIndex, ClassKind, Id, Object};

use crate::jdk::Role;
use crate::values::{is_box, is_string};
use crate::{Inspector, Scalar};

const MAX_CHARS: usize = 80;

/// One object, in a line.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Brief {
    pub id: Id,
    /// For a class object, `class` and the name of the class that it stands for.
    pub class: String,
    pub kind: ObjectKind,
    pub shallow: u64,
    pub retained: u64,
    /// Of a string, a box, an enum, a date and so on; a thread's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Scalar>,
    /// Of an object without a value: its first fields, or what a lambda captures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// Of a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Of an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
}

/// What decides how an object is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObjectKind {
    Instance,
    Array,
    Class,
    Thread,
    /// A string, a builder or a character, whose value is quoted and says all about it.
    Text,
    /// A boxed number or boolean, whose value says all about it.
    Box,
}

/// So many objects of a class, or of a group of classes.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ClassRow {
    pub name: String,
    /// `0x0` is the boot loader.
    pub loader: Id,
    pub count: u64,
    pub shallow: u64,
    /// What the objects retain one by one, nested ones counted once. Together they may retain more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<u64>,
    /// How many classes a group has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<u64>,
}

impl ClassRow {
    pub(crate) fn new(class: &Class, Amount { count, bytes }: Amount) -> ClassRow {
        let (name, loader) = (class.name.clone(), class.loader);
        ClassRow { name, loader, count, shallow: bytes, retained: None, classes: None }
    }
}

impl Inspector<'_> {
    pub fn brief(&self, object: Object) -> Brief {
        let is_array = self.class(object).kind != ClassKind::Instance;
        let value = match self.role(object) {
            Role::Thread if self.shows_values() => Some(Scalar::Text(self.thread_name(object))),
            _ => self.scalar(object, MAX_CHARS),
        };
        Brief {
            id: self.heap.id(object),
            class: self.label(object),
            kind: self.kind(object),
            shallow: self.heap.shallow(object),
            retained: self.heap.retained(object),
            preview: value.is_none().then(|| self.preview(object)).flatten(),
            value,
            size: self.size(object),
            length: is_array
                .then(|| self.heap.array(object))
                .flatten()
                .map(|array| array.length_in_jvm()),
        }
    }

    pub(crate) fn kind(&self, object: Object) -> ObjectKind {
        let class = self.class(object);
        match (self.role(object), class.name.as_str()) {
            (Role::Class, _) => ObjectKind::Class,
            (Role::Thread, _) => ObjectKind::Thread,
            _ if class.kind != ClassKind::Instance => ObjectKind::Array,
            (_, name) if is_string(name) || name == "java.lang.Character" => ObjectKind::Text,
            (_, name) if is_box(name) => ObjectKind::Box,
            _ => ObjectKind::Instance,
        }
    }

    pub fn label(&self, object: Object) -> String {
        match self.heap.as_class(object) {
            Some(class) => format!("class {}", self.heap.classes()[class].name),
            None => self.class(object).name.clone(),
        }
    }

    /// The most bytes first.
    pub fn class_rows(
        &self,
        amounts: impl IntoIterator<Item = (ClassIndex, Amount)>,
        limit: usize,
    ) -> Vec<ClassRow> {
        let mut amounts: Vec<_> = amounts.into_iter().collect();
        amounts.sort_unstable_by_key(|&(class, amount)| (Reverse(amount.bytes), class));
        let rows = amounts.into_iter().take(limit);
        rows.map(|(class, amount)| ClassRow::new(&self.heap.classes()[class], amount)).collect()
    }

    /// Counts objects by class, each with the bytes given.
    pub(crate) fn by_class(
        &self,
        objects: impl Iterator<Item = (Object, u64)>,
    ) -> Vec<(ClassIndex, Amount)> {
        let mut amounts = vec![Amount::default(); self.heap.classes().iter().len()];
        objects.for_each(|(object, bytes)| {
            amounts[self.heap.class_of(object).get()] += Amount::one(bytes)
        });
        self.heap
            .classes()
            .iter()
            .map(|(class, _)| (class, amounts[class.get()]))
            .filter(|(_, amount)| amount.count > 0)
            .collect()
    }
}
