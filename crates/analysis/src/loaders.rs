//! The class loaders as a tree, and the classes that several of them define.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, ClassKind, Id, Object};

use crate::{Brief, Inspector, Question, Role, TargetError, Window};

/// It finds the boot loader's resources and defines no class, so it is no loader of its own.
const BOOT_LOADER_DELEGATE: &str = "jdk.internal.loader.ClassLoaders$BootClassLoader";

const MAX_NAME_CHARS: usize = 80;
const MAX_LOADERS_OF_DUPLICATE: usize = 10;

#[derive(Deserialize)]
pub struct LoadersQuestion {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Loaders {
    pub total_loaders: u64,
    /// Each comes before those whose parent it is. Of one parent, those that retain most come first.
    pub loaders: Vec<Loader>,
    pub total_duplicates: u64,
    /// The most copies first.
    pub duplicates: Vec<DuplicateClass>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Loader {
    /// The boot loader, which has no object, is at 0.
    pub depth: u64,
    pub object: Option<Brief>,
    pub name: Option<String>,
    /// Those that it defines, with their array classes.
    pub classes: u64,
    /// The reachable instances of those, and their shallow size.
    pub instances: Amount,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DuplicateClass {
    pub name: String,
    pub copies: u64,
    /// The first of those that define it.
    pub loaders: Vec<Id>,
}

impl Question for LoadersQuestion {
    type Answer = Loaders;

    /// The window applies to both lists.
    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Loaders, TargetError> {
        let heap = inspector.heap;
        let (mut defined, mut by_name) =
            (FxHashMap::<_, (u64, Amount)>::default(), FxHashMap::<&str, Vec<Id>>::default());
        for (index, class) in heap.classes().iter() {
            let (count, instances) = defined.entry(heap.find(class.loader)).or_default();
            *instances += heap.class_use(index).live;
            *count += 1;
            let is_loaded = class.recorded && heap.is_reachable(heap.class_object(index));
            if is_loaded && class.kind == ClassKind::Instance {
                by_name.entry(&class.name).or_default().push(class.loader);
            }
        }
        let tree = inspector.loader_tree();
        let loader = |&(depth, object): &(u64, Option<Object>)| {
            let (classes, instances) = defined.get(&object).copied().unwrap_or_default();
            let name =
                object.and_then(|it| inspector.text(inspector.field(it, "name")?, MAX_NAME_CHARS));
            Loader { depth, object: object.map(|it| inspector.brief(it)), name, classes, instances }
        };
        // Older JVMs dump the generated classes of one loader under one name.
        by_name.values_mut().for_each(|loaders| {
            loaders.sort_unstable();
            loaders.dedup();
        });
        let mut duplicates: Vec<_> =
            by_name.into_iter().filter(|(_, loaders)| loaders.len() > 1).collect();
        duplicates.sort_by_key(|(name, loaders)| (Reverse(loaders.len()), *name));
        let duplicate = |(name, loaders): &(&str, Vec<Id>)| DuplicateClass {
            name: (*name).to_owned(),
            copies: loaders.len() as u64,
            loaders: loaders.iter().copied().take(MAX_LOADERS_OF_DUPLICATE).collect(),
        };
        Ok(Loaders {
            total_loaders: tree.len() as u64,
            loaders: window.of(&tree).map(loader).collect(),
            total_duplicates: duplicates.len() as u64,
            duplicates: window.of(&duplicates).map(duplicate).collect(),
        })
    }
}

impl Inspector<'_> {
    /// Each reachable loader with its depth, after its parent. `None` is the boot loader.
    fn loader_tree(&self) -> Vec<(u64, Option<Object>)> {
        let classes = self.heap.classes().iter().filter(|(index, class)| {
            self.of_instances(*index).0 == Role::Loader && class.name != BOOT_LOADER_DELEGATE
        });
        let all = self.heap.instances(&classes.map(|(index, _)| index).collect::<Vec<_>>());
        let mut children = FxHashMap::<_, Vec<_>>::default();
        for &loader in &all {
            let parent =
                self.field(loader, "parent").filter(|parent| all.binary_search(parent).is_ok());
            children.entry(parent).or_default().push(loader);
        }
        let (mut tree, mut pending) = (Vec::new(), vec![(0, None)]);
        while let Some((depth, loader)) = pending.pop() {
            tree.push((depth, loader));
            let mut below = children.remove(&loader).unwrap_or_default();
            below.sort_by_key(|&it| (self.heap.retained(it), Reverse(it)));
            pending.extend(below.into_iter().map(|it| (depth + 1, Some(it))));
        }
        tree
    }
}
