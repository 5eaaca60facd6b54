//! Live memory whose roots a dump does not list.

use fixedbitset::FixedBitSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::graph::Node;
use crate::{Amount, ClassIndex, Heap, Object};

/// Why an object counts as a root, though the dump has no record of that.
///
/// It holds only what the recorded roots do not hold strongly, so it never hides a known owner.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum InferredRoot {
    /// It is in a field of some `java.lang.Class`, as the map of `ClassValue`s is.
    ClassField,
    /// It is a hidden class of the boot loader.
    HiddenClass,
    /// It is in a frame of some parked virtual thread.
    VirtualThread,
}

/// Like structures that no root leads to, in a dump that should have no garbage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unrooted {
    pub(crate) largest: Node,
    /// How many structures there are. Their heads are of one class.
    pub count: u64,
    /// All that the heads lead to, by class.
    pub contents: Vec<(ClassIndex, Amount)>,
}

impl Heap {
    pub fn inferred_root(&self, object: Object) -> Option<InferredRoot> {
        let roots = &self.meta.inferred_roots;
        let place = roots.binary_search_by_key(&self.node(object), |&(node, _)| node).ok()?;
        Some(roots[place].1)
    }

    /// Those of the objects that no strong path reaches, from a recorded root or from an inferred one.
    pub fn weakly_held(&self, objects: &[Object]) -> Vec<Object> {
        let mut held = FixedBitSet::with_capacity(self.object_limit());
        // Only a root has no holder, and only an inferred or a guessed one is not strongly held.
        let mut next: Vec<_> =
            self.children(Object::ROOT).filter(|&it| self.holder(it).is_none()).collect();
        while let Some(object) = next.pop() {
            if !self.is_strongly_held(object) && !held.put(object.get()) {
                let links = self.references(object).filter(|link| !link.strength.is_weak());
                next.extend(links.map(|link| link.to));
            }
        }
        objects
            .iter()
            .copied()
            .filter(|&it| !held[it.get()] && !self.is_strongly_held(it))
            .collect()
    }

    /// The largest family of unreachable structures, with the head of its largest, if a root seems
    /// to be missing.
    pub fn unrooted(&self) -> Option<(Object, &Unrooted)> {
        let unrooted = self.reach().unrooted.as_ref()?;
        Some((self.object(unrooted.largest), unrooted))
    }
}

impl std::fmt::Display for InferredRoot {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            InferredRoot::ClassField => "a field of some Class object",
            InferredRoot::HiddenClass => "a hidden class of the JDK",
            InferredRoot::VirtualThread => "a local variable of some parked virtual thread",
        })
    }
}
