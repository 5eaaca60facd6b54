//! Why objects are alive: their paths from GC roots, like ones merged.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use tenure_heap::{ClassIndex, Object, RootKind, StackId};

use crate::path::Via;
use crate::target::Target;
use crate::{Brief, Inspector, Path, TargetError};

/// Of a class, the paths of so many instances are followed, the largest first.
const MOST_INSTANCES: usize = 2000;
/// Other ways to one object are looked for where they join the last steps of its shortest path.
const JOINING_STEPS: usize = 8;
const MOST_OTHER_WAYS: usize = 200;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// The object, or the largest instance.
    pub target: Brief,
    /// The reachable objects that were asked about, and those whose paths were followed.
    pub objects: u64,
    pub examined: u64,
    /// Empty for garbage.
    pub paths: Vec<MergedPath>,
    /// Paths past the limit.
    pub more_paths: u64,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MergedPath {
    /// With the ids of one example.
    #[serde(flatten)]
    pub path: Path,
    /// The examined objects that such a path holds, and what they retain.
    pub count: u64,
    pub retained: u64,
}

/// Numbers the distinct shapes of shortest paths. Indexes and links within a structure make no difference.
#[derive(Default)]
struct Routes<'h> {
    known: FxHashMap<Object, Route>,
    numbers: FxHashMap<(Option<Route>, Turn<'h>), Route>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Route(usize);

#[derive(PartialEq, Eq, Hash)]
enum Turn<'h> {
    /// With the stack that made it, for a JNI global reference.
    Root(RootKind, ClassIndex, Option<StackId>),
    /// By name, so that the copies of a class in several loaders merge.
    Class(&'h str),
    To(Via<'h>, &'h str),
}

impl<'h> Routes<'h> {
    fn of(&mut self, inspector: &Inspector<'h>, object: Object) -> Route {
        let heap = inspector.heap;
        let unknown = std::iter::successors(Some(object), |&object| heap.holder(object))
            .take_while(|object| !self.known.contains_key(object));
        let unknown: Vec<_> = unknown.collect();
        let mut holder = unknown.last().map_or(Some(object), |&first| heap.holder(first));
        let mut route = holder.map(|holder| self.known[&holder]);
        for (distance, &next) in unknown.iter().enumerate().rev() {
            let is_link = holder.is_some_and(|holder| inspector.is_same_kind(holder, next));
            if !is_link {
                route = Some(self.after(route, inspector, holder, next));
            }
            if !is_link || distance % 32 == 0 {
                self.known.extend(route.map(|route| (next, route)));
            }
            holder = Some(next);
        }
        route.expect("a path starts with its root")
    }

    fn after(
        &mut self,
        route: Option<Route>,
        inspector: &Inspector<'h>,
        holder: Option<Object>,
        object: Object,
    ) -> Route {
        let heap = inspector.heap;
        let turn = match (holder, heap.as_class(object)) {
            (_, Some(class)) => Turn::Class(&heap.classes()[class].name),
            (None, None) => Turn::Root(
                inspector.root_kind(object),
                heap.class_of(object),
                heap.creators(object).next(),
            ),
            (Some(holder), None) => {
                Turn::To(inspector.via(holder, object), &inspector.class(object).name)
            }
        };
        let next = Route(self.numbers.len());
        *self.numbers.entry((route, turn)).or_insert(next)
    }
}

impl Inspector<'_> {
    pub fn why(&self, target: &str, limit: usize) -> Result<Why, TargetError> {
        let (objects, count) = match self.target(target)? {
            Target::Object(object) => (vec![object], u64::from(self.heap.is_reachable(object))),
            Target::Instances(classes) => {
                let count =
                    classes.iter().map(|&class| self.heap.class_use(class).live.count).sum();
                (self.heap.largest_instances(&classes, MOST_INSTANCES), count)
            }
        };
        let (paths, found) = match objects[..] {
            [_] if count == 0 => (Vec::new(), 0),
            [object] => self.ways_to(object, limit),
            _ => self.merged_paths(&objects, limit),
        };
        let (more_paths, examined) =
            ((found - paths.len()) as u64, count.min(objects.len() as u64));
        Ok(Why { target: self.brief(objects[0]), objects: count, examined, paths, more_paths })
    }

    fn merged_paths(&self, objects: &[Object], limit: usize) -> (Vec<MergedPath>, usize) {
        let (mut routes, mut groups) =
            (Routes::default(), FxHashMap::<Route, Vec<Object>>::default());
        objects
            .iter()
            .for_each(|&object| groups.entry(routes.of(self, object)).or_default().push(object));
        let mut groups: Vec<_> = groups
            .into_values()
            .map(|group| (self.retained_by(&self.outermost(group.clone())), group))
            .collect();
        groups.sort_by_key(|(retained, group)| (Reverse(*retained), group[0]));
        let merged = |(retained, group): &(u64, Vec<Object>)| {
            let path = self.path(group[0]);
            MergedPath {
                path: if group.len() > 1 { path.generalized() } else { path },
                count: group.len() as u64,
                retained: *retained,
            }
        };
        (groups.iter().take(limit).map(merged).collect(), groups.len())
    }

    /// The shortest path, then others that join it, the nearest to the object first.
    fn ways_to(&self, object: Object, limit: usize) -> (Vec<MergedPath>, usize) {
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
            heap.is_reachable(link.from)
                && !heap.dominates(link.to, link.from)
                && heap.holder(link.to) != Some(link.from)
        });
        links.retain(|link| {
            !heap.is_strongly_held(object)
                || (heap.is_strongly_held(link.from) && !link.strength.is_weak())
        });
        links.sort_by_key(|link| Reverse(place_of(link.to)));

        let (mut routes, mut seen) = (Routes::default(), FxHashSet::default());
        let mut chains = vec![shortest.clone()];
        let distinct =
            links.iter().filter(|link| seen.insert((link.to, routes.of(self, link.from))));
        for link in distinct.take(MOST_OTHER_WAYS) {
            let (before, after) = (self.chain_to(link.from), &shortest[place_of(link.to)..]);
            if !before.iter().any(|step| after.contains(step)) {
                chains.push([&before, after].concat());
            }
        }
        let merged = |chain: &Vec<Object>| MergedPath {
            path: self.path_along(chain),
            count: 1,
            retained: heap.retained(object),
        };
        (chains.iter().take(limit).map(merged).collect(), chains.len())
    }
}
