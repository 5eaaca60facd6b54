//! Why objects are alive: their paths from GC roots, like ones merged.

mod routes;
mod sample;

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Link, Object};

use crate::cleared::ClearedFields;
use crate::target::Target;
use crate::{Brief, Inspector, Path, Question, TargetError, Window};
use routes::{Route, Routes};
use sample::Sample;

/// Other ways to one object are looked for where they join the last steps of its shortest path.
const JOINING_STEPS: usize = 8;
const MAX_OTHER_WAYS: usize = 200;

#[derive(Deserialize)]
pub struct WhyQuestion {
    pub target: String,
    /// Paths avoid these fields, each as `Class.field`. Finding them walks the whole graph.
    #[serde(skip)]
    pub exclude: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Why {
    /// The object, or the largest instance.
    pub target: Brief,
    /// The reachable objects that were asked about, and what they retain.
    pub objects: u64,
    pub retained: u64,
    /// Those whose paths were followed. If that is not all, the paths' figures are estimates.
    pub examined: u64,
    /// Empty for garbage.
    pub paths: Vec<MergedPath>,
    /// Paths past the limit.
    pub more_paths: u64,
    /// The instances that those paths hold, and what they retain. `None` for a single object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_instances: Option<Amount>,
    /// The objects that only excluded fields lead to. They are no part of `objects`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_through_excluded: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MergedPath {
    /// With the ids of one example.
    #[serde(flatten)]
    pub path: Path,
    /// The objects that such a path holds, and what they retain.
    /// An instance that another retains counts under its own path only.
    pub count: u64,
    pub retained: u64,
}

impl WhyQuestion {
    pub fn about(target: impl Into<String>) -> WhyQuestion {
        WhyQuestion { target: target.into(), exclude: Vec::new() }
    }
}

impl Question for WhyQuestion {
    type Answer = Why;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Why, TargetError> {
        let (heap, target) = (inspector.heap, inspector.target(&self.target)?);
        if self.exclude.is_empty() {
            return Ok(inspector.why(target, window, &|_| true));
        }
        let cleared = ClearedFields::new(inspector, &self.exclude)?;
        let avoiding = heap.avoiding(|from| cleared.cuts(from));
        let all = inspector.objects(&self.target)?;
        let held: Vec<_> = all.iter().copied().filter(|&it| avoiding.has_path(it)).collect();
        let lost = all.iter().filter(|&&it| heap.is_reachable(it)).count() - held.len();
        let target = match held.is_empty() {
            true => Target::Object(inspector.object(&self.target)?),
            false => Target::Objects(held.into()),
        };
        let other = Inspector::new(&avoiding, inspector.settings.clone(), inspector.progress);
        let why = other.why(target, window, &|link| !cleared.cuts(link.from)(link));
        Ok(Why { only_through_excluded: Some(lost as u64), ..why })
    }
}

/// Tells whether a path may take a reference.
type Allowed<'a> = &'a dyn Fn(&Link) -> bool;

impl Inspector<'_> {
    fn why(&self, target: Target, window: Window, is_allowed: Allowed) -> Why {
        let heap = self.heap;
        let largest = match &target {
            Target::Object(object) => vec![*object],
            Target::Instances(classes) => heap.largest_instances(classes, 2),
            Target::Objects(objects) => {
                heap.largest(objects.iter().copied().filter(|&it| heap.is_reachable(it)), 2)
            }
        };
        match (&target, &largest[..]) {
            (Target::Instances(classes), [_, _]) => {
                self.why_many(&sample::of_instances(heap, classes), largest[0], window)
            }
            (Target::Objects(objects), [_, _]) => {
                self.why_many(&sample::of_objects(heap, objects), largest[0], window)
            }
            (Target::Objects(garbage), []) => self.why_object(garbage[0], window, is_allowed),
            _ => self.why_object(largest[0], window, is_allowed),
        }
    }

    fn why_object(&self, object: Object, window: Window, is_allowed: Allowed) -> Why {
        let is_reachable = self.heap.has_path(object);
        let chains = if is_reachable { self.ways_to(object, is_allowed) } else { Vec::new() };
        let merged = |chain: &Vec<Object>| MergedPath {
            path: self.path_along(chain),
            count: 1,
            retained: self.heap.retained(object),
        };
        Why {
            target: self.brief(object),
            objects: is_reachable.into(),
            retained: if is_reachable { self.heap.retained(object) } else { 0 },
            examined: is_reachable.into(),
            more_paths: chains.len().saturating_sub(window.end()) as u64,
            more_instances: None,
            only_through_excluded: None,
            paths: window.of(&chains).map(merged).collect(),
        }
    }

    fn why_many(&self, samples: &[Sample], largest: Object, window: Window) -> Why {
        let mut routes = Routes::new(self);
        samples.iter().for_each(|sample| routes.find_chains(sample.object));
        let mut groups = FxHashMap::<Route, (&Sample, Amount)>::default();
        for sample in samples {
            let route = routes.of(sample.object);
            let (example, amount) = groups.entry(route).or_insert((sample, Amount::default()));
            *amount += sample.stands_for;
            // Of equals take the last, whose path shows a chain at its full length.
            if sample.own_bytes >= example.own_bytes {
                *example = sample;
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|(example, amount)| (Reverse(amount.bytes), example.object));
        let merged = |&(example, amount): &(&Sample, Amount)| {
            let path = self.path(example.object);
            MergedPath {
                path: if amount.count > 1 { path.generalized() } else { path },
                count: amount.count,
                retained: amount.bytes,
            }
        };
        let rest = groups.get(window.end()..).unwrap_or_default();
        let whole: Amount = groups.iter().map(|&(_, amount)| amount).sum();
        Why {
            target: self.brief(largest),
            objects: whole.count,
            retained: whole.bytes,
            examined: samples.len() as u64,
            paths: window.of(&groups).map(merged).collect(),
            only_through_excluded: None,
            more_paths: rest.len() as u64,
            more_instances: Some(rest.iter().map(|&(_, amount)| amount).sum()),
        }
    }

    /// The shortest path, then others that join it, the nearest to the object first.
    fn ways_to(&self, object: Object, is_allowed: Allowed) -> Vec<Vec<Object>> {
        let heap = self.heap;
        let shortest = self.chain_to(object);
        // How a class or a thread is reached is beside the point.
        let is_anchor = |&step: &Object| {
            step != object && (heap.as_class(step).is_some() || self.thread(step).is_some())
        };
        let first = shortest
            .iter()
            .rposition(is_anchor)
            .map_or(0, |anchor| anchor + 1)
            .max(shortest.len().saturating_sub(JOINING_STEPS));
        let place_of = |step: Object| {
            first + shortest[first..].iter().position(|&other| other == step).unwrap_or(0)
        };
        let mut links = heap.referrers(&shortest[first..]);
        links.retain(|link| {
            heap.has_path(link.from)
                && is_allowed(link)
                && !heap.dominates(link.to, link.from)
                && heap.holder(link.to) != Some(link.from)
        });
        links.retain(|link| {
            !heap.is_strongly_held(object)
                || (heap.is_strongly_held(link.from) && !link.strength.is_weak())
        });
        links.sort_by_key(|link| Reverse(place_of(link.to)));

        let (mut routes, mut seen) = (Routes::new(self), FxHashSet::default());
        links.iter().for_each(|link| routes.find_chains(link.from));
        let distinct = links.iter().filter(|link| seen.insert((link.to, routes.of(link.from))));
        let others = distinct.take(MAX_OTHER_WAYS).filter_map(|link| {
            let (before, after) = (self.chain_to(link.from), &shortest[place_of(link.to)..]);
            let is_loop = before.iter().any(|step| after.contains(step));
            (!is_loop).then(|| [&before, after].concat())
        });
        std::iter::once(shortest.clone()).chain(others).collect()
    }
}
