//! A set of objects: its size, its members, and its groups, each of which is a set again.

mod expression;
mod keys;
mod search;
mod steps;

use std::cmp::Reverse;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, ClassIndex, Object};

pub use self::expression::REFERENCE;
pub(crate) use self::expression::{exact_name, then};
use self::keys::Key;
pub use self::steps::OuterSets;
pub(crate) use self::steps::Remembered;
use crate::{Brief, Inspector, Question, TargetError, Window};

const OBJECTS_PER_TASK: usize = 1 << 16;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SetQuestion {
    pub target: String,
    /// Without it, the objects are listed.
    pub by: Option<By>,
    /// For `By::Value`: a path of fields, or none for the objects' own values.
    pub field: String,
    /// Adds what the objects retain together, which walks the whole graph.
    pub retained_set: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Class,
    /// All that the objects retain, by class.
    Retained,
    /// The objects that refer to them, by class.
    Referrers,
    /// The objects that they refer to, by class.
    References,
    /// Their immediate dominators, by class.
    Dominators,
    /// The same, looking through collections and arrays.
    Owners,
    /// The field or root on each one's shortest path, looking through collections.
    Holder,
    Size,
    Fill,
    Value,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ObjectSet {
    /// The whole set.
    #[serde(flatten)]
    pub whole: Group,
    /// What would be freed without all of them, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_set: Option<Amount>,
    /// The largest retained first. It is empty where there are groups.
    pub objects: Vec<Brief>,
    pub total_groups: u64,
    pub groups: Vec<Group>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Group {
    pub name: String,
    /// A target that stands for exactly these objects.
    pub set: String,
    pub count: u64,
    pub shallow: u64,
    /// What they retain one by one, nested ones counted once. It is null in the groups of what a set retains.
    pub retained: Option<u64>,
    /// Of dominators: how many objects of the set they dominate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dominated: Option<u64>,
}

impl Question for SetQuestion {
    type Answer = ObjectSet;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<ObjectSet, TargetError> {
        let (heap, set) = (inspector.heap, self.target.trim());
        let objects = inspector.objects(set)?;
        let rows = || -> Result<_, TargetError> {
            match self.by {
                Some(by) => {
                    Ok((Vec::new(), inspector.groups(set, &objects, by, &self.field, window)?))
                }
                None => {
                    let parts = objects
                        .par_chunks(OBJECTS_PER_TASK)
                        .flat_map_iter(|it| heap.largest(it.iter().copied(), window.end()));
                    Ok((
                        heap.largest(parts.collect::<Vec<_>>().into_iter(), window.end()),
                        Default::default(),
                    ))
                }
            }
        };
        let (rows, whole) =
            rayon::join(rows, || inspector.group(set.to_owned(), set.to_owned(), &objects));
        let (largest, (groups, total_groups)) = rows?;
        Ok(ObjectSet {
            whole,
            retained_set: self.retained_set.then(|| heap.retained_set(&objects)),
            objects: window.of(largest).map(|object| inspector.brief(object)).collect(),
            total_groups,
            groups,
        })
    }
}

impl Inspector<'_> {
    /// The objects are sorted.
    pub(crate) fn group(&self, name: String, set: String, objects: &[Object]) -> Group {
        let (shallow, retained) = self.sizes(objects.iter().copied());
        Group {
            name,
            set,
            count: objects.len() as u64,
            shallow,
            retained: Some(retained),
            dominated: None,
        }
    }

    /// The shallow and the retained bytes of sorted objects.
    fn sizes(&self, objects: impl Iterator<Item = Object>) -> (u64, u64) {
        let (heap, mut outer) = (self.heap, None);
        let (mut shallow, mut retained) = (0, 0);
        for object in objects {
            shallow += heap.shallow(object);
            if outer.is_none_or(|outer| !heap.dominates(outer, object)) {
                (outer, retained) = (Some(object), retained + heap.retained(object));
            }
        }
        (shallow, retained)
    }

    /// Those of the window, and how many there are.
    fn groups(
        &self,
        set: &str,
        objects: &[Object],
        by: By,
        field: &str,
        window: Window,
    ) -> Result<(Vec<Group>, u64), TargetError> {
        let neighbours = |step| -> Result<_, TargetError> {
            let set = then(set, step, "");
            Ok(self.class_groups(&set, &self.objects(&set)?))
        };
        let key = match by {
            By::Holder => Key::Holder,
            By::Size => Key::Size,
            By::Fill => Key::Fill,
            By::Value => Key::Field(field.trim().to_owned()),
            _ => {
                let mut groups = match by {
                    By::Retained => self.retained_groups(set, objects),
                    By::Referrers => neighbours("referrers")?,
                    By::References => neighbours("references")?,
                    By::Dominators => {
                        self.with_dominated(neighbours("dominators")?, objects, false)
                    }
                    By::Owners => self.with_dominated(neighbours("owners")?, objects, true),
                    _ => self.class_groups(set, objects),
                };
                groups.sort_by_key(|(class, it)| {
                    (Reverse(it.dominated), Reverse(it.retained.unwrap_or(it.shallow)), *class)
                });
                let total = groups.len() as u64;
                return Ok((window.of(groups).map(|(_, group)| group).collect(), total));
            }
        };
        Ok(self.key_groups(set, objects, &key.checked(self, objects)?, window))
    }

    fn class_groups(&self, set: &str, objects: &[Object]) -> Vec<(ClassIndex, Group)> {
        let (classes, mut members) =
            (self.heap.classes(), vec![Vec::new(); self.heap.classes().iter().len()]);
        objects.iter().for_each(|&object| members[self.heap.class_of(object).get()].push(object));
        let present: Vec<_> =
            classes.iter().zip(members).filter(|(_, members)| !members.is_empty()).collect();
        let groups = present.par_iter().map(|((index, class), members)| {
            (
                *index,
                self.group(class.name.clone(), then(set, "class", &exact_name(class)), members),
            )
        });
        groups.collect()
    }

    fn retained_groups(&self, set: &str, objects: &[Object]) -> Vec<(ClassIndex, Group)> {
        let (heap, all) = (self.heap, then(set, "retained", ""));
        let amounts = heap.retained_by_class(&self.outermost(objects.to_vec())).into_iter();
        let group = |(index, Amount { count, bytes })| {
            let class: &tenure_heap::Class = &heap.classes()[index];
            let (name, set) = (class.name.clone(), then(&all, "class", &exact_name(class)));
            (index, Group { name, set, count, shallow: bytes, retained: None, dominated: None })
        };
        amounts.map(group).collect()
    }

    fn with_dominated(
        &self,
        mut groups: Vec<(ClassIndex, Group)>,
        objects: &[Object],
        skips_collections: bool,
    ) -> Vec<(ClassIndex, Group)> {
        let mut counts = vec![0; self.heap.classes().iter().len()];
        self.each_dominator(objects, skips_collections, |it| {
            counts[self.heap.class_of(it).get()] += 1
        });
        groups.iter_mut().for_each(|(class, group)| group.dominated = Some(counts[class.get()]));
        groups
    }
}
