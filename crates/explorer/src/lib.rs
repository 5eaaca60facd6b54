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

pub use offline::offline_page;
pub use server::Server;

/// What the pages are told about a file.
#[derive(Serialize, JsonSchema)]
struct ServedFile {
    name: String,
    kind: FileKind,
    #[serde(flatten)]
    caveats: Caveats,
    /// Which of `alloc`, `native` and `jni` a recording has.
    recorded: Vec<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FileKind {
    Heap,
    Recording,
    Log,
}
