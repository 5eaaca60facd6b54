//! Source lines for native addresses, and for the native frames of a log.

mod addresses;
mod libraries;
mod log;

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_symbols::{Frame, Module, Search, demangle};

pub use self::addresses::{Addresses, Lookup, Resolver};
pub use self::log::{AnnotatedLog, Annotations, LoadAddresses};
use crate::Session;
use crate::cache::{Area, Cache};

/// Where debug files are.
#[derive(Clone, Default)]
pub struct DebugOptions {
    pub debug_dirs: Vec<PathBuf>,
    pub debuginfod: Vec<String>,
    /// A copy of another machine's files.
    pub sysroot: Option<PathBuf>,
}

impl Session {
    /// Without a usable cache, lookups are only slower.
    pub(crate) fn search(&self, options: &DebugOptions) -> Search {
        let folder = || Cache::locate(self)?.folder(Area::Symbols);
        let cache = (!self.no_cache).then(folder).and_then(|folder| {
            folder.inspect_err(|error| self.user.warn(&format!("{error:#}"))).ok()
        });
        // DEBUGINFOD_URLS also has words such as `ima:enforcing`, which set a policy on signatures.
        let is_server = |word: &&String| !word.is_empty() && !word.starts_with("ima:");
        Search {
            debug_dirs: options.debug_dirs.clone(),
            debuginfod: options.debuginfod.iter().filter(is_server).cloned().collect(),
            sysroot: options.sysroot.clone(),
            cache,
        }
    }

    /// Opens a program, a library or a debug file.
    pub fn open_module(&self, path: &Path, options: &DebugOptions) -> Result<Module> {
        let mut search = self.search(options);
        search.debug_dirs.extend(search.sysroot.take_if(|root| path.starts_with(root)));
        Ok(Module::open(path, None, &search)?)
    }

    /// Makes later lookups fast. It takes a while, so call it when every answer has been written out.
    pub fn save_symbol_indexes(&self, modules: &[Module]) {
        let mut saved = false;
        for module in modules {
            match module.save_index() {
                Ok(wrote) => saved |= wrote,
                Err(error) => self.user.warn(&error.to_string()),
            }
        }
        if saved && let Ok(cache) = Cache::locate(self) {
            cache.trim();
        }
    }
}

#[derive(Clone, Serialize, JsonSchema)]
struct SourceFrame {
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

impl From<Frame> for SourceFrame {
    fn from(Frame { function, file, line }: Frame) -> Self {
        SourceFrame { function: function.map(|name| demangle(&name).into_owned()), file, line }
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
