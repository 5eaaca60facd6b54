//! One class: its copies and its largest instances.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::Id;

use crate::{Brief, Inspector, Question, TargetError, Window};

const MAX_COPIES: usize = 20;

#[derive(Deserialize)]
pub struct InstancesQuestion {
    /// The full name of the class.
    pub name: String,
    /// Only the class that this loader defines.
    pub loader: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Instances {
    pub count: u64,
    pub shallow: u64,
    /// Nearest first.
    pub superclasses: Vec<String>,
    /// How many loaders define a class of this name; `copies` has the first.
    pub copy_count: u64,
    pub copies: Vec<LoadedClass>,
    /// The largest retained first.
    pub instances: Vec<Brief>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LoadedClass {
    pub id: Id,
    /// `None` is the boot loader.
    pub loader: Option<Brief>,
}

impl Question for InstancesQuestion {
    type Answer = Instances;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Instances, TargetError> {
        let (heap, classes) = (inspector.heap, inspector.heap.classes());
        let named: Vec<_> = classes
            .named(&self.name)
            .filter(|&it| self.loader.is_none_or(|loader| loader == classes[it].loader))
            .collect();
        let missing = || TargetError::NoClass { name: self.name.clone(), similar: Vec::new() };
        let lineage = classes.lineage(*named.first().ok_or_else(missing)?);
        let live = || named.iter().map(|&class| heap.class_use(class).live);
        let copies = named.iter().take(MAX_COPIES).map(|&class| LoadedClass {
            id: classes[class].id,
            loader: heap.find(classes[class].loader).map(|loader| inspector.brief(loader)),
        });
        let largest = heap.largest_instances(&named, window.end());
        Ok(Instances {
            count: live().map(|live| live.count).sum(),
            shallow: live().map(|live| live.bytes).sum(),
            superclasses: lineage.skip(1).map(|class| class.name.clone()).collect(),
            copy_count: named.len() as u64,
            copies: copies.collect(),
            instances: window.of(largest).map(|object| inspector.brief(object)).collect(),
        })
    }
}
