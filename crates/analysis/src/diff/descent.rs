//! Walks two heaps in step from their roots, matching objects by their paths.
//!
//! A group is all the objects that one path leads to, with any index. Addresses play no part.

use rustc_hash::FxHashSet;
use tenure_heap::{ClassIndex, Object};

use super::delta;
use super::meter::Meter;
use super::ranking::{Ranked, rank};
use super::steps::{Steps, by_classes, by_fields, starts, with_linked};
use crate::Inspector;
use crate::jdk::stable_name;

/// The fields of so many objects in a group are read; past that, what they hold is matched by class.
const MAX_READ: usize = 20_000;
const DEEPEST: usize = 48;

#[derive(Clone, Copy, Default)]
pub(super) struct Pair<T> {
    pub old: T,
    pub new: T,
}

impl<T: Send> Pair<T> {
    /// Works on both sides at once.
    pub fn map<U: Send>(self, work: impl Fn(T) -> U + Sync) -> Pair<U> {
        let (old, new) = rayon::join(|| work(self.old), || work(self.new));
        Pair { old, new }
    }

    pub fn zip<U>(self, other: Pair<U>) -> Pair<(T, U)> {
        Pair { old: (self.old, other.old), new: (self.new, other.new) }
    }

    pub fn as_ref(&self) -> Pair<&T> {
        Pair { old: &self.old, new: &self.new }
    }
}

pub(super) struct Grown {
    /// Sorted; none dominates another.
    pub objects: Pair<Vec<Object>>,
    /// With the nested ones.
    pub counts: Pair<usize>,
    pub retained: Pair<u64>,
}

/// What a group inherits from the way to it.
#[derive(Clone, Copy)]
struct Way {
    depth: usize,
    /// It is in a field of an ordinary object, or a root.
    is_owned: bool,
    /// Some group on the way has more members than before, so what is below grew by their arrival.
    has_newcomers: bool,
    /// The growth of the nearest holder on the way.
    explained: i64,
    /// The group above is a wrapper, such as a set around a map, and stands for this one.
    is_wrapped: bool,
}

struct Descent<'a, 'h> {
    sides: Pair<&'a Inspector<'h>>,
    meter: &'a Meter<'a>,
    least: i64,
    /// In the new heap, the objects on the way to something large that they do not retain.
    passing: FxHashSet<Object>,
    grown: Vec<Grown>,
    /// The ordinary classes on the way, each with its growth and the number of holders found by then.
    trail: Vec<(ClassIndex, i64, usize)>,
}

/// The holders that grew, those that explain most first. One whose growth deeper ones explain is left out.
pub(super) fn grown_holders(
    sides: Pair<&Inspector>,
    min_growth: Option<u64>,
    meter: &Meter,
) -> Vec<Ranked> {
    let totals = sides.map(|side| side.heap.retained(Object::ROOT));
    let telling = (totals.new.abs_diff(totals.old) / 100).max(totals.new / 10_000);
    let least = telling.min(min_growth.unwrap_or(telling)).max(256);
    let mut descent = Descent {
        sides,
        meter,
        least: least as i64,
        passing: passing(sides.new, least, meter),
        grown: Vec::new(),
        trail: Vec::new(),
    };
    descent.follow(
        sides.map(starts),
        Way { depth: 0, is_owned: true, has_newcomers: false, explained: 0, is_wrapped: false },
    );
    rank(sides, descent.grown, descent.least)
}

impl Descent<'_, '_> {
    fn follow(&mut self, mut steps: Pair<Steps>, way: Way) {
        for (name, new) in steps.new.into_iter().filter(|(_, held)| !held.own.is_empty()) {
            // The shortest path to an object may have been another one before.
            let old = steps.old.remove(&name).unwrap_or_default();
            self.visit(
                Pair { old: if old.own.is_empty() { old.borrowed } else { old.own }, new: new.own },
                way,
            );
        }
    }

    fn visit(&mut self, group: Pair<Vec<Object>>, way: Way) {
        let (sides, example) = (self.sides, group.new[0]);
        let is_passing =
            |objects: &[Object]| objects.iter().any(|object| self.passing.contains(object));
        let is_small = |objects: &[Object]| (sides.new.retained_by(objects) as i64) < self.least;
        if way.depth > DEEPEST
            || (group.new.len() < MAX_READ && is_small(&group.new) && !is_passing(&group.new))
        {
            return;
        }
        let meter = self.meter;
        meter.add(1);
        let group = sides.zip(group).map(|(side, objects)| with_linked(side, objects, meter));
        let counts = Pair { old: group.old.len(), new: group.new.len() };
        let objects =
            sides.zip(group.as_ref()).map(|(side, objects)| side.outermost(objects.clone()));
        let retained = sides.zip(objects.as_ref()).map(|(side, objects)| side.retained_by(objects));
        let (growth, is_plumbing) =
            (delta(retained.old, retained.new), sides.new.is_plumbing(example));

        // A class that comes round again with the same growth is a linked structure, whose head is the holder.
        let class = sides.new.heap.class_of(example);
        if let Some(&(_, _, found)) = self.trail.iter().find(|&&(earlier, its_growth, _)| {
            earlier == class && its_growth >= self.least && growth > its_growth / 2
        }) {
            return self.grown.truncate(found);
        }
        // Growth that the holder above does not retain is shared with another, and would go unnamed.
        let is_shared = growth > way.explained + way.explained / 4 + self.least;
        let is_named = way.is_owned || (sides.new.storage(example).is_some() && !way.is_wrapped);
        let is_holder = growth >= self.least
            && ((is_named && !way.has_newcomers)
                || (is_shared && self.are_new(&group.new, counts)));
        // What lies under new entries is the same growth again, so it is listed only if another holder shares it.
        // Elsewhere the walk goes on even without growth, since one field's can hide behind another's shrinking.
        let has_newcomers = way.has_newcomers || grew_in_number(counts, retained);
        let may_hide_more =
            growth >= self.least || (!is_plumbing && retained.new as i64 >= self.least);
        let goes_on = (may_hide_more && !has_newcomers) || is_passing(&group.new);
        if is_holder {
            self.grown.push(Grown { objects, counts, retained });
        }
        if goes_on {
            let by_field = !is_plumbing && counts.old.max(counts.new) <= MAX_READ;
            let way = Way {
                depth: way.depth + 1,
                is_owned: !is_plumbing,
                has_newcomers,
                is_wrapped: sides.new.storage(example).is_some_and(|storage| storage.is_wrapper()),
                explained: if is_holder { growth } else { way.explained },
            };
            let trail = self.trail.len();
            self.trail.extend((!is_plumbing).then_some((class, growth, self.grown.len())));
            self.follow(
                sides.zip(group).map(|(side, objects)| {
                    if by_field {
                        by_fields(side, &objects)
                    } else {
                        by_classes(side, &objects, meter)
                    }
                }),
                way,
            );
            self.trail.truncate(trail);
        }
    }

    /// Whether a group's added members are new in the heap, and not just reached by a new path.
    fn are_new(&self, objects: &[Object], counts: Pair<usize>) -> bool {
        let classes = self.sides.new.by_class(objects.iter().map(|&object| (object, 0)));
        let names: FxHashSet<_> = classes
            .iter()
            .map(|&(class, _)| stable_name(&self.sides.new.heap.classes()[class].name))
            .collect();
        let live = self.sides.map(|side| {
            let classes = side
                .heap
                .classes()
                .iter()
                .filter(|(_, class)| names.contains(&stable_name(&class.name)));
            classes.map(|(class, _)| side.heap.class_use(class).live.count).sum::<u64>()
        });
        2 * live.new.saturating_sub(live.old) >= counts.new.saturating_sub(counts.old) as u64
    }
}

/// Whether more members explain a group's growth, as against larger ones.
fn grew_in_number(counts: Pair<usize>, retained: Pair<u64>) -> bool {
    let (old, new) = (counts.old as u64, counts.new as u64);
    new >= 2 * old || (new > old + old / 5 && retained.new / new < retained.old / old * 3 / 2)
}

fn passing(side: &Inspector, least: u64, meter: &Meter) -> FxHashSet<Object> {
    let heap = side.heap;
    let (mut passing, mut pending) = (FxHashSet::default(), vec![Object::ROOT]);
    while let Some(parent) = pending.pop() {
        // Small children add up, so follow one for each so many bytes.
        let mut bytes = 0;
        for (number, child) in heap.children(parent).enumerate() {
            meter.turn(number);
            let retained = heap.retained(child);
            pending.extend((retained >= least).then_some(child));
            bytes += retained;
            if bytes >= least {
                bytes = 0;
                let way = std::iter::successors(
                    heap.holder(child).filter(|&holder| holder != parent),
                    |&object| heap.holder(object),
                );
                way.take_while(|&object| passing.insert(object)).for_each(drop);
            }
        }
    }
    passing
}
