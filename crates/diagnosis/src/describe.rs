//! From a pile to a suspect.

use itertools::Itertools;
use tenure_analysis::show::ShownEntry;
use tenure_analysis::{Item, Role, Via};
use tenure_heap::{InferredRoot, Object, RootKind, Strength};

use crate::contents::Contents;
use crate::growth::{FINALIZER, Holder};
use crate::owners::OwnerName;
use crate::piles::Pile;
use crate::rules::{self, Evidence};
use crate::{Diagnosis, Kind, Suspect, wording};

const MAX_CONTENTS: usize = 5;
const MAX_SAMPLES: usize = 3;
const MAX_SITES: usize = 3;
/// The samples are those of middling size among so many entries.
const ENTRIES_WEIGHED: usize = 99;
/// An owner further than so many library classes may only lead to a framework's own tables.
pub const MAX_DISTANCE_OF_OWN: usize = 1;

pub struct Described {
    pub suspect: Suspect,
    pub origin: Origin,
}

/// Why a pile is there, as far as that can be told.
#[derive(Clone, Copy)]
pub enum Origin {
    /// A rule knows that it is bounded, or meant to be this large.
    ByDesign,
    KnownLeak,
    /// It is the application's own collection, or is full of its objects.
    Application,
    /// It may be a framework's own table.
    Library,
}

impl<'h> Diagnosis<'_, 'h> {
    pub fn describe(
        &self,
        pile: &Pile<'_, 'h>,
        outside_heap: u64,
        least_outside: u64,
    ) -> Described {
        let (inspector, heap) = (self.inspector, self.heap);
        let (retained, contents) = (inspector.retained_by(&pile.objects), self.contents(pile));
        let (container, way) = (contents.containers[0], self.way(pile, contents.containers[0]));
        let mut path = inspector.path_along(&way);
        // Many JNI roots have many creators, and the example's may be a rare one.
        if path.root.created_by.is_some() && matches!(pile.holder, Holder::Root(..)) {
            path.root.created_by = inspector.creators(&pile.heads);
        }
        let main = self.main_objects(pile, &contents, retained);
        let is_collection = inspector.is_collection(container) || heap.array(container).is_some();
        let loaders = match pile.holder {
            Holder::Loaders(family) => Some(self.loaders.families[family].describe(inspector)),
            _ => None,
        };
        let (owner, entries) = match pile.holder {
            Holder::Threads(family) => {
                let family = &self.families.all[family];
                (family.frame.map(|it| it.function.clone()), Some(family.threads.len() as u64))
            }
            _ => (
                pile.owner.as_ref().map(|owner| owner.name.to_string()),
                loaders.as_ref().map(|loaders| loaders.count).or(contents.entries),
            ),
        };
        let holder = inspector.holder_name(container);
        let queue =
            || heap.instance(inspector.system_static(FINALIZER, "queue")?)?.integer("queueLength");
        let is_data = !matches!(pile.holder, Holder::Threads(_) | Holder::Loaders(_));
        let is_finalizer = pile.holder == Holder::Finalizer;
        let mut suspect = Suspect {
            kind: self.kind(pile, &way, &contents, outside_heap >= least_outside.max(retained)),
            headline: String::new(),
            owner,
            entries,
            findings: Vec::new(),
            by_field: self.by_field(pile, &contents, retained),
            example: contents
                .entry
                .or(contents.entries.is_none().then_some(container))
                .filter(|&it| is_data || self.is_own(it))
                .and_then(|it| self.example(it)),
            route: self.route(pile, &way, &path.root),
            id: heap.id(if main.contains(&container) {
                container
            } else {
                heap.largest(main.iter().copied(), 1)[0]
            }),
            family: inspector.family(&main),
            count: main.len() as u64,
            retained,
            share: retained as f64 / heap.reachable_total().max(1) as f64,
            outside_heap,
            held_by: self.held_by(pile, &holder),
            holder,
            shared: pile.shared.map(|object| inspector.brief(object)),
            path: if main.len() > 1 { path.generalized() } else { path },
            collection: is_collection.then(|| inspector.brief(container)),
            samples: self.typical_entries(container),
            contents: inspector.class_rows(contents.by_class.iter().copied(), MAX_CONTENTS),
            allocated: inspector.allocated(&pile.objects, MAX_SITES),
            weakly_held: self.weakly_held_share(pile) > 0.5,
            loaders,
            finalizer_backlog: is_finalizer.then(queue).flatten().and_then(|it| it.try_into().ok()),
            set: String::new(),
            objects: pile.objects.clone(),
            freed_by: self.freed_by(pile),
        };
        let subject = wording::subject(pile, &suspect);
        let evidence = Evidence::new(self, pile, &suspect, &contents, &way, &subject);
        let verdicts = rules::apply(&evidence);
        let headline = verdicts.iter().find_map(|(_, verdict)| verdict.headline.clone());
        let is_known = headline.is_some();
        let headline = headline.unwrap_or_else(|| wording::headline(&evidence));
        let is_by_design = verdicts.iter().any(|(_, verdict)| verdict.is_by_design);
        suspect.headline = wording::fitted(headline);
        suspect.entries =
            verdicts.iter().find_map(|(_, verdict)| verdict.entries).or(suspect.entries);
        if suspect.kind == Kind::DirectBuffers {
            suspect.by_field.clear();
        }
        suspect.findings =
            verdicts.into_iter().map(|(rule, verdict)| verdict.finding(rule)).collect();
        let is_near =
            pile.owner.as_ref().is_some_and(|owner| owner.distance <= MAX_DISTANCE_OF_OWN);
        let origin = match pile.holder {
            _ if is_by_design => Origin::ByDesign,
            _ if is_known => Origin::KnownLeak,
            Holder::Loaders(_) | Holder::Finalizer => Origin::KnownLeak,
            Holder::Root(RootKind::JniGlobal, _)
            | Holder::Inferred(InferredRoot::VirtualThread) => Origin::Application,
            _ if is_near || contents.entry.is_some_and(|it| self.is_own(it)) => Origin::Application,
            _ => Origin::Library,
        };
        Described { suspect, origin }
    }

    /// From a root to the container, through the owner.
    fn way(&self, pile: &Pile, container: Object) -> Vec<Object> {
        let shortest = self.inspector.chain_to(container);
        let Some(owner) =
            pile.owner.as_ref().filter(|it| !shortest.windows(2).any(|pair| *pair == it.way[..2]))
        else {
            return shortest;
        };
        let mut way = self.inspector.chain_to(owner.way[0]);
        // The shortest path to the owner may come from the pile itself, by a task that points back at it.
        if way.iter().any(|it| owner.way[1..].contains(it) || *it == container) {
            let threads = self.heap.threads().iter().filter_map(|thread| self.heap.find(thread.id));
            let locals = threads.flat_map(|thread| self.heap.references(thread));
            let holding =
                locals.filter(|it| it.strength == Strength::Local && it.to == owner.way[0]);
            let is_in_pile = |thread: Object| thread == way[0];
            let Some(local) = holding.min_by_key(|it| is_in_pile(it.from)) else { return shortest };
            way = vec![local.from, local.to];
        }
        way.extend(&owner.way[1..]);
        let end = shortest.iter().position(|it| Some(it) == way.last());
        way.extend(end.map_or(&[][..], |end| &shortest[end + 1..]));
        way
    }

    /// The objects that the suspect is said to be: its containers, or entries that they do not retain.
    fn main_objects(&self, pile: &Pile, contents: &Contents, retained: u64) -> Vec<Object> {
        let containers = self.inspector.outermost(contents.containers.clone());
        if let Holder::Threads(family) = pile.holder {
            return self.families.all[family].threads.clone();
        } else if pile.sharers.iter().all(|it| !it.is_own)
            || 2 * self.inspector.retained_by(&containers) >= retained
        {
            return containers;
        }
        let is_entry = |&it: &Object| self.inspector.role(it) == Role::Data;
        let entries = pile.objects.iter().copied().filter(is_entry).collect_vec();
        if entries.is_empty() { containers } else { entries }
    }

    fn kind(&self, pile: &Pile, way: &[Object], contents: &Contents, is_outside: bool) -> Kind {
        let is_local = matches!(*way, [thread, local, ..] if matches!(self.via(thread, local), Via::Local(..)));
        let has_field =
            pile.owner.as_ref().is_some_and(|it| matches!(it.name, OwnerName::Field(_)));
        match pile.holder {
            Holder::Loaders(_) => Kind::ClassLoader,
            Holder::Finalizer => Kind::FinalizerQueue,
            Holder::Threads(_) => Kind::ManyThreads,
            _ if is_outside => Kind::DirectBuffers,
            Holder::ThreadLocal(_) => Kind::ThreadLocal,
            _ if self.heap.inferred_root(way[0]) == Some(InferredRoot::VirtualThread) => {
                Kind::ThreadStack
            }
            _ if has_field && pile.sharers.iter().any(|field| field.is_own) => Kind::JointlyHeld,
            _ if is_local && self.first_place(way) == 0 => Kind::ThreadStack,
            _ if contents.containers.len() > 1 => Kind::ManyInstances,
            _ => Kind::SingleHolder,
        }
    }

    fn held_by(&self, pile: &Pile, holder: &str) -> Vec<String> {
        let owner = match pile.owner.as_ref().map(|owner| owner.name) {
            Some(OwnerName::Field(field)) => field.to_string(),
            _ => holder.to_owned(),
        };
        let is_above = |object| pile.heads.binary_search(&object).is_err();
        let owner = (!pile.shared.is_some_and(is_above)).then_some(owner);
        pile.sharers.iter().map(ToString::to_string).chain(owner).sorted().dedup().collect()
    }

    fn freed_by(&self, pile: &Pile) -> Vec<String> {
        let Some(owner) = pile.owner.as_ref() else { return Vec::new() };
        let OwnerName::Field(field) = owner.name else { return Vec::new() };
        let is_held = |it: &&crate::growth::Placed| {
            let holds = |place: usize| self.heap.dominates(owner.way[place], it.chain.last());
            holds(0) && (holds(1) || !pile.other_ends.is_empty())
        };
        let is_alone = 2 * pile.samples.iter().filter(is_held).count() >= pile.samples.len();
        let is_plain = matches!(pile.holder, Holder::Field(_));
        let is_own = pile.sharers.iter().all(|field| field.is_own);
        let fields = std::iter::once(&field).chain(&pile.other_ends).chain(&pile.sharers).unique();
        fields
            .filter(|_| is_plain && is_own && (is_alone || !pile.sharers.is_empty()))
            .map(ToString::to_string)
            .collect()
    }

    fn example(&self, entry: Object) -> Option<String> {
        let brief = self.inspector.brief(entry);
        brief.value.map(|value| value.to_string()).or(brief.preview)
    }

    fn typical_entries(&self, collection: Object) -> Vec<ShownEntry> {
        let size = |item: Item| item.object().map_or(0, |it| self.heap.retained(it));
        let entries = self.inspector.entries(collection).take(ENTRIES_WEIGHED);
        let entries =
            entries.sorted_by_key(|entry| size(entry.key) + size(entry.value)).collect_vec();
        let middle =
            entries.iter().skip(entries.len().saturating_sub(MAX_SAMPLES) / 2).take(MAX_SAMPLES);
        middle.map(|&entry| self.inspector.shown_entry(collection, entry)).collect()
    }

    /// An estimate from the samples.
    pub fn weakly_held_share(&self, pile: &Pile) -> f64 {
        let is_weak = |chain: &[Object]| {
            self.heap.inferred_root(chain[0]).is_none()
                && !self.heap.is_strongly_held(chain[chain.len() - 1])
        };
        let weak = pile.samples.iter().filter(|sample| is_weak(&sample.chain.objects)).count();
        if self.heap.reach().roots_guessed { 0.0 } else { weak as f64 / pile.samples.len() as f64 }
    }
}
