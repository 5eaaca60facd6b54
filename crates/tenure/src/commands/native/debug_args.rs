//! The options that say where debug files are.

use std::path::PathBuf;

use clap::Args;
use tenure_symbols::Search;

use crate::cache::{Area, Cache};
use crate::commands::Global;
use crate::output;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Debug files")]
pub struct DebugArgs {
    /// Also look for debug files here; may be repeated
    #[arg(long, value_name = "DIR", value_parser = folder)]
    debug_dir: Vec<PathBuf>,
    /// Fetch missing debug files from this debuginfod server; may be repeated
    #[arg(long, value_name = "URL", value_delimiter = ' ')]
    debuginfod: Vec<String>,
}

impl DebugArgs {
    /// Without a usable cache, lookups are only slower.
    pub fn search(&self, global: &Global) -> Search {
        let folder = || Cache::locate(global)?.folder(Area::Symbols);
        let cache = (!global.no_cache).then(folder).and_then(|folder| {
            folder.inspect_err(|error| output::warn(&format!("{error:#}"))).ok()
        });
        Search {
            debug_dirs: self.debug_dir.clone(),
            debuginfod: self.debuginfod.iter().filter(|url| !url.is_empty()).cloned().collect(),
            cache,
            ..Search::default()
        }
    }
}

pub(super) fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("no such folder")
}
