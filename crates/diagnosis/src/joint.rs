//! The other fields that hold a pile. The dominator tree cannot tell them.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenure_analysis::Role;
use tenure_heap::{Link, Object};

use crate::Diagnosis;
use crate::growth::{Field, Holder, Placed};
use crate::owners::OwnerName;
use crate::piles::Pile;
use crate::samples::Chains;

/// So many of a pile's entries are asked who holds them.
const ASKED: usize = 32;
const MAX_REFERRERS: usize = 32;
const MAX_SHARERS: usize = 3;
/// A smaller part of a pile changes little about what a fix frees.
const MIN_SHARE: f64 = 0.15;

impl<'h> Diagnosis<'_, 'h> {
    /// For all piles at once, since finding referrers reads the whole graph.
    ///
    /// The collection of each of the application's sharers becomes a head. Tells whether any did.
    pub fn find_sharers(&self, piles: &mut [Pile<'_, 'h>], chains: &mut Chains) -> bool {
        let asked =
            piles.iter().map(|it| (self.shared_entries(it), self.entrances(it))).collect_vec();
        let objects =
            asked.iter().flat_map(|((entries, _), entrances)| entries.iter().chain(entrances));
        let referrers = self.inspector.referrers_of(&objects.copied().collect_vec());
        let fields = piles.iter().filter_map(|pile| match pile.owner.as_ref()?.name {
            OwnerName::Field(field) => Some(pile.heads.iter().map(move |&head| (head, field))),
            OwnerName::Method(_) => None,
        });
        let owners: FxHashMap<_, _> = fields.flatten().collect();
        let mut has_new_heads = false;
        for (pile, ((entries, share), entrances)) in piles.iter_mut().zip(asked) {
            let links = |object: &Object| {
                let is_outside = |link: &&Link| {
                    !link.strength.is_weak()
                        && self.heap.is_strongly_held(link.from)
                        && !self.inspector.is_under(&pile.objects, link.from)
                };
                referrers.get(object).into_iter().flatten().filter(is_outside).take(MAX_REFERRERS)
            };
            let votes = entries.iter().flat_map(|entry| {
                let fields =
                    links(entry).filter_map(|link| self.sharing_field(link, pile, &owners, chains));
                fields.unique().collect_vec()
            });
            let votes = votes.collect_vec();
            let fields = crate::ranked(votes.iter().map(|&(field, _)| field)).into_iter();
            let mut sharers = fields
                .filter(|&(_, votes)| 4 * votes >= entries.len())
                .map(|it| it.0)
                .collect_vec();
            let mut partly_shared = None;
            if share < 0.5 {
                partly_shared =
                    sharers.drain(..).find(|field| field.is_own).map(|field| (field, share));
            }
            // A field of each of many objects has no one collection.
            let heads =
                crate::ranked(votes).into_iter().filter(|&(_, votes)| 4 * votes >= entries.len());
            let heads = heads
                .filter_map(|((field, head), _)| head.filter(|_| field.is_own && share >= 0.5))
                .collect_vec();
            let mut shared = None;
            // Instance fields that share a service are its users, and the leak is not theirs.
            for (&entrance, is_head) in entrances.iter().zip([true, false]) {
                let fields = links(&entrance).flat_map(|link| self.direct_fields(link));
                let fields = fields.filter(|it| it.is_own && (is_head || it.is_static));
                let fields = fields.unique().collect_vec();
                if sharers.is_empty() && (2..=MAX_SHARERS).contains(&fields.len()) {
                    (sharers, shared) = (fields, Some(entrance));
                }
            }
            let owner = pile.owner.as_ref().map(|owner| owner.name);
            sharers.retain(|&it| {
                Some(OwnerName::Field(it)) != owner && Holder::Field(it) != pile.holder
            });
            sharers.truncate(MAX_SHARERS);
            (pile.sharers, pile.shared) = (sharers, shared);
            pile.partly_shared =
                partly_shared.filter(|&(it, _)| Some(OwnerName::Field(it)) != owner);
            has_new_heads |= !heads.is_empty();
            pile.heads = pile.heads.iter().copied().chain(heads).sorted().dedup().collect();
        }
        has_new_heads
    }

    /// Some entries that the heads do not dominate, and the share of the bytes that such entries have.
    fn shared_entries(&self, pile: &Pile) -> (Vec<Object>, f64) {
        if !pile.holder.is_plain() {
            return (Vec::new(), 0.0);
        }
        let heads = self.inspector.outermost(pile.heads.clone());
        let entry = |sample: &Placed| {
            let (objects, last) = (&sample.chain.objects, sample.chain.last());
            (!self.inspector.is_under(&heads, last)).then_some(())?;
            objects[sample.growth..].iter().copied().find(|&it| self.heap.dominates(it, last))
        };
        let entries = pile.samples.iter().filter_map(entry).collect_vec();
        let stride = entries.len().div_ceil(ASKED).max(1);
        let share = entries.len() as f64 / pile.samples.len() as f64;
        (entries.into_iter().step_by(stride).filter(|_| share >= MIN_SHARE).collect(), share)
    }

    /// The head that the application's field holds, and the object that has the field.
    fn entrances(&self, pile: &Pile) -> Vec<Object> {
        let is_single = matches!(pile.holder, Holder::Field(field) if field.is_own);
        let way = pile.owner.iter().filter(|_| is_single).flat_map(|it| it.way[..2].iter().rev());
        way.copied().filter(|&it| self.inspector.role(it) != Role::Class).collect()
    }

    fn direct_fields(&self, link: &Link) -> Vec<Field<'h>> {
        let vias = self.inspector.vias(link.from, link.to).into_iter();
        vias.filter_map(|via| self.field_of(link.from, via)).collect()
    }

    /// The field that keeps an entry by this reference, unless that comes from the pile's own structure.
    /// Where that field has no pile, it also gives what the field holds.
    ///
    /// `owners` has the field that owns each head of the other piles.
    fn sharing_field(
        &self,
        link: &Link,
        pile: &Pile,
        owners: &FxHashMap<Object, Field<'h>>,
        chains: &mut Chains,
    ) -> Option<(Field<'h>, Option<Object>)> {
        let mut chain = chains.to(link.from);
        let is_inside = chain.objects.iter().any(|it| pile.heads.binary_search(it).is_ok());
        if is_inside || self.inspector.role(link.from) == Role::Thread {
            return None;
        }
        if let Some(&owner) = chain.objects.iter().rev().find_map(|it| owners.get(it)) {
            return Some((owner, None));
        }
        chain.objects.push(link.to);
        let first = self.first_place(&chain.objects).min(chain.objects.len() - 1);
        let container = self.container(&chain, first, chain.objects.len() - 1);
        match self.holder_above(&chain, first, container) {
            (Holder::Field(field), head) => Some((field, Some(chain.objects[head]))),
            _ => None,
        }
    }
}
