//! Objects and classes as rows.

use std::cmp::Reverse;

use serde::Serialize;
use tenure_heap::{Amount, ClassIndex, ClassKind, Id, Object};

use crate::jdk::Role;
use crate::{Inspector, Scalar};

const MOST_CHARS: usize = 80;

/// One object, in a line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Brief {
    pub id: Id,
    /// For a class object, `class` and the name of the class that it stands for.
    pub class: String,
    pub shallow: u64,
    pub retained: u64,
    /// Of a string, a box or an enum; a thread's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Scalar>,
    /// Of a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Of an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
}

/// So many objects of a class, with their shallow size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassAmount {
    pub name: String,
    /// `0x0` is the boot loader.
    pub loader: Id,
    pub count: u64,
    pub shallow: u64,
}

impl Inspector<'_> {
    pub fn brief(&self, object: Object) -> Brief {
        let is_array = self.class(object).kind != ClassKind::Instance;
        Brief {
            id: self.heap.id(object),
            class: self.label(object),
            shallow: self.heap.shallow(object),
            retained: self.heap.retained(object),
            value: match self.role(object) {
                Role::Thread if self.shows_values => Some(Scalar::Text(self.thread_name(object))),
                _ => self.scalar(object, MOST_CHARS),
            },
            size: self.size(object),
            length: is_array
                .then(|| self.heap.array(object))
                .flatten()
                .map(|array| array.length_in_jvm()),
        }
    }

    pub(crate) fn label(&self, object: Object) -> String {
        match self.heap.as_class(object) {
            Some(class) => format!("class {}", self.heap.classes()[class].name),
            None => self.class(object).name.clone(),
        }
    }

    /// The most bytes first.
    pub(crate) fn class_amounts(
        &self,
        amounts: impl IntoIterator<Item = (ClassIndex, Amount)>,
        limit: usize,
    ) -> Vec<ClassAmount> {
        let mut amounts: Vec<_> = amounts.into_iter().collect();
        amounts.sort_unstable_by_key(|&(class, amount)| (Reverse(amount.bytes), class));
        let row = |(class, amount): (ClassIndex, Amount)| {
            let class = &self.heap.classes()[class];
            ClassAmount {
                name: class.name.clone(),
                loader: class.loader,
                count: amount.count,
                shallow: amount.bytes,
            }
        };
        amounts.into_iter().take(limit).map(row).collect()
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
