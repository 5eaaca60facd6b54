//! Where on a sample's path the bytes pile up, and what holds that place.

use std::rc::Rc;

use itertools::Itertools;
use tenure_analysis::{Role, Via, names};
use tenure_heap::{ClassIndex, Frame, InferredRoot, Object, RootKind};

use crate::Diagnosis;
use crate::samples::{Chain, Samples};

/// A container is the last object that gathers the paths to so many different objects.
const MIN_SPREADS: [usize; 2] = [8, 4];
/// An object that so many paths pass has a telling share of the heap by itself.
const MIN_HITS_OF_LARGE: usize = 4;
/// A thread that more paths pass is not just one of many.
const MAX_HITS_OF_THREAD: usize = 32;
/// A class that comes again within so many references is a node of a linked structure.
const MAX_PERIOD: usize = 4;
/// A field further than so many library classes from a pile only leads to it, as any context does.
pub const MAX_DISTANCE: usize = 5;

pub const THREAD_LOCAL_ENTRY: &str = "java.lang.ThreadLocal$ThreadLocalMap$Entry";
pub const CLASS_VALUE_ENTRY: &str = "java.lang.ClassValue$Entry";
pub const FINALIZER: &str = "java.lang.ref.Finalizer";

/// A field, with the class that declares it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Field<'h> {
    pub class: &'h str,
    pub name: &'h str,
    pub is_static: bool,
    /// A programmer of the application wrote it.
    pub is_own: bool,
}

impl std::fmt::Display for Field<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}.{}", self.class, self.name)
    }
}

/// What holds a pile. Equal holders in different objects or threads are one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Holder<'h> {
    Field(Field<'h>),
    /// A method's variable, which holds an object of this class.
    Local(Option<&'h str>, ClassIndex),
    /// With the field that has the `ThreadLocal`, unless that has been collected.
    ThreadLocal(Option<Field<'h>>),
    ClassValue(Option<Rc<str>>),
    Root(RootKind, ClassIndex),
    Inferred(InferredRoot),
    /// A family of threads, by its number.
    Threads(usize),
    /// A family of class loaders, by its number.
    Loaders(usize),
    Finalizer,
}

impl Holder<'_> {
    /// Whether it is only the nearest reference, so that the owner may be found by another.
    /// JDK 8 lists each locked object as a root.
    pub fn is_plain(&self) -> bool {
        matches!(
            self,
            Holder::Field(_) | Holder::Local(..) | Holder::Root(RootKind::MonitorUsed, _)
        )
    }
}

/// A sample with its holder. The places are in its chain, in this order.
#[derive(Clone)]
pub struct Placed<'s, 'h> {
    pub chain: &'s Chain,
    pub holder: Holder<'h>,
    /// The object that the holder holds.
    pub head: usize,
    /// The outermost object of the collection or linked structure.
    pub container: usize,
    /// The last object before the paths part.
    pub growth: usize,
    pub is_buffer: bool,
}

impl<'h> Diagnosis<'_, 'h> {
    /// `None` for a class object.
    pub fn place<'s>(&self, chain: &'s Chain, samples: &Samples) -> Option<Placed<'s, 'h>> {
        let (objects, end) = (&chain.objects[..], chain.objects.len());
        let at = |holder, place| {
            let (head, container, growth) = (place, place, place);
            Placed { chain, holder, head, container, growth, is_buffer: false }
        };
        if let Some((place, family)) = self.loaders.first_stale(objects) {
            return Some(at(Holder::Loaders(family), place));
        }
        let first = self.first_place(objects);
        (first < end).then_some(())?;
        let named = |name| (first..end).rfind(|&at| self.inspector.class(objects[at]).name == name);
        if let Some(place) = named(FINALIZER) {
            return Some(at(Holder::Finalizer, place));
        }
        let growth = growth(objects, first, samples);
        let placed = |holder, head: usize| {
            let growth = growth.max(head);
            let container = self.container(chain, head, growth);
            Placed { container, growth, ..at(holder, head) }
        };
        // A value that threads share is not theirs, though its shortest path may pass one of them.
        let is_private = |_: &usize| self.heap.dominates(objects[0], chain.last());
        let entry = named(THREAD_LOCAL_ENTRY).filter(is_private).or(named(CLASS_VALUE_ENTRY));
        if let Some(entry) = entry.filter(|entry| entry + 1 < objects.len()) {
            return Some(placed(self.slot(objects[entry]), entry + 1));
        }
        let family = self.families.of(objects[0]).filter(|_| first == 0);
        if let Some(family) = family.filter(|_| samples.hits(objects[0]) <= MAX_HITS_OF_THREAD) {
            return Some(at(Holder::Threads(family), 0));
        }
        let container = self.container(chain, first, growth);
        let (holder, head) = self.holder_above(chain, first, container);
        Some(Placed { container, growth, ..at(holder, head) })
    }

    /// How a class is held says nothing about its static fields, so a path starts after its last class.
    pub fn first_place(&self, objects: &[Object]) -> usize {
        let class = objects.iter().rposition(|&it| self.inspector.role(it) == Role::Class);
        class.map_or(0, |place| place + 1)
    }

    /// Goes up from `place` through collections and nodes, at most to `first`.
    pub fn container(&self, chain: &Chain, first: usize, mut place: usize) -> usize {
        let objects = &chain.objects;
        let is_node = |at: usize| {
            let near =
                at.saturating_sub(MAX_PERIOD).max(first)..(at + MAX_PERIOD + 1).min(objects.len());
            let is_alike =
                |other| other != at && self.inspector.is_same_kind(objects[at], objects[other]);
            self.inspector.role(objects[at]) == Role::Data && near.into_iter().any(is_alike)
        };
        while place > first
            && (chain.gap == Some(place)
                || self.is_storage(objects[place - 1], objects[place])
                || is_node(place - 1))
        {
            place -= 1;
        }
        place
    }

    /// Whether one holds the other as a part of a collection. A subclass of one may have fields of its own.
    fn is_storage(&self, holder: Object, object: Object) -> bool {
        let is_inherited =
            || self.field(holder, object).is_some_and(|it| it.class.starts_with("java."));
        self.inspector.is_plumbing(holder)
            || (self.inspector.is_collection(holder) && is_inherited())
    }

    /// The application's nearest field, or else whatever is nearest, with the place of what it holds.
    pub fn holder_above(
        &self,
        chain: &Chain,
        first: usize,
        container: usize,
    ) -> (Holder<'h>, usize) {
        let objects = &chain.objects;
        let is_near = |&place: &usize| self.distance(&objects[place..container]) <= MAX_DISTANCE;
        let places = || (first..=container).rev();
        let own_at = |place: usize| {
            let holder = chain.holder(place).filter(|&it| self.is_own(it))?;
            Some((self.field(holder, objects[place]).filter(|field| field.is_own)?, place))
        };
        if let Some((field, place)) = places().take_while(is_near).find_map(own_at) {
            // Where a class serves as a container in several fields, those tell its instances apart.
            let is_reused = place > first && self.population(objects[place - 1]) > 1;
            let (field, place) =
                is_reused.then(|| own_at(place - 1)).flatten().unwrap_or((field, place));
            return (Holder::Field(field), place);
        }
        let mut nearest = places().filter_map(|place| {
            let holder = chain.holder(place).filter(|&it| !self.inspector.is_plumbing(it))?;
            let held = objects[place];
            let local = || {
                let function = self.frame_holding(holder, held).map(|it| it.function.as_str());
                let is_local = matches!(self.via(holder, held), Via::Local(..));
                is_local.then(|| Holder::Local(function, self.heap.class_of(held)))
            };
            let declared =
                self.field(holder, held).filter(|it| !names::is_synthetic_field(it.name));
            Some((declared.map(Holder::Field).or_else(local)?, place))
        });
        // A bare array or node is the inside of a library's own container, so the field above that says more.
        let (inner, outer) = (nearest.next(), nearest.next());
        let is_bare = !self.inspector.is_collection(objects[container]);
        let is_just_above = |it: &(Holder, usize)| {
            is_bare
                && matches!(it.0, Holder::Field(_))
                && self.distance(&objects[it.1..container]) == 1
        };
        let nearest = outer.filter(is_just_above).or(inner);
        let root = objects[0];
        let kind = || Holder::Root(self.inspector.root_kind(root), self.heap.class_of(root));
        nearest.unwrap_or_else(|| {
            (self.heap.inferred_root(root).map_or_else(kind, Holder::Inferred), 0)
        })
    }

    /// How many classes other than collections these objects have.
    pub fn distance(&self, objects: &[Object]) -> usize {
        let others = objects.iter().filter(|&&it| !self.inspector.is_plumbing(it));
        others.map(|&it| self.heap.class_of(it)).sorted_unstable().dedup().count()
    }

    /// The field in which one object holds another.
    pub fn field(&self, holder: Object, object: Object) -> Option<Field<'h>> {
        self.field_of(holder, self.via(holder, object))
    }

    pub fn field_of(&self, holder: Object, via: Via<'h>) -> Option<Field<'h>> {
        let classes = self.heap.classes();
        let (class, name, is_static) = match via {
            Via::Static(name) => (&classes[self.heap.as_class(holder)?], name, true),
            Via::Field(name) => {
                let mut lineage = classes.lineage(self.heap.class_of(holder));
                (lineage.find(|class| class.declares(name))?, name, false)
            }
            _ => return None,
        };
        let is_written = !names::is_synthetic_field(name) && !name.starts_with('<');
        let is_own = is_written && self.inspector.application().has_class(&class.name);
        Some(Field { class: &class.name, name, is_static, is_own })
    }

    /// The application's outermost frame that has the object, or else the one that called the frame
    /// that has it, or else that frame.
    pub fn frame_holding(&self, thread: Object, object: Object) -> Option<&'h Frame> {
        let (thread, id) = (self.inspector.thread(thread)?, self.heap.id(object));
        let frames: Vec<_> = self.heap.frames(thread).collect();
        let holding = thread.locals.iter().filter(|&&(_, held, _)| held == id);
        let numbers: Vec<_> = holding.filter_map(|&(_, _, frame)| Some(frame? as usize)).collect();
        let is_own = |&number: &usize| {
            frames.get(number).is_some_and(|frame| self.inspector.application().has_frame(frame))
        };
        let outermost = numbers.iter().copied().max()?;
        let own = numbers.iter().copied().filter(is_own).max();
        frames
            .get(own.or_else(|| (outermost..frames.len()).find(is_own)).unwrap_or(outermost))
            .copied()
    }

    /// The `ThreadLocal` or `ClassValue` that an entry of their maps belongs to.
    pub fn slot(&self, entry: Object) -> Holder<'h> {
        if self.inspector.class(entry).name == CLASS_VALUE_ENTRY {
            let field = self.inspector.class_value_field(entry, Via::Field("value"));
            return Holder::ClassValue(field.map(Rc::from));
        }
        let key = self.heap.references(entry).find(|link| link.strength.is_weak());
        let key = key.map(|link| link.to).or_else(|| self.inspector.field(entry, "referent"));
        let holder = key.and_then(|key| self.heap.holder(key)).filter(|&holder| holder != entry);
        Holder::ThreadLocal(holder.zip(key).and_then(|(holder, key)| self.field(holder, key)))
    }
}

fn growth(objects: &[Object], first: usize, samples: &Samples) -> usize {
    let last = objects.len() - 1;
    let own_hits = samples.hits(objects[last]).max(1);
    let gathering =
        |spread| (first..last).rfind(|&at| samples.hits(objects[at]) >= spread * own_hits);
    let alone = if own_hits >= MIN_HITS_OF_LARGE { last } else { first };
    MIN_SPREADS.into_iter().find_map(gathering).unwrap_or(alone)
}
