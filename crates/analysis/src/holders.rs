//! The fields that hold a group of objects. The dominator tree cannot tell, where there are several.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tenure_heap::{Link, Object};

use crate::Inspector;
use crate::owner::{Owner, Owners};

/// Of a group, so many objects are asked who holds them.
const SAMPLE: usize = 64;
const MAX_REFERRERS: usize = 32;
const MAX_OWNERS: usize = 4;

impl Inspector<'_> {
    /// The fields and roots that hold each group of objects, of which none dominates another.
    ///
    /// It takes all groups at once, since finding referrers reads the whole graph.
    pub(crate) fn held_by(&self, groups: impl Iterator<Item = Vec<Object>>) -> Vec<Vec<String>> {
        let heap = self.heap;
        let groups: Vec<_> = groups.map(|group| (self.spread(&group, SAMPLE), group)).collect();
        let asked: Vec<_> = groups.iter().flat_map(|(sample, _)| sample).copied().collect();
        let referrers = self.referrers_of(&asked);
        let mut owners = Owners::new(self);
        let mut owners_of = |object: Object, inside: &[Object]| {
            let holds = |link: &&Link| match heap.is_strongly_held(object) {
                true => heap.is_strongly_held(link.from) && !link.strength.is_weak(),
                false => heap.is_reachable(link.from),
            };
            let links = referrers.get(&object).into_iter().flatten().filter(holds);
            let mut found = vec![owners.of(object)];
            for link in links.filter(|link| !self.is_under(inside, link.from)).take(MAX_REFERRERS) {
                found.extend(owners.through(link.from, object));
            }
            found.sort_unstable();
            found.dedup();
            found
        };
        let names = |(sample, group): &(Vec<Object>, Vec<Object>)| {
            let mut votes = FxHashMap::<Owner, usize>::default();
            for owner in sample.iter().flat_map(|&object| owners_of(object, group)) {
                *votes.entry(owner).or_default() += 1;
            }
            let mut votes: Vec<_> =
                votes.into_iter().filter(|(_, votes)| 4 * votes >= sample.len()).collect();
            votes.sort_by_key(|(it, votes)| (Reverse(*votes), !it.is_field, it.name.clone()));
            votes.into_iter().take(MAX_OWNERS).map(|(owner, _)| owner.name).collect()
        };
        groups.iter().map(names).collect()
    }

    /// The references to each of the objects. It reads the whole graph, unless there are no objects.
    pub fn referrers_of(&self, objects: &[Object]) -> FxHashMap<Object, Vec<Link>> {
        let mut referrers = FxHashMap::<Object, Vec<Link>>::default();
        if !objects.is_empty() {
            for link in self.heap.referrers(objects) {
                referrers.entry(link.to).or_default().push(link);
            }
        }
        referrers
    }

    /// Objects at even distances through the retained bytes, so that a large one may come twice.
    fn spread(&self, objects: &[Object], count: usize) -> Vec<Object> {
        if let [object] = *objects {
            return vec![object];
        }
        let stride = self.retained_by(objects).div_ceil(count as u64).max(1);
        let (mut passed, mut sample) = (0, Vec::new());
        for &object in objects {
            passed += self.heap.retained(object);
            sample.resize(passed.div_ceil(stride) as usize, object);
        }
        sample
    }
}
