//! The fields that hold a suspect. The dominator tree cannot tell, where there are several.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tenure_heap::{Link, Object};

use super::piles::Pile;
use crate::Inspector;
use crate::jdk::Role;
use crate::owner::{Owner, Owners};

/// Of a crowd, so many are asked who holds them.
const SAMPLE: usize = 64;
const MAX_REFERRERS: usize = 32;
const MAX_OWNERS: usize = 4;

pub(super) struct Holders {
    /// Empty if no owner holds half of a crowd.
    pub owners: Vec<Owner>,
    /// The object that the owners hold, if it is not the pile itself.
    pub shared: Option<Object>,
}

/// For all piles at once, since finding referrers reads the whole graph.
pub(super) fn of(inspector: &Inspector, owners: &mut Owners, piles: &[&Pile]) -> Vec<Holders> {
    let samples: Vec<Vec<Object>> = piles.iter().map(|pile| sample(inspector, pile)).collect();
    let mut asked = samples.concat();
    asked.extend(piles.iter().map(|pile| pile.entry));
    let mut referrers = FxHashMap::<Object, Vec<Link>>::default();
    if !asked.is_empty() {
        inspector
            .heap
            .referrers(&asked)
            .into_iter()
            .for_each(|link| referrers.entry(link.to).or_default().push(link));
    }
    let mut owners_of = |object: Object, inside: &[Object]| {
        let heap = inspector.heap;
        let holds = |link: &&Link| match heap.is_strongly_held(object) {
            true => heap.is_strongly_held(link.from) && !link.strength.is_weak(),
            false => heap.is_reachable(link.from),
        };
        let outside = referrers
            .get(&object)
            .into_iter()
            .flatten()
            .filter(holds)
            .filter(|link| !inspector.is_under(inside, link.from));
        let mut found = vec![owners.of(object)];
        outside
            .take(MAX_REFERRERS)
            .for_each(|link| found.extend(owners.through(link.from, object)));
        found.sort_unstable();
        found.dedup();
        found
    };
    let holders = |(pile, sample): (&&Pile, &Vec<Object>)| {
        if inspector.role(pile.objects[0]) == Role::Thread {
            return Holders { owners: owners_of(pile.example, &[pile.example]), shared: None };
        }
        let of_entry = owners_of(pile.entry, &[pile.entry]);
        // What an inner class or a lambda captures points back at a service; it does not keep the data.
        let is_declared = |owner: &&Owner| {
            owner.is_field
                && owner.name.rsplit('.').next().is_some_and(|field| !field.contains('$'))
        };
        let fields = of_entry.iter().filter(is_declared).count();
        if pile.objects.len() == 1
            && pile.entry != pile.example
            && (2..MAX_OWNERS).contains(&fields)
        {
            return Holders { owners: of_entry, shared: Some(pile.entry) };
        }
        let mut votes = FxHashMap::<Owner, usize>::default();
        sample
            .iter()
            .flat_map(|&object| owners_of(object, &pile.objects))
            .for_each(|owner| *votes.entry(owner).or_default() += 1);
        let mut votes: Vec<_> =
            votes.into_iter().filter(|(_, votes)| 4 * votes >= sample.len()).collect();
        votes.sort_by_key(|(owner, votes)| (Reverse(*votes), !owner.is_field, owner.name.clone()));
        let has_majority =
            !pile.is_crowd || votes.first().is_some_and(|(_, votes)| 2 * votes >= sample.len());
        Holders {
            owners: votes
                .into_iter()
                .map(|(owner, _)| owner)
                .take(if has_majority { MAX_OWNERS } else { 0 })
                .collect(),
            shared: None,
        }
    };
    piles.iter().zip(&samples).map(holders).collect()
}

/// Objects at even distances through the pile's bytes, so that a large one may come twice.
fn sample(inspector: &Inspector, pile: &Pile) -> Vec<Object> {
    if let [object] = pile.objects[..] {
        return vec![object];
    }
    let (stride, mut passed, mut sample) =
        (inspector.retained_by(&pile.objects).div_ceil(SAMPLE as u64).max(1), 0, Vec::new());
    for &object in &pile.objects {
        passed += inspector.heap.retained(object);
        sample.resize(passed.div_ceil(stride) as usize, object);
    }
    sample
}
