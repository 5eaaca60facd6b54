//! A suspect, as every face gets it.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::show::ShownEntry;
use tenure_analysis::{Allocated, Brief, ClassRow, Family, Path};
use tenure_heap::{Id, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One field or root holds it.
    SingleHolder,
    /// Like objects with many holders, which add up.
    ManyInstances,
    /// Several fields hold it, so that no one of them retains it.
    JointlyHeld,
    ClassLoader,
    ThreadLocal,
    ThreadStack,
    FinalizerQueue,
    /// Threads that are alike, and too many.
    ManyThreads,
    /// It has more bytes outside the heap than in it.
    DirectBuffers,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Suspect {
    pub kind: Kind,
    pub headline: String,
    /// The application's field that keeps it, or else its method, with the class's full name.
    pub owner: Option<String>,
    /// How many entries, threads or loaders have piled up.
    pub entries: Option<u64>,
    pub findings: Vec<Finding>,
    /// The fields of the entries that have most of the bytes.
    pub by_field: Vec<FieldShare>,
    /// A typical entry, with one level of its fields.
    pub example: Option<String>,
    /// `path` in a few words, without the insides of libraries.
    pub route: Vec<String>,
    /// Of the largest of the objects.
    pub id: Id,
    #[serde(flatten)]
    pub family: Family,
    /// How many like objects the suspect stands for.
    pub count: u64,
    pub retained: u64,
    /// Of all that is reachable, from 0 to 1.
    pub share: f64,
    /// What its direct buffers own, which is no part of `retained`.
    pub outside_heap: u64,
    /// The field or root on `path` that holds it, looking through collections.
    pub holder: String,
    /// Every field or root that holds it, or else the object it belongs to, which `shared` names.
    pub held_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<Brief>,
    /// To where the bytes pile up, through the owner; for many objects, to one of them.
    pub path: Path,
    /// The collection or array in which the bytes pile up.
    pub collection: Option<Brief>,
    /// Some of that collection's entries.
    pub samples: Vec<ShownEntry>,
    /// What it retains, by class.
    pub contents: Vec<ClassRow>,
    /// Who allocated what it retains, in a dump that carries samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated: Option<Allocated>,
    /// Only soft or weak references hold most of its bytes.
    pub weakly_held: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loaders: Option<LeakedLoaders>,
    /// The objects that wait for the finalizer thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer_backlog: Option<u64>,
    /// A target that stands for the objects whose retained sizes add up to `retained`.
    pub set: String,
    #[serde(skip)]
    pub(crate) objects: Vec<Object>,
    /// The fields whose clearing frees it, if no other reference is known to keep it.
    #[serde(skip)]
    pub freed_by: Vec<String>,
}

/// What a rule saw, and the usual fix.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub rule: &'static str,
    pub text: String,
    pub advice: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FieldShare {
    /// `Class.field`
    pub path: String,
    /// An estimate from up to 256 samples of the suspect's bytes.
    pub retained: u64,
    /// Of what the field holds most often.
    pub class: String,
    /// How many objects of that class the suspect has, unless other fields hold some too.
    pub count: Option<u64>,
    #[serde(skip)]
    pub(crate) is_own: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LeakedLoaders {
    pub class: String,
    pub count: u64,
    /// The classes that they define.
    pub classes: u64,
    /// A class that several loaders define.
    pub duplicate: Option<String>,
}
