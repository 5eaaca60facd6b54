//! The application under every face. It opens any source, keeps the cache, answers questions with
//! their caveats, and writes output files. A face only parses arguments and renders answers.

mod answer;
mod archive;
pub mod budget;
pub mod cache;
pub mod capture;
mod error;
pub mod files;
pub mod gc;
pub mod heap;
mod html;
pub mod journal;
mod memory;
pub mod output;
pub mod post_mortem;
#[cfg(target_os = "linux")]
pub mod record;
pub mod recording;
#[cfg(target_os = "linux")]
pub mod rss;
pub mod symbolize;
pub mod units;
#[cfg(target_os = "linux")]
pub mod watch;

use std::path::PathBuf;

pub use answer::{Answer, Caveats, SCHEMA_VERSION};
pub use capture::SourceVersion;
pub use error::{ErrorKind, Failure, UsageError};
pub use symbolize::DebugOptions;
pub use tenure_heap::Cancel;

/// Where a session keeps its files, and whom it talks to.
#[derive(Clone)]
pub struct Session {
    /// In place of the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    /// Nothing is taken from the cache or left in it.
    pub no_cache: bool,
    pub user: &'static dyn User,
}

/// What a face does for work that is under way.
pub trait User: Sync {
    /// Tells what is going on, apart from the answer.
    fn tell(&self, message: &str);

    fn warn(&self, message: &str);

    /// Asks before a step that costs the service something. `None` if nobody can be asked.
    fn consent(&self, warning: &str) -> Option<bool>;

    /// Shows the totals and the largest classes, garbage included, to a user who is waiting for more.
    fn first_look(&self, histogram: &tenure_analysis::histogram::Histogram);

    /// Begins to show progress, until the result is dropped.
    fn progress(&self) -> Progress;
}

/// Takes a phase's name, the work done and the total.
pub type Progress = Box<dyn Fn(&str, u64, u64) + Send + Sync>;
