//! Finds what holds too much of the heap, and tells what kind of trouble it is.

mod holders;
mod loaders;
mod piles;
mod wording;

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::{Id, Object, RootKind};

pub use loaders::LeakedLoaders;

use crate::family::Family;
use crate::jdk::Role;
use crate::owner::{Owner, Owners};
use crate::show::ShownEntry;
use crate::{Allocated, Brief, ClassRow, Inspector, Path, Window};
use loaders::Loaders;
use piles::Pile;

const MAX_CONTENTS: usize = 5;
const MAX_SAMPLES: usize = 3;
const MAX_SITES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One field or root holds it.
    SingleHolder,
    /// Small objects of one class, which add up.
    ManyInstances,
    /// Several fields hold it, so that no one of them retains it.
    JointlyHeld,
    ClassLoader,
    ThreadLocal,
    ThreadStack,
    FinalizerQueue,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Suspect {
    pub kind: Kind,
    pub headline: String,
    pub remarks: Vec<String>,
    /// Of the largest of the objects.
    pub id: Id,
    #[serde(flatten)]
    pub family: Family,
    /// How many like objects the suspect stands for.
    pub count: u64,
    pub retained: u64,
    /// Of all that is reachable, from 0 to 1.
    pub share: f64,
    /// The field or root on `path` that holds it, looking through collections.
    pub holder: String,
    /// Every field or root that holds it, or else the object it belongs to, which `shared` names.
    pub held_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<Brief>,
    /// To where the bytes pile up; for many objects, to one of them.
    pub path: Path,
    /// The collection or array in which the bytes pile up.
    pub collection: Option<Brief>,
    /// Some of that collection's entries.
    pub samples: Vec<ShownEntry>,
    /// What it retains, by class.
    pub contents: Vec<ClassRow>,
    /// Who allocated what it retains, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
    /// Only soft or weak references hold most of its bytes.
    pub weakly_held: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loaders: Option<LeakedLoaders>,
    /// The objects that wait for the finalizer thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer_backlog: Option<u64>,
}

/// A pile with its path, before it is described.
struct Candidate {
    pile: Pile,
    path: Path,
    retained: u64,
}

impl Inspector<'_> {
    /// The largest first. Empty when nothing stands out.
    pub fn suspects(&self) -> Vec<Suspect> {
        let loaders = Loaders::new(self);
        let mut piles = piles::find(self);
        piles.extend(loaders.copies_outside(&piles));
        let mut candidates = self.merge_like(piles);
        candidates.sort_by_key(|candidate| Reverse(candidate.retained));
        let mut owners = Owners::new(self);
        let holders = holders::of(
            self,
            &mut owners,
            &candidates.iter().map(|candidate| &candidate.pile).collect::<Vec<_>>(),
        );
        let leaks = loaders.leaks(candidates.iter().map(|it| (&it.pile, it.retained)));
        // Objects that add up but have no holder in common are just a common class.
        let held = candidates.into_iter().zip(holders).zip(leaks);
        held.filter(|((_, holders), _)| !holders.owners.is_empty())
            .map(|((candidate, holders), leak)| {
                self.describe(candidate, holders, leak, &mut owners)
            })
            .collect()
    }

    /// The fields and roots that hold each group of objects, of which none dominates another.
    pub(crate) fn held_by(&self, groups: impl Iterator<Item = Vec<Object>>) -> Vec<Vec<String>> {
        let piles: Vec<_> = groups
            .map(|objects| Pile {
                example: objects[0],
                entry: objects[0],
                objects,
                is_crowd: false,
            })
            .collect();
        let holders = holders::of(self, &mut Owners::new(self), &piles.iter().collect::<Vec<_>>());
        holders
            .into_iter()
            .map(|holders| holders.owners.into_iter().map(|owner| owner.name).collect())
            .collect()
    }

    fn is_mostly_weakly_held(&self, pile: &Pile, retained: u64) -> bool {
        let (heap, reach) = (self.heap, self.heap.reach());
        let weak = pile
            .objects
            .iter()
            .flat_map(|&object| heap.retained_objects(object))
            .filter(|&object| !heap.is_strongly_held(object));
        let is_inferred = || heap.inferred_root(self.chain_to(pile.example)[0]).is_some();
        let may_be = !reach.roots_guessed && 2 * (reach.soft.bytes + reach.weak.bytes) > retained;
        may_be
            && !is_inferred()
            && 2 * weak.map(|object| heap.shallow(object)).sum::<u64>() > retained
    }

    /// Joins piles with like paths, such as the same `ThreadLocal` in several threads.
    fn merge_like(&self, piles: Vec<Pile>) -> Vec<Candidate> {
        let mut merged: Vec<Candidate> = Vec::new();
        for pile in piles {
            let path = self.path(pile.example);
            let is_like = |other: &&mut Candidate| {
                self.label(other.pile.objects[0]) == self.label(pile.objects[0])
                    && other.path.signature() == path.signature()
            };
            match merged.iter_mut().find(is_like) {
                Some(like) => {
                    like.pile.objects =
                        self.outermost([&like.pile.objects[..], &pile.objects].concat())
                }
                None => merged.push(Candidate { pile, path, retained: 0 }),
            }
        }
        merged
            .iter_mut()
            .for_each(|candidate| candidate.retained = self.retained_by(&candidate.pile.objects));
        merged
    }

    fn describe(
        &self,
        candidate: Candidate,
        holders: holders::Holders,
        leaked: Option<LeakedLoaders>,
        owners: &mut Owners,
    ) -> Suspect {
        let Candidate { pile, mut path, retained } = candidate;
        // Many JNI roots have many creators, and the example's may be a rare one.
        if path.root.created_by.is_some() && self.heap.holder(pile.entry).is_none() {
            path.root.created_by = self.creators(&pile.objects);
        }
        let heap = self.heap;
        let is_collection =
            |&object: &Object| self.storage(object).is_some() || heap.array(object).is_some();
        let many = pile.is_crowd && self.role(pile.objects[0]) != Role::Thread;
        let collection = if many {
            Some(owners.outermost(pile.example)).filter(|&outer| outer != pile.example)
        } else {
            Some(pile.example)
        };
        let collection = collection.filter(is_collection);
        let kind = kind(&pile, &path, &holders.owners, leaked.is_some());
        let queue = || {
            heap.instance(self.system_static("java.lang.ref.Finalizer", "queue")?)?
                .integer("queueLength")
        };
        let suspect = Suspect {
            kind,
            headline: String::new(),
            remarks: Vec::new(),
            id: heap.id(if pile.is_crowd { pile.entry } else { pile.example }),
            family: self.family(&pile.objects),
            count: pile.objects.len() as u64,
            retained,
            share: retained as f64 / heap.reachable_total().max(1) as f64,
            holder: owners.of(pile.example).name,
            held_by: holders.owners.into_iter().map(|owner| owner.name).collect(),
            shared: holders.shared.map(|object| self.brief(object)),
            path: if pile.objects.len() > 1 { path.generalized() } else { path },
            collection: collection.map(|collection| self.brief(collection)),
            samples: collection
                .map(|collection| self.shown_entries(collection, Window::first(MAX_SAMPLES)))
                .unwrap_or_default(),
            contents: self.class_rows(heap.retained_by_class(&pile.objects), MAX_CONTENTS),
            allocated: self.allocated(&pile.objects, MAX_SITES),
            weakly_held: self.is_mostly_weakly_held(&pile, retained),
            loaders: leaked,
            finalizer_backlog: (kind == Kind::FinalizerQueue)
                .then(queue)
                .flatten()
                .and_then(|length| u64::try_from(length).ok()),
        };
        Suspect {
            headline: wording::headline(&suspect),
            remarks: wording::remarks(&suspect),
            ..suspect
        }
    }
}

fn kind(pile: &Pile, path: &Path, owners: &[Owner], leaks_loaders: bool) -> Kind {
    let passes = |prefix: &str| path.steps.iter().any(|step| step.class.starts_with(prefix));
    let by_static = path.steps.iter().any(|step| step.is_static);
    if leaks_loaders {
        Kind::ClassLoader
    } else if path.steps.iter().any(|step| step.class == "java.lang.ref.Finalizer") {
        Kind::FinalizerQueue
    } else if passes("java.lang.ThreadLocal$ThreadLocalMap") {
        Kind::ThreadLocal
    } else if owners.iter().filter(|owner| owner.is_field).count() > 1 {
        Kind::JointlyHeld
    } else if matches!(path.root.kind, RootKind::JavaFrame | RootKind::JniLocal) && !by_static {
        Kind::ThreadStack
    } else if pile.is_crowd {
        Kind::ManyInstances
    } else {
        Kind::SingleHolder
    }
}
