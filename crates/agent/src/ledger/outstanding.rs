//! Every outstanding thing of one kind, and who made it.

use std::collections::HashMap;

use tenure_recording::{ClassId, Held, HoldKind, StackId};

use crate::sharded::{SHARDS, Sharded};

/// Narrow, since a leak can have millions of entries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    stack: u32,
    class: u32,
}

impl Owner {
    pub fn new(stack: StackId, class: ClassId) -> Option<Owner> {
        Some(Owner { stack: stack.0.try_into().ok()?, class: class.0.try_into().ok()? })
    }

    fn stack(self) -> StackId {
        StackId(self.stack.into())
    }
}

pub struct Outstanding {
    kind: HoldKind,
    most_on_a_page: usize,
    pages: Sharded<Shard>,
}

#[derive(Default)]
struct Shard {
    owners: HashMap<u64, Owner>,
    /// Of the entries that have a size.
    bytes: HashMap<u64, u64>,
    untold: HashMap<Owner, Held>,
}

impl Outstanding {
    pub fn new(kind: HoldKind, most: usize) -> Outstanding {
        Outstanding { kind, most_on_a_page: most / SHARDS, pages: Sharded::default() }
    }

    /// False if there is no room.
    pub fn add(&self, key: u64, owner: Owner, bytes: u64) -> bool {
        let mut page = self.pages.of(key);
        // An entry that is still here was given back where we cannot see.
        page.remove(key);
        if page.owners.len().max(page.untold.len()) >= self.most_on_a_page {
            return false;
        }
        page.owners.insert(key, owner);
        page.bytes.extend((bytes > 0).then_some((key, bytes)));
        let change = page.untold.entry(owner).or_default();
        change.made += 1;
        change.bytes_made += bytes;
        true
    }

    /// False if it is not outstanding.
    pub fn remove(&self, key: u64) -> bool {
        self.pages.of(key).remove(key)
    }

    pub fn entries(&self) -> Vec<(u64, StackId)> {
        let mut entries = Vec::new();
        for page in self.pages.each() {
            entries.extend(page.owners.iter().map(|(&key, owner)| (key, owner.stack())));
        }
        entries
    }

    /// The changes since the last call. Those that cancel out stay, unless `everything` is wanted.
    pub fn take_changes(&self, everything: bool) -> Vec<Held> {
        let mut all = HashMap::<Owner, Held>::new();
        for mut page in self.pages.each() {
            for (owner, part) in
                page.untold.extract_if(|_, it| everything || it.made != it.released)
            {
                let sum = all.entry(owner).or_default();
                sum.made += part.made;
                sum.released += part.released;
                sum.bytes_made += part.bytes_made;
                sum.bytes_released += part.bytes_released;
            }
        }
        let record = |(owner, sum): (Owner, Held)| Held {
            kind: self.kind,
            stack: owner.stack(),
            class: ClassId(owner.class.into()),
            ..sum
        };
        all.into_iter().map(record).collect()
    }
}

impl Shard {
    fn remove(&mut self, key: u64) -> bool {
        let Some(owner) = self.owners.remove(&key) else { return false };
        let change = self.untold.entry(owner).or_default();
        change.released += 1;
        change.bytes_released += self.bytes.remove(&key).unwrap_or_default();
        true
    }
}
