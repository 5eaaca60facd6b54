//! Class loaders that should have gone: copies of one another, or held by ordinary objects.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::{ClassIndex, Object};

use super::piles::Pile;
use crate::Inspector;
use crate::jdk::is_builtin_loader;

/// So many loaders with the same class are a suspect whatever they retain, as they fill the metaspace.
const MIN_COPIES: usize = 10;

#[derive(Debug, Serialize, JsonSchema)]
pub struct LeakedLoaders {
    pub class: String,
    pub count: u64,
    /// The classes that they define.
    pub classes: u64,
    /// A class that several loaders define.
    pub duplicate: Option<String>,
}

struct Loader<'h> {
    object: Object,
    classes: Vec<ClassIndex>,
    /// Its most copied class, and the number of copies.
    duplicate: Option<(usize, &'h str)>,
}

/// The reachable loaders that the application made.
pub(super) struct Loaders<'a, 'h> {
    inspector: &'a Inspector<'h>,
    all: Vec<Loader<'h>>,
}

impl<'a, 'h> Loaders<'a, 'h> {
    pub fn new(inspector: &'a Inspector<'h>) -> Self {
        let heap = inspector.heap;
        let (mut by_loader, mut copies) =
            (FxHashMap::<Object, Vec<ClassIndex>>::default(), FxHashMap::<&str, usize>::default());
        for (index, class) in heap.classes().iter() {
            let is_custom = |&loader: &Object| {
                heap.is_reachable(loader) && !is_builtin_loader(&inspector.class(loader).name)
            };
            if let Some(loader) = heap.find(class.loader).filter(is_custom) {
                by_loader.entry(loader).or_default().push(index);
                *copies.entry(&class.name).or_default() += 1;
            }
        }
        let loader = |(object, classes): (Object, Vec<ClassIndex>)| {
            let names = classes.iter().map(|&class| heap.classes()[class].name.as_str());
            let duplicate = names
                .map(|name| (copies[name], name))
                .filter(|&(copies, _)| copies > 1)
                .min_by_key(|&(copies, name)| (usize::MAX - copies, name));
            Loader { object, classes, duplicate }
        };
        let mut all: Vec<Loader> = by_loader.into_iter().map(loader).collect();
        all.sort_by_key(|loader| loader.object);
        Loaders { inspector, all }
    }

    /// For each pile and what it retains, the leaked loaders whose memory it is.
    pub fn leaks<'p>(
        &self,
        piles: impl Iterator<Item = (&'p Pile, u64)>,
    ) -> Vec<Option<LeakedLoaders>> {
        let found: Vec<_> = piles.map(|(pile, retained)| self.leaked(pile, retained)).collect();
        // A lone copy that may be in use is the current one, if the others are a clearer leak.
        let clear = found.iter().flatten().filter(|(_, may_be_current)| !may_be_current);
        let clear: Vec<_> = clear.map(|(leak, _)| leak.class.clone()).collect();
        let leak = |(leak, may_be_current): (LeakedLoaders, bool)| {
            (!(may_be_current && clear.contains(&leak.class))).then_some(leak)
        };
        found.into_iter().map(|found| found.and_then(leak)).collect()
    }

    /// The loaders whose memory this pile is, if they look leaked, and whether that may be one in use.
    fn leaked(&self, pile: &Pile, retained: u64) -> Option<(LeakedLoaders, bool)> {
        let (inspector, heap) = (self.inspector, self.inspector.heap);
        let inside: Vec<&Loader> = self
            .all
            .iter()
            .filter(|loader| inspector.is_under(&pile.objects, loader.object))
            .collect();
        let parts = inside
            .iter()
            .flat_map(|loader| self.parts(loader))
            .filter(|&part| inspector.is_under(&pile.objects, part));
        let is_mostly_loaders =
            2 * inspector.retained_by(&inspector.outermost(parts.collect())) >= retained;
        let are_copies = inside.len() > 1 && inside.iter().any(|loader| loader.duplicate.is_some());
        // A loader in use is held by threads and frames, so that nothing dominates it.
        let is_stale = |loader: &&Loader| {
            loader.duplicate.is_some() || heap.dominator(loader.object) != Some(Object::ROOT)
        };
        let around = self.all.iter().filter(|loader| self.is_around(loader, pile)).filter(is_stale);
        let loaders = if !inside.is_empty() && (is_mostly_loaders || are_copies) {
            inside
        } else {
            around.collect()
        };
        let may_be_current =
            matches!(loaders[..], [one] if heap.dominator(one.object) == Some(Object::ROOT));
        let leak = LeakedLoaders {
            class: inspector.label(loaders.first()?.object),
            count: loaders.len() as u64,
            classes: loaders.iter().map(|loader| loader.classes.len() as u64).sum(),
            duplicate: loaders
                .iter()
                .filter_map(|loader| loader.duplicate)
                .max()
                .map(|(_, name)| name.to_owned()),
        };
        Some((leak, may_be_current))
    }

    /// The largest family of copies that none of these piles accounts for.
    pub fn copies_outside(&self, piles: &[Pile]) -> Option<Pile> {
        let inspector = self.inspector;
        let is_covered = |loader: &Loader| {
            piles.iter().any(|pile| {
                inspector.is_under(&pile.objects, loader.object) || self.is_around(loader, pile)
            })
        };
        let rest: Vec<&Loader> = self
            .all
            .iter()
            .filter(|loader| loader.duplicate.is_some() && !is_covered(loader))
            .collect();
        let most = rest.iter().map(|loader| loader.duplicate).max()?;
        let objects = inspector.outermost(
            rest.iter()
                .filter(|loader| loader.duplicate == most)
                .map(|loader| loader.object)
                .collect(),
        );
        let entry = *objects.get(MIN_COPIES - 1)?;
        Some(Pile { objects, example: entry, entry, is_crowd: true })
    }

    fn parts(&self, loader: &Loader) -> impl Iterator<Item = Object> {
        loader
            .classes
            .iter()
            .map(|&class| self.inspector.heap.class_object(class))
            .chain([loader.object])
    }

    /// Whether the loader or one of its classes dominates some of the pile.
    fn is_around(&self, loader: &Loader, pile: &Pile) -> bool {
        self.parts(loader).any(|part| {
            let first_after =
                pile.objects.get(pile.objects.partition_point(|&object| object <= part));
            first_after.is_some_and(|&object| self.inspector.heap.dominates(part, object))
        })
    }
}
