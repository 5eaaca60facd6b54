//! The parts of an account.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartName {
    JavaHeap,
    /// Heap pages that the kernel counts again, because ZGC maps them at several addresses.
    JavaHeapAliases,
    Metaspace,
    CodeCache,
    ThreadStacks,
    GcStructures,
    DirectBuffers,
    MappedBuffers,
    MallocInUse,
    MallocFree,
    Libraries,
}

impl PartName {
    pub(crate) const ALL: [PartName; 11] = [
        PartName::JavaHeap,
        PartName::JavaHeapAliases,
        PartName::Metaspace,
        PartName::CodeCache,
        PartName::ThreadStacks,
        PartName::GcStructures,
        PartName::DirectBuffers,
        PartName::MappedBuffers,
        PartName::MallocInUse,
        PartName::MallocFree,
        PartName::Libraries,
    ];

    /// In prose.
    pub fn label(self) -> &'static str {
        match self {
            PartName::JavaHeap => "Java heap",
            PartName::JavaHeapAliases => "Java heap, counted again",
            PartName::Metaspace => "Metaspace",
            PartName::CodeCache => "Code cache",
            PartName::ThreadStacks => "Thread stacks",
            PartName::GcStructures => "GC structures",
            PartName::DirectBuffers => "Direct buffers",
            PartName::MappedBuffers => "Mapped buffers",
            PartName::MallocInUse => "malloc, in use",
            PartName::MallocFree => "malloc, free",
            PartName::Libraries => "Libraries",
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Part {
    pub name: PartName,
    pub resident: u64,
    /// The largest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<MappedFile>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MappedFile {
    pub path: String,
    pub resident: u64,
}
