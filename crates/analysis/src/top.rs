//! The dominator tree, from the top or under a target.

use serde::Serialize;
use tenure_heap::{Amount, Object};

use crate::path::Via;
use crate::target::Target;
use crate::{Allocated, Brief, Inspector, TargetError};

/// A branch is opened only if it has this part of the whole, so that the tree stays a screenful.
const LEAST_PART_OPENED: u64 = 20;
const MOST_BRANCHES: usize = 3;
const MOST_CLASSES: usize = 10;
const MOST_SITES: usize = 5;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Top {
    /// What the target retains, or else all that is reachable, class objects included.
    pub retained: u64,
    /// How many objects the target stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub targets: Option<u64>,
    /// How many objects it dominates directly; `objects` has the largest.
    pub dominated: u64,
    pub objects: Vec<Branch>,
    /// All that it dominates directly, by class.
    pub classes: Vec<ClassShare>,
    /// What the target's objects retain together, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_set: Option<Amount>,
    /// Who allocated `retained`, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Branch {
    #[serde(flatten)]
    pub object: Brief,
    pub retained_objects: u64,
    /// The field by which its dominator holds it, if it does so directly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// The site that allocated most of what it retains, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Branch>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ClassShare {
    pub name: String,
    pub loader: tenure_heap::Id,
    pub count: u64,
    pub retained: u64,
}

impl Inspector<'_> {
    /// `depth` is the number of levels. `exact` adds the retained set, which walks the whole graph.
    pub fn top(
        &self,
        under: Option<&str>,
        limit: usize,
        depth: usize,
        exact: bool,
    ) -> Result<Top, TargetError> {
        let heap = self.heap;
        let parents = match under.map(|text| self.target(text)).transpose()? {
            None => vec![Object::ROOT],
            Some(Target::Object(object)) => vec![object],
            Some(Target::Instances(classes)) => heap.instances(&classes),
        };
        let children = || parents.iter().flat_map(|&parent| heap.children(parent));
        let (largest, (by_class, outermost)) = rayon::join(
            || heap.largest(children(), limit),
            || {
                // Where the target's objects nest, so do their children: count the bytes once.
                let bytes = |child| {
                    (
                        child,
                        if parents.binary_search(&child).is_ok() {
                            0
                        } else {
                            heap.retained(child)
                        },
                    )
                };
                (self.by_class(children().map(bytes)), self.outermost(parents.clone()))
            },
        );
        let retained = self.retained_by(&outermost);
        let dominated = by_class.iter().map(|(_, amount)| amount.count).sum();
        let classes = self.class_amounts(by_class, MOST_CLASSES).into_iter();
        Ok(Top {
            retained,
            targets: under.map(|_| parents.len() as u64),
            dominated,
            objects: largest
                .into_iter()
                .map(|object| self.branch(object, depth, retained / LEAST_PART_OPENED))
                .collect(),
            classes: classes
                .map(|row| ClassShare {
                    name: row.name,
                    loader: row.loader,
                    count: row.count,
                    retained: row.shallow,
                })
                .collect(),
            retained_set: (exact && under.is_some()).then(|| heap.retained_set(&parents)),
            allocated: self.allocated(&outermost, MOST_SITES),
        })
    }

    fn branch(&self, object: Object, depth: usize, least: u64) -> Branch {
        let heap = self.heap;
        let opened = if depth > 1 && heap.retained(object) >= least {
            heap.children_retaining(object, least.max(1))
        } else {
            Vec::new()
        };
        let direct_holder = heap.holder(object).filter(|&holder| heap.dominates(holder, object));
        Branch {
            object: self.brief(object),
            retained_objects: heap.retained_objects(object).len() as u64,
            via: direct_holder
                .map(|holder| self.via(holder, object))
                .filter(|&via| via != Via::Element)
                .map(|via| via.name().to_owned()),
            allocated: self.allocated(&[object], 1),
            children: opened
                .into_iter()
                .take(MOST_BRANCHES)
                .map(|child| self.branch(child, depth - 1, least))
                .collect(),
        }
    }
}
