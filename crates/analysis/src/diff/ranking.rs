//! Shares the growth out among the holders that grew, so that no byte is listed twice.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use tenure_heap::Object;

use super::delta;
use super::descent::{Grown, Pair};
use crate::Inspector;
use crate::owner::Owners;

/// A holder is left out if less than this part of its growth lies outside the holders that it retains.
const MIN_OWN_PART: i64 = 5;

pub(super) struct Ranked {
    pub grown: Grown,
    /// The largest of its objects in the new heap.
    pub example: Object,
    pub field: String,
    /// Its growth outside the holders that it retains.
    pub own_growth: i64,
    /// The fields of those holders.
    pub includes: Vec<String>,
}

impl Ranked {
    fn growth(&self) -> i64 {
        delta(self.grown.retained.old, self.grown.retained.new)
    }
}

/// The holders with at least `min_growth` of their own, the most first.
pub(super) fn rank(sides: Pair<&Inspector>, grown: Vec<Grown>, min_growth: i64) -> Vec<Ranked> {
    let mut owners = Owners::new(sides.new);
    let named = |grown: Grown| {
        let example = sides.new.heap.largest(grown.objects.new.iter().copied(), 1)[0];
        let field = owners.of(example).name;
        Ranked { grown, example, field, own_growth: 0, includes: Vec::new() }
    };
    let mut holders: Vec<_> = grown.into_iter().map(named).collect();
    share_out(sides, &mut holders);
    holders.retain(|it| it.own_growth >= min_growth.max(it.growth() / MIN_OWN_PART));

    // A map and the lists in it belong to one field, and the map's growth includes theirs.
    let is_repeat = |inner: &&Ranked| {
        holders.iter().any(|outer| {
            outer.field == inner.field
                && outer.example != inner.example
                && sides.new.is_under(&outer.grown.objects.new, inner.example)
        })
    };
    let repeats: Vec<_> = holders.iter().filter(is_repeat).map(|it| it.example).collect();
    holders.retain(|holder| !repeats.contains(&holder.example));

    share_out(sides, &mut holders);
    holders.sort_by_key(|holder| Reverse(holder.own_growth));
    holders
}

fn share_out(sides: Pair<&Inspector>, holders: &mut [Ranked]) {
    let old = nested(sides.old, holders.iter().map(|it| &it.grown.objects.old[..]));
    let new = nested(sides.new, holders.iter().map(|it| &it.grown.objects.new[..]));
    for (place, (old, new)) in old.into_iter().zip(new).enumerate() {
        let mut includes: Vec<_> = new.groups.iter().map(|&it| holders[it].field.clone()).collect();
        includes.sort_unstable();
        includes.dedup();
        let holder = &mut holders[place];
        holder.own_growth = holder.growth() - delta(old.bytes, new.bytes).max(0);
        holder.includes = includes;
    }
}

/// What one group of objects retains of other groups.
#[derive(Clone, Default)]
struct Nested {
    bytes: u64,
    groups: FxHashSet<usize>,
}

/// Charges each object to the group of the nearest object that dominates it.
fn nested<'a>(
    side: &Inspector,
    groups: impl ExactSizeIterator<Item = &'a [Object]>,
) -> Vec<Nested> {
    let mut nested = vec![Nested::default(); groups.len()];
    let members = groups.enumerate().map(|(group, all)| all.iter().map(move |&it| (it, group)));
    let mut above: Vec<(Object, usize)> = Vec::new();
    // Each group is sorted, and in that order dominators come first.
    for (object, group) in itertools::kmerge(members) {
        while above.pop_if(|&mut (outer, _)| !side.heap.dominates(outer, object)).is_some() {}
        if let Some(&(_, outer_group)) = above.last().filter(|&&(outer, _)| outer != object) {
            nested[outer_group].bytes += side.heap.retained(object);
            nested[outer_group].groups.insert(group);
        }
        above.push((object, group));
    }
    nested
}
