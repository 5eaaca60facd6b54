//! The application's field, or else its method, that keeps a pile.
//!
//! The shortest path often comes from a library's thread or static field, so the search goes
//! backwards from the pile, through objects of libraries and the JDK.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenure_analysis::{Role, Via};
use tenure_heap::{Link, Object};

use crate::Diagnosis;
use crate::growth::{Field, Holder, MAX_DISTANCE, Placed, THREAD_LOCAL_ENTRY};
use crate::piles::Pile;

/// Each round reads the whole graph.
const MAX_ROUNDS: usize = 5;
const MAX_VISITED: usize = 4000;
/// Objects of a class with more instances are entries, whose fields only point back at a container.
const MAX_POPULATION: u64 = 64;
/// What so many of the application's fields lead to alike is a service of a library, as a logger is.
const MIN_FIELDS_OF_SERVICE: usize = 4;
/// A variable that lives only as long as a call must be near to count as the owner.
const MAX_DISTANCE_OF_LOCAL: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum OwnerName<'h> {
    Field(Field<'h>),
    /// A method with a local variable.
    Method(&'h str),
}

impl std::fmt::Display for OwnerName<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            OwnerName::Field(field) => write!(out, "{field}"),
            OwnerName::Method(method) => write!(out, "{method}"),
        }
    }
}

#[derive(Clone)]
pub struct Owner<'h> {
    pub name: OwnerName<'h>,
    /// From the object or thread that has the field or variable, down to the container.
    pub way: Vec<Object>,
    /// How many library classes lie between.
    pub distance: usize,
}

/// The backward search from one pile.
struct Search<'h> {
    /// For each object that was reached, its distance and the next object towards the pile.
    visited: FxHashMap<Object, (usize, Option<Object>)>,
    frontier: Vec<Object>,
    found: Vec<Owner<'h>>,
    /// A `ThreadLocal` keeps a loader even if it holds little, but is not the owner of data that it shares.
    is_of_loaders: bool,
}

impl Search<'_> {
    fn way(&self, from: Object, to: Object) -> Vec<Object> {
        let rest = std::iter::successors(Some(to), |object| self.visited[object].1);
        std::iter::once(from).chain(rest).collect()
    }

    /// Objects beyond this cannot lead to a better field than one that was found.
    fn bound(&self) -> usize {
        let fields = self.found.iter().filter(|it| matches!(it.name, OwnerName::Field(_)));
        fields.map(|owner| owner.distance).min().unwrap_or(MAX_DISTANCE + 1)
    }
}

impl<'h> Diagnosis<'_, 'h> {
    /// For all piles at once, since finding referrers reads the whole graph.
    pub fn find_owners(&self, piles: &mut [Pile<'_, 'h>]) {
        let mut searches: Vec<_> = piles.iter().map(|pile| self.start_search(pile)).collect();
        for _ in 0..MAX_ROUNDS {
            let frontiers = searches.iter_mut().map(|search| {
                let (bound, frontier) = (search.bound(), std::mem::take(&mut search.frontier));
                frontier.into_iter().filter(|it| search.visited[it].0 < bound).collect_vec()
            });
            let frontiers = frontiers.collect_vec();
            let referrers = self.inspector.referrers_of(&frontiers.concat());
            for ((search, frontier), pile) in searches.iter_mut().zip(frontiers).zip(&*piles) {
                let links = frontier.iter().filter_map(|object| referrers.get(object)).flatten();
                for link in links.filter(|link| self.may_own(link, pile)) {
                    self.step_back(search, link.from, link.to);
                }
            }
        }
        for (pile, search) in piles.iter_mut().zip(searches) {
            pile.owner = self.best_owner(pile, search.found).or_else(|| self.far_owner(pile));
        }
    }

    fn start_search(&self, pile: &Pile<'_, 'h>) -> Search<'h> {
        let (visited, frontier, found) = Default::default();
        let is_of_loaders = matches!(pile.holder, Holder::Loaders(_));
        let mut search = Search { visited, frontier, found, is_of_loaders };
        let example = pile.example();
        let (chain, container) = (example.chain, example.chain.objects[example.container]);
        let way = chain.objects[example.head.saturating_sub(1)..=example.container].to_vec();
        let distance = self.distance(&chain.objects[example.head..example.container]);
        let starts = match pile.holder {
            Holder::Field(field) if field.is_own => {
                search.found.push(Owner { name: OwnerName::Field(field), way, distance });
                // A nearer field is worth looking for only if this one is far.
                Vec::from_iter((distance > MAX_DISTANCE_OF_LOCAL).then_some(container))
            }
            Holder::ThreadLocal(field) => {
                let name = field.filter(|field| field.is_own).map(OwnerName::Field);
                search.found.extend(name.map(|name| Owner { name, way, distance }));
                Vec::new()
            }
            _ if pile.holder.is_plain() => vec![container],
            Holder::Loaders(_) => {
                let parts = self.loaders.parts_around(&chain.objects[example.head..]);
                std::iter::once(container).chain(parts).unique().collect()
            }
            _ => Vec::new(),
        };
        search.visited.extend(starts.iter().map(|&start| (start, (0, None))));
        search.frontier = starts.clone();
        for start in starts {
            let holder = self.heap.holder(start);
            holder.into_iter().for_each(|holder| self.step_back(&mut search, holder, start));
        }
        search
    }

    fn may_own(&self, link: &Link, pile: &Pile) -> bool {
        let example = pile.example();
        let container = example.chain.objects[example.container];
        !link.strength.is_weak()
            && self.heap.is_strongly_held(link.from)
            && !self.heap.dominates(container, link.from)
    }

    /// Notes the reference, and goes on along the shortest path, which costs no pass over the graph.
    fn step_back(&self, search: &mut Search<'h>, mut from: Object, mut to: Object) {
        while !search.visited.contains_key(&from) && search.visited.len() < MAX_VISITED {
            let (distance, role) = (search.visited[&to].0, self.inspector.role(from));
            let is_common = role == Role::Data && self.population(from) > MAX_POPULATION;
            let is_entry = is_common && self.heap.holder(to) != Some(from);
            if is_entry || self.loaders.first_stale(&[from]).is_some() {
                return;
            }
            let mut names = self.own_names(from, to);
            if search.is_of_loaders
                && self.inspector.class(from).name == THREAD_LOCAL_ENTRY
                && let Holder::ThreadLocal(Some(field @ Field { is_own: true, .. })) =
                    self.slot(from)
            {
                names.push(OwnerName::Field(field));
            }
            let way = || search.way(from, to);
            let owners = names.into_iter().map(|name| Owner { name, way: way(), distance });
            let owners = owners.collect_vec();
            let is_last = !owners.is_empty() || matches!(role, Role::Class | Role::Thread);
            search.found.extend(owners);
            let distance = distance + usize::from(role != Role::Plumbing);
            if is_last || distance > MAX_DISTANCE || self.inspector.defines(from, to) {
                return;
            }
            search.visited.insert(from, (distance, Some(to)));
            search.frontier.push(from);
            let Some(holder) = self.heap.holder(from).filter(|_| self.heap.is_strongly_held(from))
            else {
                return;
            };
            (from, to) = (holder, from);
        }
    }

    fn own_names(&self, holder: Object, object: Object) -> Vec<OwnerName<'h>> {
        if !self.is_own(holder) && self.inspector.role(holder) != Role::Thread {
            return Vec::new();
        }
        let name = |via| match via {
            Via::Local(..) => {
                let frame = self.frame_holding(holder, object)?;
                let is_own = self.inspector.application().has_frame(frame);
                is_own.then_some(OwnerName::Method(&frame.function))
            }
            _ => self.field_of(holder, via).filter(|field| field.is_own).map(OwnerName::Field),
        };
        self.inspector.vias(holder, object).into_iter().filter_map(name).collect()
    }

    fn best_owner(&self, pile: &Pile, found: Vec<Owner<'h>>) -> Option<Owner<'h>> {
        let (fields, methods): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|owner| matches!(owner.name, OwnerName::Field(_)));
        // A bean's field for its context only points back at what holds the bean.
        let points_back = |owner: &Owner| {
            let holders = std::iter::successors(Some(owner.way[0]), |&it| self.heap.holder(it));
            owner.distance > 1 && holders.take(MAX_VISITED).any(|it| it == owner.way[1])
        };
        let nearest =
            fields.into_iter().filter(|it| !points_back(it)).min_set_by_key(|owner| owner.distance);
        let is_service = nearest.first().is_some_and(|owner| owner.distance > 1)
            && nearest.iter().map(|owner| owner.name).unique().count() >= MIN_FIELDS_OF_SERVICE;
        let chain = &pile.example().chain.objects;
        // Where only stacks hold it, a method is the owner however far it is.
        let is_on_stack = self.first_place(chain) == 0
            && matches!(chain[..], [thread, local, ..] if matches!(self.via(thread, local), Via::Local(..)));
        let near =
            methods.into_iter().filter(|it| is_on_stack || it.distance <= MAX_DISTANCE_OF_LOCAL);
        // The variable that the application made is further out than those of the library it calls.
        let method = near
            .max_by_key(|owner| (self.is_local_of_own(owner), std::cmp::Reverse(owner.distance)));
        nearest.into_iter().next().filter(|_| !is_service).or(method)
    }

    /// The application's last field on the shortest path, however far it is.
    fn far_owner(&self, pile: &Pile<'_, 'h>) -> Option<Owner<'h>> {
        let Placed { chain, container, .. } = *pile.example();
        matches!(pile.holder, Holder::Field(_)).then_some(())?;
        (self.first_place(&chain.objects)..=container).rev().find_map(|place| {
            let holder = chain.holder(place).filter(|&it| self.is_own(it))?;
            let field = self.field(holder, chain.objects[place]).filter(|field| field.is_own)?;
            let distance = self.distance(&chain.objects[place..container]);
            let way = chain.objects[place - 1..=container].to_vec();
            (distance > MAX_DISTANCE).then_some(Owner {
                name: OwnerName::Field(field),
                way,
                distance,
            })
        })
    }

    /// Whether the method has the variable itself, and not just a library method that it called.
    fn is_local_of_own(&self, owner: &Owner) -> bool {
        let (thread, id) = (owner.way[0], self.heap.id(owner.way[1]));
        let locals = self.inspector.thread(thread).into_iter().flat_map(|thread| &thread.locals);
        let mut frames =
            locals.filter(|it| it.1 == id).filter_map(|it| self.inspector.frame(thread, it.2));
        frames.any(|frame| self.inspector.application().has_frame(frame))
    }
}
