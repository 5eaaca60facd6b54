//! The dominator tree, from the top or under a target.

use fixedbitset::FixedBitSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Object};

use crate::cleared::ClearedFields;
use crate::path::Via;
use crate::target::Target;
use crate::{Allocated, Brief, ClassRow, Inspector, Path, Question, TargetError, Window};

/// A branch is opened only if it has this part of the whole, so that the tree stays a screenful.
const MIN_PART_OPENED: u64 = 20;
/// An opened branch lists the children that have this part of the whole, and sums the rest.
const MIN_PART_LISTED: u64 = 100;
const MAX_BRANCHES: usize = 3;
const MAX_CLASSES: usize = 10;
const MAX_SITES: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TopQuestion {
    /// A target, or else the whole heap.
    pub under: Option<String>,
    /// To how many levels the largest branches are opened.
    pub depth: usize,
    /// Adds what the target's objects retain together, which walks the whole graph.
    pub retained_set: bool,
    /// Adds what would be freed if these fields were null, which walks the whole graph.
    #[serde(skip)]
    pub if_cleared: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Freed {
    pub objects: u64,
    pub bytes: u64,
    /// The largest object in those fields that other references would keep, if it retains more than is freed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_held: Option<StillHeld>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StillHeld {
    pub object: Brief,
    /// It avoids the fields.
    pub path: Path,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Top {
    /// What the target retains, or else all that is reachable, class objects included.
    pub retained: u64,
    pub reachable_total: u64,
    /// How many objects the target stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub targets: Option<u64>,
    /// How many objects it dominates directly; `objects` has the largest.
    /// None of them is one of the target's own objects, and none retains another.
    pub dominated: u64,
    pub objects: Vec<Branch>,
    /// All that it dominates directly, by class.
    pub classes: Vec<ClassRow>,
    /// The classes that `classes` leaves out.
    pub more_classes: u64,
    /// What the target's objects retain together, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_set: Option<Amount>,
    /// What would be freed if the named fields were null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freed: Option<Freed>,
    /// Who allocated `retained`, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
}

#[derive(Debug, Serialize, JsonSchema)]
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
    /// How many more children it has beside those listed, and what they retain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_children: Option<Amount>,
}

impl Question for TopQuestion {
    type Answer = Top;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Top, TargetError> {
        inspector.top(self, window)
    }
}

impl Inspector<'_> {
    fn top(&self, question: &TopQuestion, window: Window) -> Result<Top, TargetError> {
        let (under, depth) = (question.under.as_deref(), question.depth);
        let heap = self.heap;
        let targets = match under.map(|text| self.target(text)).transpose()? {
            None => vec![Object::ROOT],
            Some(Target::Object(object)) => vec![object],
            Some(Target::Instances(classes)) => heap.instances(&classes),
            Some(Target::Objects(objects)) => objects.to_vec(),
        };
        let fields = &question.if_cleared;
        let cleared = (!fields.is_empty()).then(|| ClearedFields::new(self, fields)).transpose()?;
        let freed = cleared.map(|cleared| self.freed(&cleared));
        let target_count = targets.len() as u64;
        let retained_set =
            (question.retained_set && under.is_some()).then(|| heap.retained_set(&targets));
        let mut is_target = FixedBitSet::with_capacity(heap.object_limit());
        is_target.extend(targets.iter().map(|object| object.get()));
        let outermost = self.outermost(targets);
        // Where they nest, as in a linked list, look through them to what they hold.
        let is_other = |object: Object| !is_target[object.get()];
        let children = || outermost.iter().flat_map(|&it| heap.outermost_under(it, is_other));
        let by_class = || {
            let mut rows = vec![(Amount::default(), 0); heap.classes().iter().len()];
            for child in children() {
                let (amount, retained) = &mut rows[heap.class_of(child).get()];
                *amount += Amount::one(heap.shallow(child));
                *retained += heap.retained(child);
            }
            let rows = heap.classes().iter().zip(rows).filter(|(_, (amount, _))| amount.count > 0);
            let rows = rows.map(|((_, class), (amount, retained))| ClassRow {
                retained: Some(retained),
                ..ClassRow::new(class, amount)
            });
            rows.collect::<Vec<_>>()
        };
        let (largest, mut classes) =
            rayon::join(|| heap.largest(children(), window.end()), by_class);
        classes.sort_by_key(|row| std::cmp::Reverse(row.retained));
        let retained = self.retained_by(&outermost);
        Ok(Top {
            retained,
            reachable_total: heap.reachable_total(),
            targets: under.map(|_| target_count),
            dominated: classes.iter().map(|row| row.count).sum(),
            objects: window.of(largest).map(|it| self.branch(it, depth, retained)).collect(),
            more_classes: classes.len().saturating_sub(MAX_CLASSES) as u64,
            classes: classes.into_iter().take(MAX_CLASSES).collect(),
            retained_set,
            freed,
            allocated: self.allocated(&outermost, MAX_SITES),
        })
    }

    fn freed(&self, cleared: &ClearedFields) -> Freed {
        let heap = self.heap;
        let Amount { count, bytes } = heap.freed_without(&[], |from| cleared.cuts(from));
        // An object that retains more than is freed cannot have been freed.
        let largest =
            heap.largest(cleared.contents(), 1).pop().filter(|&it| heap.retained(it) > bytes);
        let still_held = largest.and_then(|object| {
            let avoiding = heap.avoiding(|from| cleared.cuts(from));
            let other = Inspector::new(&avoiding, self.settings.clone(), self.progress);
            avoiding
                .has_path(object)
                .then(|| StillHeld { object: self.brief(object), path: other.path(object) })
        });
        Freed { objects: count, bytes, still_held }
    }

    fn branch(&self, object: Object, depth: usize, whole: u64) -> Branch {
        let heap = self.heap;
        let mut listed = if depth > 1 && heap.retained(object) >= whole / MIN_PART_OPENED {
            heap.children_retaining(object, (whole / MIN_PART_LISTED).max(1))
        } else {
            Vec::new()
        };
        listed.truncate(MAX_BRANCHES);
        let rest = || Amount {
            count: (heap.children(object).count() - listed.len()) as u64,
            bytes: heap.retained(object) - heap.shallow(object) - self.retained_by(&listed),
        };
        Branch {
            object: self.brief(object),
            retained_objects: heap.retained_objects(object).len() as u64,
            via: self.direct_field(object),
            allocated: self.allocated(&[object], 1),
            children: listed.iter().map(|&child| self.branch(child, depth - 1, whole)).collect(),
            more_children: (!listed.is_empty()).then(rest).filter(|rest| rest.count > 0),
        }
    }

    /// The field by which its dominator holds it, if it does so directly.
    pub(crate) fn direct_field(&self, object: Object) -> Option<String> {
        let holder = self.heap.holder(object).filter(|&it| self.heap.dominates(it, object))?;
        let via = self.via(holder, object);
        (via != Via::Element).then(|| via.name().to_owned())
    }
}
