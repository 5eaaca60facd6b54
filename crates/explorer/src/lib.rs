//! The explorer in the browser, and the offline report that shares its pages.

mod assets;
mod json;
mod offline;
mod overview;
mod server;

use tenure_analysis::suspects::Suspect;
use tenure_heap::Heap;
use tenure_heap::facts::ThreadState;

pub use offline::Offline;
pub use server::Server;

/// Puts a suspect into words: a headline, and remarks.
pub type Wording = fn(&Suspect) -> (String, Vec<String>);

/// What the reader is told about a file, whatever it holds.
#[derive(Clone, Debug, serde::Serialize)]
pub struct About {
    pub name: String,
    pub partial: bool,
    pub warnings: Vec<String>,
}

/// What a served file holds. The pages are whole HTML documents.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Content<'a> {
    Heap { heap: &'a Heap, states: &'a [ThreadState] },
    Recording { report: &'a serde_json::Value, flame_page: &'a str, gc_page: &'a str },
    GcLog { page: &'a str },
}
