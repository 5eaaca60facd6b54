//! Walks down the dominator tree to where the bytes pile up.

use rustc_hash::FxHashMap;
use tenure_heap::{ClassIndex, ClassKind, Object, Type};

use crate::Inspector;
use crate::jdk::Role;
use crate::owner::Owners;

/// A suspect has a tenth of the heap.
const MIN_PART: u64 = 10;
/// In a tiny heap the JVM's own tables reach a half, so there it takes this much, or three quarters.
const MIN_BYTES: u64 = 2 << 20;
/// The walk follows a child that has this many fifths of where it started.
const DOMINANT_FIFTHS: u64 = 4;

/// Objects that together retain enough to be a suspect.
pub(super) struct Pile {
    /// Sorted; none dominates another.
    pub objects: Vec<Object>,
    /// Where the path leads.
    pub example: Object,
    /// The outermost ordinary object that holds little but the pile; of a crowd, its largest.
    pub entry: Object,
    /// Siblings of one class, or in one collection, that are too small one by one.
    pub is_crowd: bool,
}

struct Search<'a, 'h> {
    inspector: &'a Inspector<'h>,
    least: u64,
    piles: Vec<Pile>,
}

pub(super) fn find(inspector: &Inspector) -> Vec<Pile> {
    let heap = inspector.heap;
    let total = heap.retained(Object::ROOT);
    let mut search = Search {
        inspector,
        least: (total / MIN_PART).max(MIN_BYTES.min(total / 4 * 3)).max(1),
        piles: Vec::new(),
    };
    let (mut pending, mut opened) = (search.open(Object::ROOT), Vec::new());
    while let Some(start) = pending.pop() {
        let spine = search.spine(start);
        let entry = spine[spine
            .iter()
            .rposition(|&object| search.is_structure(object))
            .map_or(0, |last| last + 1)
            .min(spine.len() - 1)];
        let single =
            |object| Pile { objects: vec![object], example: object, entry, is_crowd: false };
        match search.container(&spine) {
            Some(container) => search.piles.push(single(container)),
            None => {
                let end = spine[spine.len() - 1];
                pending.extend(search.open(end));
                opened.extend(
                    (!search.is_structure(end) && heap.retained(end) >= total / 2)
                        .then(|| single(end)),
                );
            }
        }
    }
    // An object with half the heap is a suspect even if it spreads the bytes over many fields.
    for pile in opened.into_iter().rev() {
        if !search.piles.iter().any(|other| {
            heap.dominates(pile.example, other.objects[0])
                && (!other.is_crowd || other.objects.len() > 100)
        }) {
            search.piles.push(pile);
        }
    }
    let piles = std::mem::take(&mut search.piles);
    piles.into_iter().filter(|pile| !search.is_filler(pile.example)).collect()
}

impl Search<'_, '_> {
    /// Notes the crowds among an object's children, and returns the children that are large enough alone.
    fn open(&mut self, parent: Object) -> Vec<Object> {
        let (inspector, heap) = (self.inspector, self.inspector.heap);
        let large = heap.children_retaining(parent, self.least);
        if heap.retained(parent) - inspector.retained_by(&large) < self.least {
            return large;
        }
        let small = || {
            heap.children(parent)
                .filter(|child| !large.contains(child) && inspector.role(*child) != Role::Class)
        };
        let classes = inspector.by_class(small().map(|child| (child, heap.retained(child))));
        let crowded = classes.into_iter().filter(|(_, amount)| amount.bytes >= self.least);
        let mut crowds: Vec<(ClassIndex, Vec<Object>)> = crowded
            .map(|(class, amount)| (class, Vec::with_capacity(amount.count as usize)))
            .collect();
        if !crowds.is_empty() {
            for child in small() {
                crowds
                    .iter_mut()
                    .filter(|(class, _)| *class == heap.class_of(child))
                    .for_each(|(_, crowd)| crowd.push(child));
            }
        }
        let in_crowd =
            |child: &Object| crowds.iter().any(|(class, _)| *class == heap.class_of(*child));
        let mixed = self.crowds_by_collection(small().filter(|child| !in_crowd(child)));
        for mut objects in crowds.into_iter().map(|(_, crowd)| crowd).chain(mixed) {
            let entry = heap.largest(objects.iter().copied(), 1)[0];
            // Threads are roots: the path must go on to what they hold.
            let mut spine = vec![entry];
            if inspector.role(entry) == Role::Thread {
                spine = self.spine(entry);
                // Idle threads share the class, but not the trouble.
                let idle = inspector.retained_by(&objects) / objects.len() as u64 / 20;
                objects.retain(|&thread| heap.retained(thread) > idle);
            }
            let example = self.container(&spine).unwrap_or(spine[spine.len() - 1]);
            self.piles.push(Pile { objects, example, entry, is_crowd: true });
        }
        large
    }

    /// Objects of many classes add up too, if one collection has them all.
    fn crowds_by_collection(&self, objects: impl Iterator<Item = Object>) -> Vec<Vec<Object>> {
        let (mut owners, mut crowds) =
            (Owners::new(self.inspector), FxHashMap::<Object, Vec<Object>>::default());
        for object in objects {
            let collection = owners.outermost(object);
            if collection != object {
                crowds.entry(collection).or_default().push(object);
            }
        }
        crowds
            .into_values()
            .filter(|crowd| self.inspector.retained_by(crowd) >= self.least)
            .collect()
    }

    /// In a partial dump, an `int[]` that nothing refers to is most likely the collector's filler.
    fn is_filler(&self, object: Object) -> bool {
        let heap = self.inspector.heap;
        self.inspector.class(object).kind == ClassKind::Array(Type::Int)
            && heap.holder(object).is_none()
            && !heap.is_strongly_held(object)
    }

    /// The object, then each child that has nearly all of its bytes.
    fn spine(&self, start: Object) -> Vec<Object> {
        let heap = self.inspector.heap;
        let least = (heap.retained(start) / 5 * DOMINANT_FIFTHS).max(1);
        std::iter::successors(Some(start), |&object| {
            heap.children_retaining(object, least).first().copied()
        })
        .collect()
    }

    /// The collection, array or linked structure in which a spine ends, if it does.
    fn container(&self, spine: &[Object]) -> Option<Object> {
        let (inspector, heap) = (self.inspector, self.inspector.heap);
        let end = spine[spine.len() - 1];
        let mut repeats = FxHashMap::<ClassIndex, usize>::default();
        spine.iter().for_each(|&object| *repeats.entry(heap.class_of(object)).or_default() += 1);
        let branches = heap.children_retaining(end, (heap.retained(end) / 4).max(1));
        if branches.iter().any(|&branch| inspector.role(branch) == Role::Class) {
            return None;
        }
        let is_tree = branches.iter().any(|&branch| inspector.is_same_kind(end, branch));
        let is_node = |object: Object| {
            inspector.role(object) != Role::Class
                && (repeats[&heap.class_of(object)] > 3
                    || (is_tree && inspector.is_same_kind(end, object)))
        };
        let is_collection = |object: Object| inspector.storage(object).is_some();
        let inside = spine.iter().rev().take_while(|&&object| {
            inspector.is_plumbing(object) || is_collection(object) || is_node(object)
        });
        let tail = &spine[spine.len() - inside.count()..];
        let head =
            tail.iter().position(|&object| is_node(object) && !inspector.is_plumbing(object));
        let outside = &tail[..head.unwrap_or(tail.len())];
        let is_wrapper = |&&object: &&Object| {
            inspector.storage(object).is_some_and(|storage| storage.is_wrapper())
        };
        let collection =
            outside.iter().rposition(|&object| is_collection(object) && !is_node(object));
        let collection = collection
            .map(|place| place - outside[..place].iter().rev().take_while(is_wrapper).count());
        let array = || {
            outside
                .iter()
                .rposition(|&object| inspector.class(object).kind == ClassKind::Array(Type::Object))
        };
        head.or(collection).or_else(array).map_or(tail.first(), |place| tail.get(place)).copied()
    }

    /// Classes, loaders and threads hold everything, so naming one explains nothing.
    fn is_structure(&self, object: Object) -> bool {
        matches!(self.inspector.role(object), Role::Class | Role::Loader | Role::Thread)
    }
}
