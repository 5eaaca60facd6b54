//! Dominators against their definition, on seeded random graphs.

use std::collections::{HashMap, HashSet};

use tenure_heap::{Heap, Object, Options};
use tenure_hprof::{Class, Id, IdSize, Root, RootKind};
use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, Tiny};

use crate::Desk;

const PAIR: Id = Id(0x110);
const REFERENCE: Id = Id(0x118);

/// The edges, each with whether it is a referent. The null id is the root above the roots.
#[derive(Default)]
pub struct Model(HashMap<Id, Vec<(Id, bool)>>);

impl Model {
    fn add(&mut self, from: Id, strong: &[Id]) {
        self.0
            .entry(from)
            .or_default()
            .extend(strong.iter().filter(|&&to| to != Id::NULL).map(|&to| (to, false)));
    }

    fn reached(&self, counts: impl Fn(Id, Id, bool) -> bool) -> HashSet<Id> {
        let (mut seen, mut stack) = (HashSet::new(), vec![Id::NULL]);
        while let Some(from) = stack.pop() {
            stack.extend(
                self.0[&from]
                    .iter()
                    .filter(|&&(to, weak)| counts(from, to, weak) && seen.insert(to))
                    .map(|&(to, _)| to),
            );
        }
        seen
    }

    fn reached_without(&self, removed: &[Id], like_mat: bool) -> HashSet<Id> {
        let strong = self.reached(|_, _, weak| !weak);
        let firm = |from, weak: bool| !weak && (from == Id::NULL || strong.contains(&from));
        self.reached(|from, to, weak| {
            !removed.contains(&to) && (like_mat || firm(from, weak) || !strong.contains(&to))
        })
    }
}

pub fn random_heap(random: &mut fastrand::Rng, like_mat: bool) -> (Vec<u8>, Model, Vec<Id>) {
    let id_size = if random.bool() { IdSize::Four } else { IdSize::Eight };
    let spread = random
        .choice([1, 8, 24, 4096, 1 << 20, if id_size == IdSize::Eight { 1 << 56 } else { 7 }])
        .unwrap();
    let mut ids: Vec<Id> =
        (0..random.u64(2..70)).map(|number| Id(0x1000 + number * spread)).collect();
    if random.bool() {
        random.shuffle(&mut ids);
    }
    let nulls = random.usize(..60);
    let pick = |random: &mut fastrand::Rng| {
        if random.usize(..100) < nulls { Id::NULL } else { ids[random.usize(..ids.len())] }
    };

    let (mut heap, mut model) = (Tiny::new(id_size), Model::default());
    let (loader, held) = (pick(random), pick(random));
    heap.class(
        Class { id: PAIR, superclass: OBJECT, loader, ..Class::default() },
        "Pair",
        &["left", "right"],
        &[("HELD", held)],
    );
    heap.class(
        Class { id: REFERENCE, superclass: OBJECT, ..Class::default() },
        "java/lang/ref/Reference",
        &["referent", "queue"],
        &[],
    );
    model.add(PAIR, &[OBJECT, loader, held]);
    if loader != Id::NULL && !like_mat {
        model.add(loader, &[PAIR]);
    }
    [OBJECT, OBJECT_ARRAY, REFERENCE].into_iter().for_each(|class| model.add(class, &[OBJECT]));
    let (thread, local, global) =
        (ids[0], ids[random.usize(..ids.len())], ids[random.usize(..ids.len())]);
    heap.root(RootKind::StickyClass, OBJECT);
    heap.root(RootKind::JniGlobal, global);
    heap.segment.root(&Root { thread: 1, ..Root::new(RootKind::ThreadObject, thread) });
    heap.segment.root(&Root { thread: 1, ..Root::new(RootKind::JavaFrame, local) });
    model.add(Id::NULL, &[OBJECT, global, thread]);
    model.add(thread, &[local]);
    for &id in &ids {
        let targets: Vec<Id> = (0..random.usize(2..6)).map(|_| pick(random)).collect();
        match random.usize(..10) {
            0 | 1 => {
                heap.instance(id, REFERENCE, &targets[..2]);
                model.add(id, &[REFERENCE, targets[1]]);
                model
                    .0
                    .get_mut(&id)
                    .unwrap()
                    .extend((targets[0] != Id::NULL).then_some((targets[0], true)));
            }
            2..=4 => {
                heap.segment.object_array(id, OBJECT_ARRAY, &targets);
                model.add(id, &[&[OBJECT_ARRAY], &targets[..]].concat());
                heap.end_segment();
            }
            _ => {
                heap.instance(id, PAIR, &targets[..2]);
                model.add(id, &[PAIR, targets[0], targets[1]]);
            }
        }
    }
    (heap.finish(), model, [ids, vec![OBJECT, OBJECT_ARRAY, PAIR, REFERENCE]].concat())
}

fn with_heap(dump: &[u8], adjust: impl Fn(&mut Options), check: impl FnMut(&Heap)) {
    let desk = Desk::new();
    let mut options = Options { folder: desk.path(""), ..Options::default() };
    adjust(&mut options);
    let heap = Heap::open(&desk.file("heap.hprof", dump), &options, &|_, _, _| {}).unwrap();
    heap.ask(&Default::default(), check).unwrap();
}

#[test]
fn every_object_retains_what_would_go_with_it() {
    for seed in 0..240 {
        let like_mat = seed % 3 == 0;
        let (dump, model, ids) = random_heap(&mut fastrand::Rng::with_seed(seed), like_mat);
        let reachable = model.reached_without(&[], like_mat);
        let adjust = |options: &mut Options| {
            (options.like_mat, options.max_memory) = (like_mat, (seed % 8 == 0).then_some(1))
        };
        with_heap(&dump, adjust, |heap| {
            let object = |id| heap.find(id).unwrap();
            let freed = |removed: &[Id]| -> HashSet<Id> {
                &reachable - &model.reached_without(removed, like_mat)
            };
            let size =
                |ids: &HashSet<Id>| ids.iter().map(|&id| heap.shallow(object(id))).sum::<u64>();
            for &id in &ids {
                assert_eq!(
                    (heap.id(object(id)), heap.is_reachable(object(id))),
                    (id, reachable.contains(&id)),
                    "seed {seed}"
                );
            }
            for &id in &reachable {
                let retained: HashSet<Id> =
                    heap.retained_objects(object(id)).map(|object| heap.id(object)).collect();
                assert_eq!(retained, freed(&[id]), "seed {seed}, {id}");
                assert_eq!(heap.retained(object(id)), size(&retained), "seed {seed}, {id}");
                assert!(
                    heap.children(heap.dominator(object(id)).unwrap())
                        .any(|child| child == object(id)),
                    "seed {seed}, {id}"
                );
            }
            let pair = [object(ids[0]), object(ids[1])];
            assert_eq!(heap.retained_set(&pair).bytes, size(&freed(&ids[..2])), "seed {seed}");
            let referrers: HashSet<Id> =
                heap.referrers(&pair[1..]).iter().map(|link| heap.id(link.from)).collect();
            let expected =
                ids.iter().copied().filter(|id| model.0[id].iter().any(|&(to, _)| to == ids[1]));
            assert_eq!(referrers, expected.collect(), "seed {seed}");
        });
    }
}

/// The shape on which plain Semi-NCA is quadratic, and on which recursion overflows the stack.
#[test]
fn two_long_lists_that_share_their_payloads() {
    const LENGTH: u64 = 150_000;
    let id = |list: u64, place: u64| {
        if place < LENGTH { Id(0x1000 + (3 * place + list) * 24) } else { Id::NULL }
    };
    let mut heap = Tiny::new(IdSize::Eight);
    heap.class(
        Class { id: PAIR, superclass: OBJECT, ..Class::default() },
        "Pair",
        &["next", "payload"],
        &[],
    );
    for place in 0..LENGTH {
        (0..2).for_each(|list| {
            heap.instance(id(list, place), PAIR, &[id(list, place + 1), id(2, place)])
        });
        heap.instance(id(2, place), OBJECT, &[]);
    }
    (0..2).for_each(|list| heap.root(RootKind::JniGlobal, id(list, 0)));
    with_heap(
        &heap.finish(),
        |_| {},
        |heap| {
            let head = heap.find(id(0, 0)).unwrap();
            assert_eq!(heap.retained(head), 24 * LENGTH);
            assert_eq!(heap.dominator(heap.find(id(2, LENGTH - 1)).unwrap()), Some(Object::ROOT));
            for least in [16, 17, 1000, 24 * LENGTH + 1] {
                let expected = heap
                    .children(Object::ROOT)
                    .filter(|&child| heap.retained(child) >= least)
                    .count();
                assert_eq!(heap.children_retaining(Object::ROOT, least).len(), expected);
            }
        },
    );
}
