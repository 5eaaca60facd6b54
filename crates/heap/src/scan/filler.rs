//! Tells the collector's filler from the program's `int[]`.
//!
//! HotSpot plugs the holes in its heap with arrays, such as the rest of a region after a humongous
//! object, and dumps those as `int[]`. Only the lack of a reference marks them, so finding them takes
//! a second pass.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_hprof::read::{Input, Progress, Record, Records, Sink, id_at};
use tenure_hprof::{Id, Type};

use super::{Amount, Scan};
use crate::{ClassIndex, Error};

/// Shorter arrays are not kept track of: a heap may have billions, and short filler adds up to little.
pub(super) const MIN_LENGTH: u32 = 256;
/// The second pass is made if long `int[]` are more than one part in so many of the dump's bytes.
const MIN_SHARE: u64 = 20;

/// The class `int[]`, and its long arrays that nothing refers to.
pub(super) fn find(
    input: &Input,
    scan: &Scan,
    progress: Progress,
) -> Result<Option<(ClassIndex, Amount)>, Error> {
    let census = &scan.census;
    let size = |&(id, length): &(Id, u32)| {
        Amount::one(census.sizes.array(Type::Int, census.facts.array_length(id, length).into()))
    };
    let candidates: Amount = scan.long_int_arrays.iter().map(size).sum();
    let total: Amount = census.instances.iter().copied().sum();
    // An array whose holder was lost would pass for filler.
    let can_tell = !census.sizes.like_mat && !census.has_lost_references();
    if !can_tell || candidates.bytes <= total.bytes / MIN_SHARE {
        return Ok(None);
    }
    let referenced = referenced_arrays(input, scan, progress)?;
    let unreferenced = scan.long_int_arrays.iter().filter(|(id, _)| !referenced.contains(id));
    let filler: Amount = unreferenced.map(size).sum();
    Ok((filler.count > 0).then_some((scan.primitive_arrays[Type::Int as usize], filler)))
}

fn referenced_arrays(
    input: &Input,
    scan: &Scan,
    progress: Progress,
) -> Result<FxHashSet<Id>, Error> {
    let census = &scan.census;
    let arrays: FxHashSet<Id> = scan.long_int_arrays.iter().map(|&(id, _)| id).collect();
    let with_instances = scan.class_by_id.iter().filter(|(_, class)| scan.has_instances(**class));
    let offsets =
        with_instances.map(|(&id, &class)| (id, reference_offsets(scan, class))).collect();
    let new_finder = || Finder { arrays: &arrays, offsets: &offsets, found: FxHashSet::default() };

    let next = AtomicUsize::new(0);
    let found_by_thread = rayon::broadcast(|_| {
        let (mut finder, mut records) = (new_finder(), Records::new(input, census.id_size));
        while let Some(chunk) = scan.chunks.get(next.fetch_add(1, Ordering::Relaxed)) {
            progress("Looking for filler", chunk.range.start, input.end());
            records.enter(chunk.range.clone());
            records.feed(u64::MAX, &mut finder)?;
        }
        Ok::<_, Error>(finder.found)
    });
    let mut all = new_finder();
    let statics = census.classes.iter().flat_map(|(_, class)| &class.statics);
    statics.filter_map(|(_, value)| value.as_id()).for_each(|id| all.note(id));
    scan.roots.iter().for_each(|root| all.note(root.object));
    for found in found_by_thread {
        all.found.extend(found?);
    }
    Ok(all.found)
}

/// Where the references lie in an instance's record.
fn reference_offsets(scan: &Scan, class: ClassIndex) -> Vec<usize> {
    let (mut offsets, mut offset) = (Vec::new(), 0);
    for (_, field) in scan.census.classes.fields(class) {
        if offset >= scan.longest_instance[class.get()] {
            break;
        }
        if field.ty == Type::Object {
            offsets.push(offset);
        }
        offset += field.ty.size(scan.census.id_size);
    }
    offsets
}

struct Finder<'a> {
    arrays: &'a FxHashSet<Id>,
    /// By class id.
    offsets: &'a FxHashMap<Id, Vec<usize>>,
    found: FxHashSet<Id>,
}

impl Finder<'_> {
    #[inline]
    fn note(&mut self, id: Id) {
        if self.arrays.contains(&id) {
            self.found.insert(id);
        }
    }
}

impl Sink for Finder<'_> {
    fn instance<const WIDTH: usize>(&mut self, _: u64, _: Id, class: Id, fields: &[u8]) {
        let offsets = self.offsets.get(&class).into_iter().flatten();
        let ids = offsets.filter_map(|&offset| id_at::<WIDTH>(fields.get(offset..)?));
        ids.for_each(|id| self.note(id));
    }

    fn object_array(&mut self, _: u64, _: Id, _: Id, _: u32) {}

    fn elements<const WIDTH: usize>(&mut self, ids: &[u8]) {
        ids.chunks_exact(WIDTH).filter_map(id_at::<WIDTH>).for_each(|id| self.note(id));
    }

    fn wants_elements(&self) -> bool {
        true
    }

    fn primitive_array(&mut self, _: u64, _: Id, _: Type, _: u32) {}

    fn other(&mut self, _: u64, _: Record) {}
}
