//! What only the dumper knows, carried in a string record that other readers ignore.
//!
//! The record is a versioned prefix and JSON. It may stand anywhere among the top-level records, and
//! the last one counts. Keys are only ever added.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::read::LossKind;
use crate::{Id, Type};

const PREFIX: &str = "tenure facts 1\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub jvm_version: Option<String>,
    pub collector: Option<String>,
    /// The JVM's `-X` options.
    pub jvm_flags: Option<Vec<String>>,
    /// How the dump was taken, such as `core` or `freeze`.
    pub method: Option<String>,
    pub layout: Option<Layout>,
    /// The size in the JVM of an instance, by class id.
    pub instance_sizes: BTreeMap<Id, u32>,
    /// Why data is missing. Empty for a whole dump.
    pub partial: Vec<String>,
    /// Nothing in `partial` lost a root or a reference.
    pub references_whole: bool,
    /// Class records list what their `java.lang.Class` objects refer to, as statics in `<>`.
    pub class_object_fields: bool,
    /// Some stacks were scanned conservatively, so the roots may be a superset of the true ones.
    pub roots_guessed: bool,
    /// The contents of primitive arrays and fields were blanked.
    pub redacted: bool,
    pub crash: Option<Crash>,
    pub threads: Vec<ThreadState>,
    pub cut_arrays: Vec<CutArray>,
}

/// An array that is longer than a record can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CutArray {
    pub id: Id,
    pub class: Id,
    /// HPROF's code for the type of its elements.
    pub element: u8,
    pub written: u32,
    pub length: u32,
}

/// How a JVM lays out objects, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    pub header: u32,
    pub reference: u32,
    pub alignment: u32,
    /// Where a `byte[]`'s elements start. Wider elements start at the next multiple of their size.
    pub array_base: u32,
}

/// What ended the process of a core.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Crash {
    /// Such as `SIGSEGV`.
    pub signal: String,
    /// The name of the thread that took it.
    pub thread: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadState {
    /// The `java.lang.Thread`.
    pub id: Id,
    pub name: String,
    /// As in `Thread.State`.
    pub state: String,
    pub waiting_for: Option<Lock>,
}

/// A monitor or a `java.util.concurrent` lock that a thread waits for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lock {
    pub id: Id,
    pub class: String,
    /// The thread that holds it, when the waiter cannot go on without it.
    pub owner: Option<Id>,
}

impl Facts {
    /// The id of the string record; no symbol has this address.
    pub const RECORD_ID: Id = Id(1);

    /// The length in the JVM of an array whose record has `written` elements.
    #[inline]
    pub fn array_length(&self, id: Id, written: u32) -> u32 {
        let cut = self.cut_arrays.iter().find(|cut| cut.written == written && cut.id == id);
        cut.map_or(written, |cut| cut.length.max(written))
    }

    /// The worst of the losses in `partial`.
    pub fn loss_kind(&self) -> LossKind {
        // One entry stands for all cut arrays, and those of primitives refer to nothing.
        let only_cut_values = self.partial.len() == 1
            && !self.cut_arrays.is_empty()
            && self.cut_arrays.iter().all(|cut| cut.element != Type::Object as u8);
        if self.partial.is_empty() || self.references_whole || only_cut_values {
            LossKind::Values
        } else {
            LossKind::References
        }
    }

    pub fn to_record(&self) -> Vec<u8> {
        let mut record = PREFIX.as_bytes().to_vec();
        serde_json::to_writer(&mut record, self).expect("facts are plain data");
        record
    }

    /// `None` for any other string.
    pub(crate) fn from_record(text: &[u8]) -> Option<Facts> {
        serde_json::from_slice(text.strip_prefix(PREFIX.as_bytes())?).ok()
    }
}
