//! One name for a group of objects, which may be of several classes.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::Object;

use crate::Inspector;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Family {
    /// The objects' class, or else the nearest superclass that they share, or else `(various)`.
    pub class: String,
    /// How many classes of different names the objects have.
    pub class_count: u64,
    /// Whether `class` names a class. `java.lang.Object` says nothing about its subclasses' objects.
    #[serde(skip)]
    pub is_named: bool,
}

impl Inspector<'_> {
    pub fn family(&self, objects: &[Object]) -> Family {
        let classes = self.heap.classes();
        let present = self.by_class(objects.iter().map(|&object| (object, 0)));
        let mut names: Vec<_> = present.iter().map(|&(class, _)| &classes[class].name).collect();
        names.sort_unstable();
        names.dedup();
        let class = if names.len() == 1 {
            Some(self.label(objects[0]))
        } else {
            let lineage = classes.lineage(present[0].0);
            let mut ancestors = lineage.filter(|ancestor| ancestor.name != "java.lang.Object");
            let shared = ancestors.find(|ancestor| {
                present.iter().all(|&(class, _)| classes.extends(class, &ancestor.name))
            });
            shared.map(|ancestor| ancestor.name.clone())
        };
        Family {
            is_named: class.is_some(),
            class: class.unwrap_or_else(|| "(various)".to_owned()),
            class_count: names.len() as u64,
        }
    }
}

/// What follows the count of several objects.
impl std::fmt::Display for Family {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let classes = tenure_words::count(self.class_count);
        match (self.class_count, self.is_named) {
            (1, _) => write!(out, "× {}", self.class),
            (_, true) => write!(out, "objects of {classes} kinds of {}", self.class),
            (_, false) => write!(out, "objects of {classes} classes"),
        }
    }
}
