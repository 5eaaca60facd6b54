//! What a group of objects holds, by names that mean the same in two heaps.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tenure_heap::{ClassIndex, Contents, Object};

use super::meter::Meter;
use crate::Inspector;
use crate::jdk::{Role, stable_name};

/// Objects by the name of the step that leads to them.
pub(super) type Steps = BTreeMap<String, Held>;

#[derive(Default)]
pub(super) struct Held {
    /// Those whose shortest path this is.
    pub own: Vec<Object>,
    pub borrowed: Vec<Object>,
}

/// The first steps: static fields, and the roots that are not classes.
pub(super) fn starts(side: &Inspector) -> Steps {
    let heap = side.heap;
    let classes = heap
        .classes()
        .iter()
        .map(|(class, _)| heap.class_object(class))
        .filter(|&class| heap.is_reachable(class));
    let mut steps = by_fields(side, &classes.collect::<Vec<_>>());
    let roots = heap
        .children(Object::ROOT)
        .filter(|&object| heap.holder(object).is_none() && side.role(object) != Role::Class);
    let mut names = rustc_hash::FxHashMap::<_, Vec<Object>>::default();
    roots.for_each(|root| {
        names.entry((side.root_kind(root), heap.class_of(root))).or_default().push(root)
    });
    for ((kind, class), roots) in names {
        steps
            .entry(format!("{kind:?} {}", stable_name(&heap.classes()[class].name)))
            .or_default()
            .own
            .extend(roots);
    }
    steps
}

pub(super) fn by_fields(side: &Inspector, holders: &[Object]) -> Steps {
    let (heap, mut steps) = (side.heap, Steps::new());
    for &holder in holders {
        let mut held: Vec<(String, _)> = match heap.contents(holder) {
            Contents::Instance(instance) => instance
                .fields()
                .filter_map(|(field, value)| Some((field.name.clone(), value.as_id()?)))
                .collect(),
            Contents::Class(class) => {
                let (class, name) =
                    (&heap.classes()[class], stable_name(&heap.classes()[class].name));
                class
                    .statics
                    .iter()
                    .filter_map(|(field, value)| Some((format!("{name}.{field}"), value.as_id()?)))
                    .collect()
            }
            Contents::Array(_) => Vec::new(),
        };
        // By class, since a local's frame changes as the thread runs.
        let locals = side.thread(holder).into_iter().flat_map(|thread| &thread.locals);
        held.extend(locals.filter_map(|&(_, id, _)| {
            Some((format!("<local> {}", stable_name(&side.class(heap.find(id)?).name)), id))
        }));
        let mut seen = FxHashSet::default();
        for (name, object) in held.into_iter().filter_map(|(name, id)| Some((name, heap.find(id)?)))
        {
            if side.role(object) != Role::Class && !side.is_same_kind(holder, object) {
                let step = steps.entry(name).or_default();
                if heap.holder(object) == Some(holder) && seen.insert(object) {
                    &mut step.own
                } else {
                    &mut step.borrowed
                }
                .push(object);
            }
        }
    }
    steps
}

pub(super) fn by_classes(side: &Inspector, holders: &[Object], meter: &Meter) -> Steps {
    let heap = side.heap;
    let mut classes = rustc_hash::FxHashMap::<ClassIndex, Vec<Object>>::default();
    for (number, &holder) in holders.iter().enumerate() {
        meter.turn(number);
        let held = own_references(side, holder).filter(|&object| {
            side.role(object) != Role::Class && !side.is_same_kind(holder, object)
        });
        held.for_each(|object| classes.entry(heap.class_of(object)).or_default().push(object));
    }
    let mut steps = Steps::new();
    for (class, objects) in classes {
        // A collection's entries are one group, whatever their classes.
        let is_entry = side.is_plumbing(holders[0]) && !side.is_plumbing(objects[0]);
        let name =
            if is_entry { "<entry>".to_owned() } else { stable_name(&heap.classes()[class].name) };
        steps.entry(name).or_default().own.extend(objects);
    }
    steps
}

fn own_references(side: &Inspector, holder: Object) -> impl Iterator<Item = Object> {
    side.heap
        .references(holder)
        .map(|link| link.to)
        .filter(move |&object| side.heap.holder(object) == Some(holder))
}

/// Adds the rest of each linked list or tree, and drops repeats.
pub(super) fn with_linked(
    side: &Inspector,
    mut objects: Vec<Object>,
    meter: &Meter,
) -> Vec<Object> {
    objects.sort_unstable();
    objects.dedup();
    let mut next = 0;
    while let Some(&holder) = objects.get(next) {
        let mut linked: Vec<_> = side
            .heap
            .references(holder)
            .map(|link| link.to)
            .filter(|&object| {
                side.is_same_kind(holder, object) && side.heap.holder(object) == Some(holder)
            })
            .collect();
        linked.sort_unstable();
        linked.dedup();
        objects.append(&mut linked);
        meter.turn(next);
        next += 1;
    }
    objects
}
