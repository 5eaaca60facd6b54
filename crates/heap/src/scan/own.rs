//! The objects that our agent keeps in a heap. They are set aside as they are met, and count nowhere.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenure_hprof::{Class, Id};
use tenure_recording::carried::PACKAGE;

/// Each version has a few classes, arrays included. More than this are not the agent's.
const MAX_CLASSES: usize = 64;
/// Many times what the agent keeps alive; the rest could only be garbage.
const MAX_BYTES: usize = 1 << 30;

/// The ids of the agent's classes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OwnClasses(Vec<Id>);

impl OwnClasses {
    pub fn by_name(names: &FxHashMap<Id, String>) -> OwnClasses {
        let own = names.iter().filter(|(_, name)| name.starts_with(PACKAGE));
        let own: Vec<_> = own.map(|(&id, _)| id).collect();
        OwnClasses(if own.len() <= MAX_CLASSES { own } else { Vec::new() })
    }

    #[inline]
    pub fn contains(&self, class: Id) -> bool {
        self.0.contains(&class)
    }

    /// Drops those that the boot loader did not define, which are a program's. False if there is none.
    pub fn drop_namesakes(&mut self, records: &[Class]) -> bool {
        let before = self.0.len();
        self.0.retain(|&id| records.iter().all(|class| class.id != id || class.loader == Id::NULL));
        self.0.len() < before
    }
}

#[derive(Default)]
pub(crate) struct OwnRecords {
    pub classes: Vec<Class>,
    /// The class and the field data of each.
    pub instances: Vec<(Id, Box<[u8]>)>,
    bytes: usize,
}

impl OwnRecords {
    #[cold]
    pub fn add_instance(&mut self, class: Id, fields: &[u8]) {
        self.bytes += fields.len() + size_of::<(Id, Box<[u8]>)>();
        if self.bytes <= MAX_BYTES {
            self.instances.push((class, fields.into()));
        }
    }

    pub fn merge(&mut self, mut other: OwnRecords) {
        self.classes.append(&mut other.classes);
        self.instances.append(&mut other.instances);
    }
}
