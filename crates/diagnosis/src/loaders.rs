//! Class loaders that should have gone: copies of one another, or held by ordinary objects.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenure_analysis::{Inspector, Role, is_builtin_loader};
use tenure_heap::{ClassIndex, Heap, Object};

use crate::LeakedLoaders;

/// So many loaders with the same class are a suspect whatever they retain, as they fill Metaspace.
const MIN_COPIES: usize = 10;
/// So are so many loaders of a few classes each, which is how scripts and templates are compiled.
const MIN_SMALL_LOADERS: usize = 200;
const MAX_CLASSES_OF_SMALL: usize = 16;

/// The stale loaders of one class.
pub struct Family<'h> {
    pub loaders: Vec<(Object, Vec<ClassIndex>)>,
    /// The class that most of them define.
    duplicate: Option<&'h str>,
}

pub struct Loaders<'h> {
    heap: &'h Heap,
    pub families: Vec<Family<'h>>,
    /// By class: its loader and that one's family, if it is stale.
    of_class: Vec<Option<(Object, usize)>>,
    of_loader: FxHashMap<Object, usize>,
}

impl<'h> Loaders<'h> {
    pub fn new(inspector: &Inspector<'h>) -> Self {
        let heap = inspector.heap;
        let is_custom =
            |&it: &Object| heap.is_reachable(it) && !is_builtin_loader(&inspector.class(it).name);
        let classes = heap.classes().iter();
        let defined = classes
            .filter_map(|(index, it)| Some((heap.find(it.loader).filter(is_custom)?, index)));
        let by_loader = defined.into_group_map().into_iter().sorted();
        let by_kind = by_loader.into_group_map_by(|&(loader, _)| &inspector.class(loader).name);
        let families =
            by_kind.into_iter().sorted().filter_map(|(_, it)| stale(inspector, it)).collect_vec();
        let (mut of_class, mut of_loader) =
            (vec![None; heap.classes().iter().len()], FxHashMap::default());
        for (number, family) in families.iter().enumerate() {
            for (loader, classes) in &family.loaders {
                of_loader.insert(*loader, number);
                classes.iter().for_each(|class| of_class[class.get()] = Some((*loader, number)));
            }
        }
        Loaders { heap, families, of_class, of_loader }
    }

    fn stale_loader(&self, object: Object) -> Option<(Object, usize)> {
        let class = self.heap.as_class(object).unwrap_or(self.heap.class_of(object));
        self.of_class[class.get()].or_else(|| Some((object, *self.of_loader.get(&object)?)))
    }

    /// The place and the family of the first object that is a stale loader, or is of one.
    pub fn first_stale(&self, objects: &[Object]) -> Option<(usize, usize)> {
        (!self.families.is_empty()).then_some(())?;
        objects.iter().enumerate().find_map(|(place, &it)| Some((place, self.stale_loader(it)?.1)))
    }

    /// The loaders and their class objects.
    pub fn parts(&self, family: usize) -> Vec<Object> {
        self.families[family].loaders.iter().flat_map(|it| self.parts_of(it)).collect()
    }

    /// The loader that the first of these objects is of, and some of its class objects.
    pub fn parts_around(&self, objects: &[Object]) -> Vec<Object> {
        let Some((loader, family)) = self.stale_loader(objects[0]) else { return Vec::new() };
        let found = self.families[family].loaders.iter().find(|it| it.0 == loader);
        found.into_iter().flat_map(|it| self.parts_of(it)).take(MAX_CLASSES_OF_SMALL).collect()
    }

    fn parts_of(
        &self,
        (loader, classes): &(Object, Vec<ClassIndex>),
    ) -> impl Iterator<Item = Object> {
        let classes = classes.iter().map(|&class| self.heap.class_object(class));
        std::iter::once(*loader).chain(classes).filter(|&it| self.heap.is_reachable(it))
    }
}

impl Family<'_> {
    /// Whether their number alone makes them a suspect.
    pub fn is_numerous(&self) -> bool {
        self.loaders.len() >= if self.duplicate.is_some() { MIN_COPIES } else { MIN_SMALL_LOADERS }
    }

    pub fn describe(&self, inspector: &Inspector) -> LeakedLoaders {
        LeakedLoaders {
            class: inspector.label(self.loaders[0].0),
            count: self.loaders.len() as u64,
            classes: self.loaders.iter().map(|(_, classes)| classes.len() as u64).sum(),
            duplicate: self.duplicate.map(str::to_owned),
        }
    }
}

fn stale<'h>(
    inspector: &Inspector<'h>,
    mut loaders: Vec<(Object, Vec<ClassIndex>)>,
) -> Option<Family<'h>> {
    let heap = inspector.heap;
    let name = |class: &ClassIndex| heap.classes()[*class].name.as_str();
    let copies = loaders.iter().flat_map(|(_, classes)| classes).map(name).counts();
    let is_small = |(_, classes): &&(_, Vec<_>)| classes.len() <= MAX_CLASSES_OF_SMALL;
    let are_many = loaders.iter().filter(is_small).count() >= MIN_SMALL_LOADERS;
    // A loader in use is held by threads and frames, so that nothing dominates it.
    let is_widely_held = |loader: Object| heap.dominator(loader) == Some(Object::ROOT);
    let is_pinned = |loader: Object| {
        heap.holder(loader).is_some_and(|it| inspector.role(it) == Role::Class)
            && !is_widely_held(loader)
    };
    // Modules with their own loaders share a few classes; a copy shares most of them.
    let is_copy = |classes: &[ClassIndex]| {
        2 * classes.iter().filter(|class| copies[name(class)] > 1).count() >= classes.len()
    };
    loaders.retain(|it| (are_many && is_small(&it)) || is_copy(&it.1) || is_pinned(it.0));
    // Tomcat's loaders say whether their application runs.
    let state = |loader| inspector.heap_text(inspector.field(loader, "state")?, 16);
    if !are_many {
        loaders.retain(|&(it, _)| {
            !state(it).is_some_and(|state| state.satisfies(|it| it == "STARTED"))
        });
        // The one in use is a lone copy that no single object holds, and that is not held as the others are.
        let held_by = |loader: Object| heap.holder(loader).map(|it| heap.class_of(it));
        let usual =
            crate::commonest(loaders.iter().map(|it| held_by(it.0))).map(|(class, _)| class);
        if let Ok(current) = loaders.iter().positions(|it| is_widely_held(it.0)).exactly_one()
            && loaders.len() > 1
            && (loaders.len() == 2 || Some(held_by(loaders[current].0)) != usual)
        {
            loaders.remove(current);
        }
    }
    let names = loaders.iter().flat_map(|(_, classes)| classes).map(name);
    let duplicate =
        names.filter(|it| copies[it] > 1).min_by_key(|&it| (usize::MAX - copies[it], it));
    (!loaders.is_empty()).then_some(Family { loaders, duplicate })
}
