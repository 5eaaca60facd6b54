//! Piles that are parts of one leak become one.

use std::cmp::Reverse;

use itertools::Itertools;
use tenure_analysis::Role;
use tenure_heap::{ClassIndex, Object};

use crate::Diagnosis;
use crate::describe::MAX_DISTANCE_OF_OWN;
use crate::growth::{Holder, MAX_DISTANCE};
use crate::owners::OwnerName;
use crate::piles::Pile;

/// Piles with equal keys are one leak.
#[derive(PartialEq)]
enum Key<'h> {
    Owner(OwnerName<'h>, Option<Object>),
    /// The fields of one object that lead into one linked structure, as its head and its tail do.
    Ends(Object, ClassIndex),
    /// The fields of one class of a library.
    Parts(ClassIndex),
    Holder(Holder<'h>),
}

impl<'h> Diagnosis<'_, 'h> {
    /// It also finds the heads, which for a pile with an owner include the way from that.
    pub fn merge_by_owner<'s>(&self, piles: Vec<Pile<'s, 'h>>) -> Vec<Pile<'s, 'h>> {
        let mut merged: Vec<(Key, Pile)> = Vec::new();
        for mut pile in piles {
            let example = pile.example();
            // A far owner leads to much else, which is no part of this leak.
            let is_near = pile.owner.as_ref().is_some_and(|owner| owner.distance <= MAX_DISTANCE);
            let is_plain = is_near && pile.holder.is_plain();
            let parent =
                example.chain.holder(example.head).filter(|&it| self.heap.as_class(it).is_none());
            let head = example.chain.objects[example.head];
            let is_node = example.head == example.container
                && self.inspector.role(head) == Role::Data
                && !self.heap.dominates(head, example.chain.last());
            let key = match (&pile.owner, &pile.holder, parent) {
                (Some(owner), Holder::Field(_), _) if is_node && owner.way[1] == head => {
                    Key::Ends(owner.way[0], self.heap.class_of(head))
                }
                (Some(owner), ..) if is_plain => {
                    let is_method = matches!(owner.name, OwnerName::Method(_));
                    Key::Owner(owner.name, is_method.then(|| owner.way[1]))
                }
                (_, Holder::Field(_), Some(parent)) => Key::Parts(self.heap.class_of(parent)),
                _ => Key::Holder(pile.holder.clone()),
            };
            pile.heads = self.heads(&pile);
            for (field, node) in self.other_ends(&pile) {
                pile.heads.push(node);
                pile.other_ends.push(field);
            }
            pile.heads.extend(pile.owner.iter().filter(|_| is_plain).flat_map(|it| &it.way[1..]));
            pile.heads.sort_unstable();
            pile.heads.dedup();
            match merged.iter_mut().find(|(other, _)| *other == key) {
                Some((_, like)) => like.absorb(pile),
                None => merged.push((key, pile)),
            }
        }
        let piles = merged.into_iter().map(|(_, pile)| pile);
        piles.sorted_by_key(|pile| Reverse(pile.samples.len())).collect()
    }

    /// An index over another pile's entries is a part of that leak.
    pub fn merge_sharers<'s>(&self, piles: Vec<Pile<'s, 'h>>) -> Vec<Pile<'s, 'h>> {
        let shares = |pile: &Pile<'s, 'h>, with: &Pile<'s, 'h>| {
            let owner = with.owner.as_ref().map(|owner| owner.name);
            let is_its =
                |&it| Holder::Field(it) == with.holder || Some(OwnerName::Field(it)) == owner;
            pile.shared.is_none() && pile.sharers.iter().any(is_its)
        };
        let mut merged: Vec<Pile> = Vec::new();
        for pile in piles {
            let Some(larger) = merged.iter_mut().find(|it| shares(it, &pile) || shares(&pile, it))
            else {
                merged.push(pile);
                continue;
            };
            // What a library keeps for the entries of the application's own collection is theirs.
            let distance = |it: &Pile| it.owner.as_ref().map_or(usize::MAX, |owner| owner.distance);
            let is_far = distance(larger) > MAX_DISTANCE_OF_OWN;
            let other = if is_far && distance(&pile) < distance(larger) {
                std::mem::replace(larger, pile)
            } else {
                pile
            };
            if let (Some(OwnerName::Field(field)), false) =
                (other.owner.as_ref().map(|it| it.name), is_far)
            {
                larger.sharers.extend((!larger.sharers.contains(&field)).then_some(field));
            }
            larger.absorb(other);
            larger.objects = self.inspector.outermost(std::mem::take(&mut larger.objects));
        }
        merged
    }
}
