//! Finds the owner of each address. A module per kind of owner; the surest go first.

mod files;
mod java;
mod malloc;
mod reservations;
mod stacks;

use std::ops::Range;

use tenure_process::{Image, Mapping};

use crate::claims::Claims;
use crate::hotspot::HotSpot;
use crate::resident::Resident;
use crate::{Malloc, Result};

/// An address space, with those of its pages that can be read without bringing any in.
pub struct Space<'a> {
    pub image: &'a dyn Image,
    pub mappings: &'a [Mapping],
    pub resident: &'a Resident,
}

impl Space<'_> {
    /// What is not resident reads as zeros.
    fn words(&self, at: u64, count: usize) -> Vec<u64> {
        let mut bytes = vec![0; 8 * count];
        for run in self.resident.within(at..at.saturating_add(bytes.len() as u64)) {
            let into = &mut bytes[(run.start - at) as usize..(run.end - at) as usize];
            if self.image.read(run.start, into).is_err() {
                into.fill(0);
            }
        }
        bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
    }

    fn array<const N: usize>(&self, at: u64) -> [u64; N] {
        self.words(at, N).try_into().unwrap_or([0; N])
    }

    /// The writable mappings that have no file.
    fn anonymous(&self) -> impl DoubleEndedIterator<Item = Range<u64>> {
        let mappings = self.mappings.iter().filter(|it| it.writable && it.path.is_none());
        mappings.map(|mapping| mapping.start..mapping.end)
    }

    /// Whether every address of `range` is mapped, and none to a file.
    fn is_anonymous(&self, range: &Range<u64>) -> bool {
        let first = self.mappings.partition_point(|mapping| mapping.end <= range.start);
        let mut reached = range.start;
        for mapping in self.mappings[first..].iter().take_while(|it| it.start < range.end) {
            if mapping.start > reached || mapping.path.is_some() {
                return false;
            }
            reached = mapping.end;
        }
        !range.is_empty() && reached >= range.end
    }
}

pub struct Owners {
    pub claims: Claims,
    /// Those of ended threads too, which the C library keeps for reuse.
    pub stacks: u64,
    /// `None` unless the allocator is glibc's.
    pub malloc: Option<Malloc>,
    pub warnings: Vec<String>,
}

pub fn find(space: &Space, hotspot: &HotSpot) -> Result<Owners> {
    let mut claims = Claims::default();
    java::claim_heap(space, hotspot, &mut claims)?;
    java::claim_code(space, hotspot, &mut claims)?;
    files::claim(space, hotspot, &mut claims);
    let mut malloc = malloc::claim_arenas(space, &mut claims);
    let stacks = stacks::claim(space, &mut claims);
    let readings =
        reservations::claim_plain(space, hotspot, &stacks, malloc.is_some(), &mut claims);
    if let Some(malloc) = &mut malloc {
        malloc::claim_mapped_chunks(space, malloc, &mut claims);
    }
    reservations::claim_others(readings, &mut claims);
    let warnings = malloc::doubt(space, malloc.as_ref()).into_iter().collect();
    Ok(Owners { claims, stacks: stacks.len() as u64, malloc, warnings })
}
