//! A set of objects: its size, its members, and its groups, each of which is a set again.

mod dominators;
mod expression;
mod keys;
mod remembered;
mod search;
mod steps;

use std::cmp::Reverse;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, ClassIndex, Object, SetSizes};

pub use self::expression::REFERENCE;
pub(crate) use self::expression::{exact_name, then};
use self::keys::Key;
pub(crate) use self::remembered::Remembered;
pub use self::steps::OuterSets;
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

impl Group {
    fn new(name: String, set: String, sizes: SetSizes) -> Group {
        let SetSizes { count, shallow, retained, .. } = sizes;
        Group { name, set, count, shallow, retained: Some(retained), dominated: None }
    }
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
        Group::new(name, set, SetSizes::of(&mut self.heap.tree_reader(), objects.iter().copied()))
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
                    By::Dominators => self.dominator_groups(set, objects, false),
                    By::Owners => self.dominator_groups(set, objects, true),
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
        let sizes = self.heap.classes().iter().zip(self.heap.sizes_by_class(objects));
        let present = sizes.filter(|(_, sizes)| sizes.count > 0);
        let groups = present.map(|((index, class), sizes)| {
            (index, Group::new(class.name.clone(), then(set, "class", &exact_name(class)), sizes))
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

    fn dominator_groups(
        &self,
        set: &str,
        objects: &[Object],
        skips_collections: bool,
    ) -> Vec<(ClassIndex, Group)> {
        let found = self.dominators(objects, skips_collections);
        let set = then(set, if skips_collections { "owners" } else { "dominators" }, "");
        let mut groups = self.class_groups(&set, &self.heap.sorted(found.objects));
        for (class, group) in &mut groups {
            group.dominated = Some(found.dominated[class.get()]);
        }
        groups
    }
}
