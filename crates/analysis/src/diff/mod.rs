//! What grew between two heaps, and under which holder.

mod descent;
mod meter;
mod ranking;
pub mod steady;
mod steps;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::{Amount, ClassIndex, Id, Object};

use crate::jdk::stable_name;
use crate::{Family, Inspector, Path, Summary};
use descent::{Grown, Pair};
use meter::Meter;
use ranking::Ranked;

const DESCRIBING: &str = "Describing the holders";
const MAX_ADDED: usize = 5;
/// Of more collections than this in one field, the entries are not summed.
const MAX_MEASURED: usize = 20_000;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diff {
    pub old: Summary,
    pub new: Summary,
    /// Of the reachable instances and arrays.
    pub objects_delta: i64,
    pub bytes_delta: i64,
    /// The one that explains most comes first.
    pub holders: Vec<GrownHolder>,
    /// The classes whose reachable instances changed, the most growth first.
    pub classes: Vec<ClassChange>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GrownHolder {
    /// The field or root, looking through collections.
    pub field: String,
    /// Every field or root that holds it.
    pub held_by: Vec<String>,
    /// Of the largest object there, in the new heap.
    pub id: Id,
    #[serde(flatten)]
    pub family: Family,
    pub path: Path,
    pub retained_before: u64,
    pub retained_after: u64,
    pub retained_delta: i64,
    /// The part of `retained_delta` that lies outside the holders in `includes`.
    pub own_delta: i64,
    /// The `field` of each other holder that it retains.
    pub includes: Vec<String>,
    /// How many objects have this path.
    pub count_before: u64,
    pub count_after: u64,
    /// An array's length or a collection's size.
    pub length_before: Option<u64>,
    pub length_after: Option<u64>,
    /// What it retains more of.
    pub added: Vec<ClassChange>,
}

/// Classes match by name, less what differs between runs; so the copies in several loaders are one row.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ClassChange {
    pub name: String,
    /// Of one of the classes, in the new heap if it is there.
    pub loader: Id,
    pub count_before: u64,
    pub count_after: u64,
    pub count_delta: i64,
    pub shallow_before: u64,
    pub shallow_after: u64,
    pub shallow_delta: i64,
}

/// `limit` bounds the holders. One that grew by `min_growth` is found even if that is a small part of all growth.
pub fn compare<'h>(
    old: &Inspector<'h>,
    new: &Inspector<'h>,
    limit: usize,
    min_growth: Option<u64>,
) -> Diff {
    let progress = new.progress;
    let sides = Pair { old, new };
    let (before, after) = (old.heap.reach().reachable, new.heap.reach().reachable);
    let live = sides.map(|side| {
        side.heap
            .classes()
            .iter()
            .map(|(class, _)| (class, side.heap.class_use(class).live))
            .collect()
    });
    let mut grown = descent::grown_holders(
        sides,
        min_growth,
        &Meter::new(progress, before.count + after.count),
    );
    grown.truncate(limit);
    let count = grown.len() as u64;
    progress(DESCRIBING, 0, count);
    let held_by = new.held_by(grown.iter().map(|ranked| ranked.grown.objects.new.clone()));
    Diff {
        old: old.summary(),
        new: new.summary(),
        objects_delta: delta(before.count, after.count),
        bytes_delta: delta(before.bytes, after.bytes),
        holders: grown
            .into_iter()
            .zip(held_by)
            .zip(0..)
            .map(|((grown, held_by), done)| {
                progress(DESCRIBING, done, count);
                holder(sides, grown, held_by)
            })
            .collect(),
        classes: class_changes(sides, live),
    }
}

fn holder(sides: Pair<&Inspector>, ranked: Ranked, held_by: Vec<String>) -> GrownHolder {
    let Ranked { grown, example, field, own_growth, includes } = ranked;
    let Grown { objects, counts, retained } = grown;
    let objects = sides.zip(objects.as_ref());
    let lengths = objects.map(|(side, objects)| length(side, objects));
    let mut added =
        class_changes(sides, objects.map(|(side, objects)| side.heap.retained_by_class(objects)));
    added.retain(|class| class.shallow_delta > 0);
    added.truncate(MAX_ADDED);
    GrownHolder {
        field,
        held_by,
        id: sides.new.heap.id(example),
        family: sides.new.family(objects.new.1),
        path: sides.new.path(example).generalized(),
        retained_before: retained.old,
        retained_after: retained.new,
        retained_delta: delta(retained.old, retained.new),
        own_delta: own_growth,
        includes,
        count_before: counts.old as u64,
        count_after: counts.new as u64,
        length_before: lengths.new.and(lengths.old),
        length_after: lengths.new,
        added,
    }
}

fn length(side: &Inspector, objects: &[Object]) -> Option<u64> {
    let of_one = |&object| {
        side.size(object).or_else(|| Some(side.heap.array(object)?.length_in_jvm().into()))
    };
    (objects.len() <= MAX_MEASURED).then(|| objects.iter().map(of_one).sum())?
}

fn class_changes(
    sides: Pair<&Inspector>,
    amounts: Pair<Vec<(ClassIndex, Amount)>>,
) -> Vec<ClassChange> {
    let mut by_name = FxHashMap::<String, (Id, [Amount; 2])>::default();
    for (number, (side, amounts)) in
        [(sides.old, amounts.old), (sides.new, amounts.new)].into_iter().enumerate()
    {
        for (class, amount) in amounts.into_iter().filter(|(_, amount)| amount.count > 0) {
            let class = &side.heap.classes()[class];
            let (loader, sums) = by_name.entry(stable_name(&class.name)).or_default();
            *loader = class.loader;
            sums[number] += amount;
        }
    }
    let change = |(name, (loader, [before, after])): (String, (Id, [Amount; 2]))| ClassChange {
        name,
        loader,
        count_before: before.count,
        count_after: after.count,
        count_delta: delta(before.count, after.count),
        shallow_before: before.bytes,
        shallow_after: after.bytes,
        shallow_delta: delta(before.bytes, after.bytes),
    };
    let mut changes: Vec<_> = by_name
        .into_iter()
        .filter(|(_, (_, [before, after]))| before != after)
        .map(change)
        .collect();
    changes.sort_by_cached_key(|change| (Reverse(change.shallow_delta), change.name.clone()));
    changes
}

fn delta(before: u64, after: u64) -> i64 {
    after.wrapping_sub(before) as i64
}
