//! The records that wait to be sent, and the memory of what has been defined.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

use tenure_recording::{Dropped, Record, Settings, StackId, write_header};

use crate::definitions::Definitions;

/// Past this backlog, samples are dropped.
const MAX_BYTES: usize = 2 << 20;
/// Past this, definitions are forgotten and made again as needed, with new ids.
const MAX_DEFINITIONS: usize = 200_000;
const SHORTCUTS: usize = 4096;

/// Stands for a thing to be defined. Among so few, two of 64 bits do not collide.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// `parts` start with a word for their kind.
    pub fn of(parts: impl Hash) -> Fingerprint {
        let mut mixer = Mixer::default();
        parts.hash(&mut mixer);
        Fingerprint(mixer.finish())
    }
}

/// A multiplication per word: whole stacks are hashed while the application waits.
#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub struct Journal {
    unsent: Vec<u8>,
    dropped: u64,
    ever_dropped: u64,
    /// Kept only for a heap dump to carry.
    pub definitions: Option<Definitions>,
    last_id: u64,
    defined: HashMap<Fingerprint, u64, BuildHasherDefault<Mixer>>,
    /// From physical frames straight to their stack.
    shortcuts: Vec<Option<(Fingerprint, StackId)>>,
}

impl Journal {
    pub fn new(settings: &Settings) -> Journal {
        let mut unsent = Vec::new();
        write_header(&mut unsent);
        let (defined, shortcuts) = (HashMap::default(), vec![None; SHORTCUTS]);
        let definitions = crate::join::is_wanted(settings).then(Definitions::default);
        Journal { unsent, dropped: 0, ever_dropped: 0, definitions, last_id: 0, defined, shortcuts }
    }

    /// Whether another sample fits. Once admitted, all of its records are kept.
    pub fn has_room(&self) -> bool {
        self.unsent.len() < MAX_BYTES
    }

    pub fn count_dropped(&mut self) {
        self.dropped += 1;
        self.ever_dropped += 1;
    }

    pub fn ever_dropped(&self) -> u64 {
        self.ever_dropped
    }

    pub fn write(&mut self, record: impl Into<Record>) {
        let (record, start) = (record.into(), self.unsent.len());
        record.write(&mut self.unsent);
        if let Some(definitions) = &mut self.definitions {
            definitions.keep(&record, &self.unsent[start..]);
        }
    }

    pub fn find(&self, fingerprint: Fingerprint) -> Option<u64> {
        self.defined.get(&fingerprint).copied()
    }

    /// The id of a thing. If it is new, `record` makes its definition from the id.
    pub fn define<R: Into<Record>>(
        &mut self,
        fingerprint: Fingerprint,
        record: impl FnOnce(u64) -> R,
    ) -> u64 {
        if let Some(id) = self.find(fingerprint) {
            return id;
        }
        if self.defined.len() >= MAX_DEFINITIONS {
            self.defined.clear();
        }
        self.last_id += 1;
        self.defined.insert(fingerprint, self.last_id);
        self.write(record(self.last_id));
        self.last_id
    }

    /// From now on, whatever is needed is defined again. Returns the last of the old ids.
    pub fn forget(&mut self) -> u64 {
        self.defined.clear();
        self.shortcuts.fill(None);
        self.last_id
    }

    pub fn shortcut(&self, physical: Fingerprint) -> Option<StackId> {
        let (known, stack) = self.shortcuts[physical.0 as usize % SHORTCUTS]?;
        (known == physical).then_some(stack)
    }

    pub fn add_shortcut(&mut self, physical: Fingerprint, stack: StackId) {
        self.shortcuts[physical.0 as usize % SHORTCUTS] = Some((physical, stack));
    }

    /// Replaces `outbox` with the unsent records.
    pub fn hand_over(&mut self, outbox: &mut Vec<u8>) {
        if self.dropped > 0 {
            let samples = std::mem::take(&mut self.dropped);
            self.write(Dropped { samples });
        }
        outbox.clear();
        std::mem::swap(outbox, &mut self.unsent);
    }
}
