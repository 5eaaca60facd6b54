//! Which piles are suspects, and in what order.

use std::cmp::Reverse;

use itertools::Itertools;
use tenure_analysis::Role;
use tenure_heap::{ClassIndex, ClassKind, Object, Type};

use crate::describe::{Described, MAX_DISTANCE_OF_OWN, Origin};
use crate::growth::{Holder, MAX_DISTANCE, Placed};
use crate::members::MAX_PILES;
use crate::owners::OwnerName;
use crate::piles::Pile;
use crate::samples::{Chain, Chains, SAMPLES, Samples};
use crate::{Diagnosis, Kind, MemoryKind, Suspect};

/// A suspect has a tenth of the heap.
const MIN_PART: u64 = 10;
/// In a tiny heap the JVM's own tables reach a half, so there it takes this much, or three quarters.
const MIN_BYTES: u64 = 2 << 20;
/// Less than this is nobody's trouble, whatever its share.
const FLOOR: u64 = 4 << 10;
/// A framework's own tables reach this in an idle service, so there it takes this much, or half the heap.
const MIN_BYTES_OF_LIBRARY: u64 = 16 << 20;
/// The same for what a rule knows to be bounded.
const MIN_BYTES_OF_BOUNDED: u64 = 64 << 20;
const MIN_OUTSIDE_HEAP: u64 = 16 << 20;
/// For the order alone: what a platform thread's stack and a class in Metaspace cost, roughly.
const BYTES_PER_THREAD: u64 = 256 << 10;
const BYTES_PER_CLASS: u64 = 4 << 10;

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
    /// The most pressing first. Empty when nothing stands out.
    pub fn suspects(&self, failure: Option<MemoryKind>) -> Vec<Suspect> {
        let (total, mut chains) = (self.heap.reachable_total(), Chains::new(self.heap));
        let least = (total / MIN_PART).max(MIN_BYTES.min(total / 4 * 3)).max(FLOOR);
        let least_outside =
            if failure == Some(MemoryKind::Direct) { 1 } else { least.max(MIN_OUTSIDE_HEAP) };
        let buffers = self.inspector.direct_buffers();
        let outside = |objects: &[Object]| {
            let inside =
                buffers.iter().filter(|&&(buffer, _)| self.inspector.is_under(objects, buffer));
            inside.fold(0u64, |sum, &(_, bytes)| sum.saturating_add(bytes))
        };
        let sampled = if outside(&[Object::ROOT]) >= least_outside { &buffers[..] } else { &[] };
        let samples =
            [Samples::of_heap(self.heap, &mut chains), Samples::of_buffers(sampled, &mut chains)];
        let numerous = self.numerous(&mut chains);

        let mut piles = self.piles(&samples[0], &samples[1]);
        for (holder, chain) in &numerous {
            if !piles.iter().any(|pile| pile.holder == *holder) {
                let sample = self.place(chain, &samples[0], chain.objects.len());
                piles.extend(sample.map(|it| {
                    Pile::new(holder.clone(), vec![Placed { holder: holder.clone(), ..it }])
                }));
            }
        }
        let is_numerous = |pile: &Pile| numerous.iter().any(|(holder, _)| *holder == pile.holder);
        self.find_owners(&mut piles);
        let mut piles = self.merge_by_owner(piles);
        piles.retain(|pile| {
            pile.samples.len() as u64 >= SAMPLES / MIN_PART / 3 || is_numerous(pile)
        });
        piles.truncate(MAX_PILES);
        self.find_members(&mut piles);
        // Each step reads other columns of the index, which together would pass the peak of building it.
        self.heap.release_memory();
        if self.find_sharers(&mut piles, &mut chains) {
            self.find_members(&mut piles);
        }
        let mut piles = self.merge_sharers(piles);
        let stands_out = |pile: &Pile| {
            is_numerous(pile)
                || self.inspector.retained_by(&pile.objects) >= least
                || outside(&pile.objects) >= least_outside
        };
        piles.retain(|pile| stands_out(pile) && !self.is_filler(pile));
        self.separate(&mut piles);
        piles.retain(|pile| !pile.objects.is_empty() && stands_out(pile));

        let described = piles
            .iter()
            .map(|pile| (pile, self.describe(pile, outside(&pile.objects), least_outside)));
        let kept = described.filter(|(pile, it)| {
            failure.is_some() || is_numerous(pile) || is_unusual(pile, it, total)
        });
        let ordered =
            kept.sorted_by_key(|(pile, it)| Reverse(self.urgency(pile, &it.suspect, failure)));
        ordered.map(|(_, described)| described.suspect).collect()
    }

    /// The families that are suspects whether or not a sample came by, with a path to one of each.
    fn numerous(&self, chains: &mut Chains) -> Vec<(Holder<'h>, Chain)> {
        let threads = self.families.all.iter().enumerate();
        let threads = threads.map(|(number, family)| (Holder::Threads(number), family.threads[0]));
        let loaders = self.loaders.families.iter().enumerate().filter(|(_, it)| it.is_numerous());
        let loaders = loaders
            .map(|(number, it)| (Holder::Loaders(number), it.loaders[it.loaders.len() / 2].0));
        threads.chain(loaders).map(|(holder, object)| (holder, chains.to(object))).collect()
    }

    /// It also finds the heads, which for a pile with an owner include the way from that.
    fn merge_by_owner<'s>(&self, piles: Vec<Pile<'s, 'h>>) -> Vec<Pile<'s, 'h>> {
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
    fn merge_sharers<'s>(&self, piles: Vec<Pile<'s, 'h>>) -> Vec<Pile<'s, 'h>> {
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

    /// In a partial dump, an `int[]` that nothing refers to is most likely the collector's filler.
    fn is_filler(&self, pile: &Pile) -> bool {
        let object = pile.example().chain.objects[0];
        self.inspector.class(object).kind == ClassKind::Array(Type::Int)
            && !self.heap.is_strongly_held(object)
    }

    /// First what explains the error, and then what costs the process most.
    fn urgency(&self, pile: &Pile, suspect: &Suspect, failure: Option<MemoryKind>) -> (bool, u64) {
        let explains = match failure {
            Some(MemoryKind::Metaspace) => suspect.kind == Kind::ClassLoader,
            Some(MemoryKind::Direct) => suspect.kind == Kind::DirectBuffers,
            Some(MemoryKind::Threads) => suspect.kind == Kind::ManyThreads,
            Some(MemoryKind::Heap | MemoryKind::Unknown) => suspect.share >= 0.5,
            _ => false,
        };
        let elsewhere = match pile.holder {
            Holder::Threads(family) if !self.families.all[family].is_virtual => {
                suspect.count * BYTES_PER_THREAD
            }
            _ => suspect.loaders.as_ref().map_or(0, |loaders| loaders.classes * BYTES_PER_CLASS),
        };
        (explains, (suspect.retained + elsewhere).saturating_add(suspect.outside_heap))
    }
}

/// Whether a healthy service would not have it.
fn is_unusual(pile: &Pile, described: &Described, total: u64) -> bool {
    let suspect = &described.suspect;
    // A framework's many small tables add up under the field that holds its context; a leak has one large part.
    let largest_part = (total / SAMPLES + 1) * pile.main_samples().count() as u64;
    match (described.origin, suspect.kind) {
        (Origin::ByDesign, _) => suspect.retained >= MIN_BYTES_OF_BOUNDED,
        (Origin::KnownLeak, _) | (_, Kind::DirectBuffers) => true,
        (Origin::Application, _) if 3 * largest_part >= suspect.retained => true,
        _ => suspect.retained >= MIN_BYTES_OF_LIBRARY || 2 * largest_part >= total,
    }
}
