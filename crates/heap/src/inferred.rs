//! Live memory whose roots a dump does not list.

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
