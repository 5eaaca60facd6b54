//! Paths from GC roots, with the name of each reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Contents, Frame, Id, InferredRoot, Object, RootKind};

use crate::names::simple;
use crate::{Creator, Inspector, ObjectKind};

/// More neighbours of one class than this are a linked structure, and become one step.
const MAX_RUN_LENGTH: usize = 3;
/// The references at either end of a run that are read to name it.
const RUN_SAMPLE: usize = 8;
const MAX_STEPS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Path {
    pub root: Root,
    /// From the root object down.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Root {
    /// `unknown` too where a partial dump made us guess.
    pub kind: RootKind,
    /// All of this in words, such as `a local variable of App.main(App.java:3) in thread "main"`.
    pub description: String,
    /// The dump does not list this root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred: Option<InferredRoot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
    /// Of a JNI global root, in a dump that carries the ledger. Empty if it is not in there.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub created_by: Option<Vec<Creator>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub id: Id,
    pub class: String,
    pub kind: ObjectKind,
    /// How the step before holds this one: a field, `[7]`, or one of `<root>`, `<class>`, `<super>`,
    /// `<loader>` and `<defined class>`.
    pub via: String,
    pub via_kind: StepKind,
    #[serde(rename = "static", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_static: bool,
    /// The step stands for this many objects in a row; the id is the last one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Root,
    Field,
    Static,
    Element,
    /// A reference that no field stands for, such as that from an object to its class.
    Implied,
}

/// How one object holds another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Via<'h> {
    Field(&'h str),
    Static(&'h str),
    Element,
    Class,
    Superclass,
    Loader,
    /// From a loader to one of its classes.
    DefinedClass,
    /// From a thread's stack, with the frame's number.
    Local(RootKind, Option<u32>),
}

impl<'h> Inspector<'h> {
    /// Every way in which `holder` holds `object`. There is at least one.
    pub fn vias(&self, holder: Object, object: Object) -> Vec<Via<'h>> {
        let is_own_class = self.heap.as_class(object) == Some(self.heap.class_of(holder));
        let holds = |id: Option<Id>| id.is_some_and(|id| self.heap.find(id) == Some(object));
        let mut vias: Vec<Via> = match self.heap.contents(holder) {
            Contents::Array(_) => Vec::from_iter((!is_own_class).then_some(Via::Element)),
            Contents::Instance(instance) => instance
                .fields()
                .filter(|(_, value)| holds(value.as_id()))
                .map(|(field, _)| Via::Field(&field.name))
                .collect(),
            Contents::Class(class) => {
                let class = &self.heap.classes()[class];
                let statics = class
                    .statics
                    .iter()
                    .filter(|(_, value)| holds(value.as_id()))
                    .map(|(name, _)| Via::Static(name));
                let is_superclass =
                    class.superclass.is_some() && class.superclass == self.heap.as_class(object);
                statics
                    .chain(is_superclass.then_some(Via::Superclass))
                    .chain(holds(Some(class.loader)).then_some(Via::Loader))
                    .collect()
            }
        };
        vias.extend(self.defines(holder, object).then_some(Via::DefinedClass));
        if let Some(thread) = self.thread(holder) {
            // The outermost frame holds it longest.
            let local = thread
                .locals
                .iter()
                .filter(|&&(_, id, _)| holds(Some(id)))
                .max_by_key(|&&(_, _, frame)| frame);
            vias.extend(local.map(|&(kind, _, frame)| Via::Local(kind, frame)));
        }
        vias.extend(vias.is_empty().then_some(Via::Class));
        vias
    }

    /// Whether `object` is a class, and `holder` its loader.
    pub fn defines(&self, holder: Object, object: Object) -> bool {
        let loader = self.heap.as_class(object).map(|class| self.heap.classes()[class].loader);
        !self.heap.census().sizes.like_mat
            && loader.and_then(|id| self.heap.find(id)) == Some(holder)
    }

    pub fn via(&self, holder: Object, object: Object) -> Via<'h> {
        self.vias(holder, object)[0]
    }

    /// The objects on the shortest path, from the root to `object`.
    pub fn chain_to(&self, object: Object) -> Vec<Object> {
        let mut chain: Vec<_> =
            std::iter::successors(Some(object), |&object| self.heap.holder(object)).collect();
        chain.reverse();
        chain
    }

    /// The shortest path to a reachable object.
    pub fn path(&self, object: Object) -> Path {
        self.path_along(&self.chain_to(object))
    }

    pub fn path_along(&self, mut chain: &[Object]) -> Path {
        let thread = self
            .thread(chain[0])
            .filter(|_| self.shows_values())
            .map(|_| self.thread_name(chain[0]));
        let kind = self.root_kind(chain[0]);
        let created_by =
            (kind == RootKind::JniGlobal).then(|| self.creators(&chain[..1])).flatten();
        let inferred = self.heap.inferred_root(chain[0]);
        let mut root =
            Root { kind, description: String::new(), inferred, thread, frame: None, created_by };
        if let [thread, local, ..] = *chain
            && let Via::Local(kind, frame) = self.via(thread, local)
        {
            (root.kind, root.frame, chain) =
                (kind, self.frame(thread, frame).cloned(), &chain[1..]);
        }
        root.description = root.describe();
        let mut spans = Vec::new();
        let mut start = 1;
        for run in chain[1..].chunk_by(|&one, &other| self.is_same_kind(one, other)) {
            // A run's first object is held from outside it, so it keeps its own step.
            let single = if run.len() > MAX_RUN_LENGTH { 1 } else { run.len() };
            spans.extend((start..start + single).map(|place| place..place + 1));
            spans.extend((single < run.len()).then_some(start + single..start + run.len()));
            start += run.len();
        }
        if spans.len() > MAX_STEPS {
            let middle = MAX_STEPS / 2..spans.len() - MAX_STEPS / 2;
            let joined = spans[middle.start].start..spans[middle.end].start;
            spans.splice(middle, [joined]);
        }
        let first = self.step(chain[0], "<root>".to_owned(), StepKind::Root);
        let steps = spans.into_iter().map(|span| self.span(&chain[span.start - 1..span.end]));
        Path { root, steps: std::iter::once(first).chain(steps).collect() }
    }

    pub fn root_kind(&self, object: Object) -> RootKind {
        let telling =
            |kind: &RootKind| matches!(kind, RootKind::ThreadObject | RootKind::StickyClass);
        self.heap
            .root_kinds(object)
            .find(telling)
            .or_else(|| self.heap.root_kinds(object).next())
            .unwrap_or_else(|| match self.heap.inferred_root(object) {
                Some(InferredRoot::VirtualThread) => RootKind::JavaFrame,
                Some(InferredRoot::HiddenClass) => RootKind::StickyClass,
                Some(InferredRoot::ClassField) | None => RootKind::Unknown,
            })
    }

    pub fn frame(&self, thread: Object, number: Option<u32>) -> Option<&'h Frame> {
        self.heap.frames(self.thread(thread)?).nth(number? as usize)
    }

    /// Whether both are instances or arrays of one class.
    #[inline]
    pub fn is_same_kind(&self, one: Object, other: Object) -> bool {
        self.heap.class_of(one) == self.heap.class_of(other) && self.heap.as_class(one).is_none()
    }

    /// One step for all of `chain` but its first object.
    fn span(&self, chain: &[Object]) -> Step {
        let last = chain[chain.len() - 1];
        if let [holder, object] = *chain {
            let via = self.via(holder, object);
            return self.step(object, self.via_name(via, holder, object), via.kind());
        }
        let sample =
            chain.windows(2).take(RUN_SAMPLE).chain(chain.windows(2).rev().take(RUN_SAMPLE));
        let mut names: Vec<_> = sample.map(|pair| self.via(pair[0], pair[1]).name()).collect();
        names.sort_unstable();
        names.dedup();
        let kind = match self.via(chain[chain.len() - 2], last).kind() {
            StepKind::Static => StepKind::Field,
            kind => kind,
        };
        Step { repeat: Some(chain.len() as u64 - 1), ..self.step(last, names.join("|"), kind) }
    }

    fn step(&self, object: Object, via: String, via_kind: StepKind) -> Step {
        Step {
            id: self.heap.id(object),
            class: self.label(object),
            kind: self.kind(object),
            via,
            via_kind,
            is_static: via_kind == StepKind::Static,
            repeat: None,
        }
    }

    /// With the index, for an element.
    pub(crate) fn via_name(&self, via: Via, holder: Object, object: Object) -> String {
        let position = || self.heap.array(holder)?.position(self.heap.id(object));
        (via == Via::Element)
            .then(position)
            .flatten()
            .map_or_else(|| via.name().to_owned(), |position| format!("[{position}]"))
    }
}

impl Root {
    fn describe(&self) -> String {
        if let Some(inferred) = self.inferred {
            return format!("{inferred} (inferred: the dump does not list this root)");
        }
        let place = self.frame.as_ref().map(|frame| format!(" of {frame}")).unwrap_or_default();
        match (self.kind, &self.thread) {
            (RootKind::ThreadObject, Some(thread)) => format!("thread \"{thread}\""),
            (kind, Some(thread)) => format!("{kind}{place} in thread \"{thread}\""),
            (kind, None) => format!("{kind}{place}"),
        }
    }
}

impl<'h> Via<'h> {
    fn kind(self) -> StepKind {
        match self {
            Via::Field(_) => StepKind::Field,
            Via::Static(_) => StepKind::Static,
            Via::Element => StepKind::Element,
            _ => StepKind::Implied,
        }
    }

    pub fn name(self) -> &'h str {
        match self {
            Via::Field(name) | Via::Static(name) => name,
            Via::Element => "[*]",
            Via::Class => "<class>",
            Via::Superclass => "<super>",
            Via::Loader => "<loader>",
            Via::DefinedClass => "<defined class>",
            Via::Local(..) => "<local>",
        }
    }
}

impl Path {
    /// Hides the indexes, for a path that stands for many.
    pub fn generalized(mut self) -> Path {
        self.steps
            .iter_mut()
            .filter(|step| step.via_kind == StepKind::Element)
            .for_each(|step| step.via = Via::Element.name().to_owned());
        self
    }
}

/// In one line, from the class of the last static field, or else from the root.
impl std::fmt::Display for Path {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let first = self.steps.iter().rposition(|step| step.is_static).unwrap_or(0);
        match first.checked_sub(1).map(|class| &self.steps[class].class) {
            Some(class) => write!(out, "{class}")?,
            None => write!(out, "{}", self.root.description)?,
        }
        self.steps[first..].iter().try_for_each(|step| match step.via_kind {
            StepKind::Root => write!(out, " → {}", simple(&step.class)),
            _ => write!(out, " → {}: {}", step.via, simple(&step.class)),
        })
    }
}
