//! The explorer in the browser, and the offline report that shares its pages.

mod assets;
mod json;
mod offline;
mod server;
#[cfg(test)]
mod typescript;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_session::Caveats;

pub use offline::{offline_diff, offline_page};
pub use server::Server;

/// What the pages are told about a file.
#[derive(Serialize, JsonSchema)]
struct ServedFile {
    name: String,
    kind: FileKind,
    #[serde(flatten)]
    caveats: Caveats,
    /// The parts that a recording has, such as `alloc`.
    recorded: Vec<&'static str>,
}

impl ServedFile {
    fn new(name: &str, kind: FileKind, caveats: &Caveats) -> ServedFile {
        ServedFile { name: name.to_owned(), kind, caveats: caveats.clone(), recorded: Vec::new() }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FileKind {
    Heap,
    Recording,
    Log,
    /// The folder of a watch.
    PostMortem,
    /// Only in an offline page: what grew between heaps.
    Comparison,
}
