//! The stacks that were sent, kept for when a sample or a reference with one is put in the heap.

use std::collections::{HashMap, HashSet};

use tenure_recording::carried::ids_used_by;
use tenure_recording::{Record, StackId, write_header};

/// Past this, and twice what was left the last time, those that are not in use are dropped.
const CROWDED: usize = 8 << 20;
/// Past this none is kept, and the stack is unknown to a dump.
const MAX_BYTES: usize = 48 << 20;
/// What the table and the allocator add to each.
const OVERHEAD: usize = 48;

pub const NO_ROOM: &str = "the heap or Metaspace was nearly full when the recording began, so until \
                           there was room, no heap dump carried its stacks";

#[derive(Default)]
pub struct Definitions {
    /// What the recording begins with, and its notes.
    opening: Vec<u8>,
    /// Modules, frames and stacks draw their ids from one counter.
    encoded: HashMap<u64, Box<[u8]>>,
    bytes: usize,
    bytes_after_pruning: usize,
}

impl Definitions {
    pub fn keep(&mut self, record: &Record, encoded: &[u8]) {
        let id = match record {
            Record::Module(module) => module.id.0,
            Record::JavaFrame(frame) => frame.id.0,
            Record::NativeFrame(frame) => frame.id.0,
            Record::GapFrame(frame) => frame.id.0,
            Record::Stack(stack) => stack.id.0,
            Record::Start(_) => {
                write_header(&mut self.opening);
                return self.opening.extend(encoded);
            }
            // A dump that has this note would disprove it.
            Record::Note(note) if note.message == NO_ROOM => return,
            Record::Events(_) | Record::Sampler(_) | Record::Note(_) => {
                return self.opening.extend(encoded);
            }
            _ => return,
        };
        if self.bytes < MAX_BYTES {
            self.bytes += encoded.len() + OVERHEAD;
            self.encoded.insert(id, encoded.into());
        }
    }

    pub fn opening(&self) -> Vec<u8> {
        self.opening.clone()
    }

    /// Appends what defines a stack and is not `known`, which it then is. Returns the ids of that.
    pub fn encode(&self, stack: StackId, known: &mut HashSet<u64>, out: &mut Vec<u8>) -> Vec<u64> {
        let mut added = Vec::new();
        self.encode_id(stack.0, known, &mut added, out);
        added
    }

    /// Stacks use frames, and frames modules, so this goes three deep.
    fn encode_id(
        &self,
        id: u64,
        known: &mut HashSet<u64>,
        added: &mut Vec<u64>,
        out: &mut Vec<u8>,
    ) {
        if known.insert(id) {
            added.push(id);
            let Some(encoded) = self.encoded.get(&id) else { return };
            ids_used_by(encoded)
                .into_iter()
                .for_each(|used| self.encode_id(used, known, added, out));
            out.extend(encoded);
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.bytes > CROWDED.max(2 * self.bytes_after_pruning)
    }

    /// Takes out the ids up to `last` that are not `in_use`, for the caller to drop when it holds no lock.
    pub fn prune(&mut self, in_use: &HashSet<u64>, last: u64) -> Vec<Box<[u8]>> {
        let dead = self.encoded.extract_if(|id, _| *id <= last && !in_use.contains(id));
        let dead = dead.map(|(_, encoded)| encoded).collect();
        self.bytes = self.encoded.values().map(|encoded| encoded.len() + OVERHEAD).sum();
        self.bytes_after_pruning = self.bytes;
        dead
    }
}
