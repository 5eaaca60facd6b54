//! The user's cache folder: private, bounded in size, and safe to delete.

use std::fs::{self, DirBuilder};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::commands::Global;
use crate::units;

const DEFAULT_LIMIT: u64 = 20 << 30;
const DUMP_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A subfolder of the cache. Only files in these are ever listed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    Index,
    Dump,
    Symbols,
}

impl Area {
    const ALL: [Area; 3] = [Area::Index, Area::Dump, Area::Symbols];

    /// Named so that `--cache-dir` on a folder in use cannot make us claim the user's own files.
    fn folder_name(self) -> &'static str {
        match self {
            Area::Index => "tenure-indexes",
            Area::Dump => "tenure-dumps",
            Area::Symbols => "tenure-symbols",
        }
    }
}

#[derive(Serialize)]
pub struct Entry {
    pub kind: Area,
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(skip)]
    pub age: Duration,
}

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// The cache that the options name. `--no-cache` is the caller's to honour.
    pub fn locate(global: &Global) -> Result<Cache> {
        let root = global.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("tenure")));
        Ok(Cache {
            root: root.context("this user has no cache folder; name one with --cache-dir")?,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder of an area, created if need be.
    pub fn folder(&self, area: Area) -> Result<PathBuf> {
        let folder = self.root.join(area.folder_name());
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).with_context(|| {
            format!("cannot create {}; name another folder with --cache-dir", folder.display())
        })?;
        Ok(folder)
    }

    /// Every file, the newest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for kind in Area::ALL {
            for file in
                fs::read_dir(self.root.join(kind.folder_name())).into_iter().flatten().flatten()
            {
                let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) else {
                    continue;
                };
                let age = metadata
                    .modified()
                    .ok()
                    .and_then(|time| SystemTime::now().duration_since(time).ok());
                entries.push(Entry {
                    kind,
                    path: file.path(),
                    bytes: metadata.len(),
                    age: age.unwrap_or_default(),
                });
            }
        }
        entries.sort_by_key(|entry| entry.age);
        entries
    }

    /// Removes dumps older than a day, then the oldest files past the size limit.
    /// The newest file of each area is exempt from the limit: it is the one in use.
    pub fn trim(&self) {
        let limit =
            std::env::var("TENURE_CACHE_LIMIT").ok().and_then(|text| units::size(&text).ok());
        let mut room = limit.unwrap_or(DEFAULT_LIMIT);
        let mut seen = Vec::new();
        for entry in self.entries() {
            let expired = entry.kind == Area::Dump && entry.age > DUMP_LIFETIME;
            if expired || (seen.contains(&entry.kind) && entry.bytes > room) {
                let _ = fs::remove_file(&entry.path);
            } else {
                room = room.saturating_sub(entry.bytes);
                seen.push(entry.kind);
            }
        }
    }
}
