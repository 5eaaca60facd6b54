//! The stretches of the heap that hold objects.

use std::ops::Range;

use tenure_vmstructs::{Address, Error, Result};

use crate::Vm;
use crate::memory::Reader;

/// The most address space that any collector reserves.
const MAX_HEAP_SIZE: u64 = 16 << 40;

/// Objects side by side, from the first byte to the last.
#[derive(Clone, Debug)]
pub(crate) struct Space {
    pub start: Address,
    pub end: Address,
    /// Free chunks lie among the objects, as in CMS's old generation.
    pub has_free_chunks: bool,
}

impl Space {
    pub fn new(start: Address, end: Address) -> Space {
        Space { start, end, has_free_chunks: false }
    }

    /// From a structure of type `kind` with `_bottom` and `_top`.
    pub fn read(vm: &Vm, reader: &Reader, at: Address, kind: &str) -> Result<Space> {
        let field = |name| vm.follow(reader, at, &format!("{kind}::{name}"));
        Ok(Space::new(field("_bottom")?, field("_top")?))
    }

    /// Adds a region to a sorted list. One that continues a huge object joins the space before it.
    pub fn append_to(self, spaces: &mut Vec<Space>, continues: bool) {
        match spaces.last_mut() {
            Some(last) if continues || self.start < last.end => last.end = last.end.max(self.end),
            _ => spaces.push(self),
        }
    }
}

/// Sorted and apart.
pub(crate) struct Spaces {
    list: Vec<Space>,
    pub reserved: Range<Address>,
}

impl Spaces {
    pub fn within(reserved: Range<Address>, mut spaces: Vec<Space>) -> Result<Spaces> {
        spaces.retain(|space| space.start != space.end);
        spaces.sort_by_key(|space| space.start);
        let damaged = |at| Err(Error::Damaged { what: "heap space", at });
        if reserved.end.since(reserved.start) > MAX_HEAP_SIZE || reserved.end.0 >> 57 != 0 {
            return damaged(reserved.start);
        }
        let mut floor = reserved.start;
        for space in &spaces {
            let is_aligned = (space.start.0 | space.end.0) % 8 == 0;
            if !(is_aligned && [floor, space.start, space.end, reserved.end].is_sorted()) {
                return damaged(space.start);
            }
            floor = space.end;
        }
        Ok(Spaces { list: spaces, reserved })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Space> {
        self.list.iter()
    }

    pub fn bytes(&self) -> u64 {
        self.iter().map(|space| space.end.since(space.start)).sum()
    }

    /// From the first object to the end of the last.
    pub fn hull(&self) -> Range<Address> {
        let ends = self.list.first().zip(self.list.last());
        ends.map(|(first, last)| first.start..last.end).unwrap_or_default()
    }

    /// What is reserved and holds no object.
    pub fn gaps(&self) -> impl Iterator<Item = Range<Address>> {
        let starts = [self.reserved.start].into_iter().chain(self.iter().map(|space| space.end));
        let ends = self.iter().map(|space| space.start).chain([self.reserved.end]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    pub fn holding(&self, at: Address) -> Option<&Space> {
        self.list
            .get(self.list.partition_point(|space| space.end <= at))
            .filter(|next| next.start <= at)
    }
}
