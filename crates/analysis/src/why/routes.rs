//! Tells which shortest paths are alike: those that differ only in indexes and in the length of chains.

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_heap::{ClassIndex, Heap, Object, RootKind, StackId};

use crate::Inspector;
use crate::path::Via;

/// A step from one class to another is a link of a chain if some path takes it more often than this.
const MAX_REPEATS: u32 = 3;
/// Along a chain, every so many objects are remembered. That keeps later walks short, in little memory.
const STRIDE: usize = 64;

/// Equal for like paths.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Route(usize);

/// A step of a path that is not a link of a chain.
#[derive(PartialEq, Eq, Hash)]
enum Step<'h> {
    /// With the stack that made it, for a JNI global reference.
    Root(RootKind, ClassIndex, Option<StackId>),
    /// By name, so that the copies of a class in several loaders merge.
    Class(&'h str),
    /// By the frame's method, since its depth differs from thread to thread.
    Local(RootKind, Option<&'h str>, &'h str),
    To(Via<'h>, &'h str),
}

pub(super) struct Routes<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// The classes of the holder and of the held, for the chains that pass through several classes.
    links: FxHashSet<(ClassIndex, ClassIndex)>,
    /// Some of the objects above which chains have been looked for.
    searched: FxHashSet<Object>,
    known: FxHashMap<Object, Route>,
    numbers: FxHashMap<(Option<Route>, Step<'h>), Route>,
}

impl<'a, 'h> Routes<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>) -> Self {
        let (links, searched, known, numbers) = Default::default();
        Routes { inspector, links, searched, known, numbers }
    }

    /// Notes the chains on the way to an object. [`Routes::of`] looks through only those noted.
    pub fn find_chains(&mut self, object: Object) {
        let heap = self.inspector.heap;
        let mut repeats = FxHashMap::<_, u32>::default();
        for (distance, (holder, object)) in (1..).zip(way_up(heap, object)) {
            if self.searched.contains(&object) {
                break;
            }
            if distance % STRIDE == 0 {
                self.searched.insert(object);
            }
            if let Some(classes) = classes(heap, holder, object).filter(|it| !self.is_link(*it)) {
                let times = repeats.entry(classes).or_default();
                *times += 1;
                if *times > MAX_REPEATS {
                    self.links.insert(classes);
                }
            }
        }
    }

    pub fn of(&mut self, object: Object) -> Route {
        let heap = self.inspector.heap;
        let (mut route, mut unknown) = (None, Vec::new());
        for (distance, (holder, object)) in (1..).zip(way_up(heap, object)) {
            route = self.known.get(&object).copied();
            if route.is_some() {
                break;
            }
            let is_link = classes(heap, holder, object).is_some_and(|it| self.is_link(it));
            if !is_link || distance % STRIDE == 0 {
                unknown.push((holder, object, is_link));
            }
        }
        for (holder, object, is_link) in unknown.into_iter().rev() {
            if !is_link {
                let (step, next) = (self.step(holder, object), Route(self.numbers.len()));
                route = Some(*self.numbers.entry((route, step)).or_insert(next));
            }
            self.known.extend(route.map(|route| (object, route)));
        }
        route.expect("a path starts with its root")
    }

    fn is_link(&self, classes: (ClassIndex, ClassIndex)) -> bool {
        classes.0 == classes.1 || self.links.contains(&classes)
    }

    fn step(&self, holder: Option<Object>, object: Object) -> Step<'h> {
        let (inspector, heap) = (self.inspector, self.inspector.heap);
        if let Some(class) = heap.as_class(object) {
            return Step::Class(&heap.classes()[class].name);
        }
        let Some(holder) = holder else {
            let creator = heap.creators(object).next();
            return Step::Root(inspector.root_kind(object), heap.class_of(object), creator);
        };
        let class = &inspector.class(object).name;
        match inspector.via(holder, object) {
            Via::Local(kind, frame) => {
                let method = inspector.frame(holder, frame).map(|frame| frame.function.as_str());
                Step::Local(kind, method, class)
            }
            via => Step::To(via, class),
        }
    }
}

/// Each object from this one up to its root, after its holder.
fn way_up(heap: &Heap, object: Object) -> impl Iterator<Item = (Option<Object>, Object)> {
    let with_holder = |object| (heap.holder(object), object);
    std::iter::successors(Some(with_holder(object)), move |&(holder, _)| holder.map(with_holder))
}

/// `None` for a step that is never a link: a root, or a step to or from a class object.
fn classes(
    heap: &Heap,
    holder: Option<Object>,
    object: Object,
) -> Option<(ClassIndex, ClassIndex)> {
    let class = |object| heap.as_class(object).is_none().then(|| heap.class_of(object));
    class(holder?).zip(class(object))
}
