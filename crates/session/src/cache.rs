//! The user's cache folder: private, bounded in size, and safe to delete.
//!
//! All in it can be made again, except the dump of a running JVM. That is kept for a day from its
//! last use whatever the limit, and no dump is removed without a word. The inflated copy of a
//! user's dump has all of its secrets, so it expires too.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_words::bytes;

use crate::{Session, User, units};

const DEFAULT_LIMIT: u64 = 20 << 30;
const DUMP_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Holds a file for each dump that was used again, whose time tells when. The dump itself
/// is not touched, since that would invalidate its index.
const LAST_USE_FOLDER: &str = "last-use";
/// Starts the name of a dump that was converted from a core, and so can be made again.
pub const CORE_DUMP_PREFIX: &str = "core-";
/// The same for a file that was taken out of an archive.
pub const UNPACKED_PREFIX: &str = "unpacked-";
/// The times of files are coarser than the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// When this command began.
static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A subfolder of the cache. Only files in these are ever listed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    pub kind: Area,
    pub path: PathBuf,
    pub bytes: u64,
    /// Since its last use.
    #[serde(skip)]
    pub age: Duration,
}

impl Entry {
    fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    fn is_irreplaceable(&self) -> bool {
        let name = self.name().to_string_lossy();
        self.kind == Area::Dump
            && ![CORE_DUMP_PREFIX, UNPACKED_PREFIX].iter().any(|it| name.starts_with(it))
    }

    /// Gives a dump another day.
    fn renew(&self) {
        let _ = fs::create_dir(self.path.with_file_name(LAST_USE_FOLDER));
        let _ = fs::write(self.last_use_marker(), "\n");
    }

    fn last_use_marker(&self) -> PathBuf {
        self.path.with_file_name(LAST_USE_FOLDER).join(self.name())
    }

    fn remove(&self) -> std::io::Result<()> {
        let _ = fs::remove_file(self.last_use_marker());
        fs::remove_file(&self.path)
    }

    fn evict(&self, user: &dyn User, reason: &str) {
        if self.remove().is_ok() && self.kind == Area::Dump {
            let (path, size) = (self.path.display(), bytes(self.bytes));
            user.tell(&format!("Removed the dump {path} ({size}): {reason}."));
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    pub folder: String,
    /// Of all files, even if `entries` is cut.
    pub files: u64,
    pub bytes: u64,
    /// What is there, or what was removed.
    pub entries: Vec<Entry>,
}

pub struct Cache {
    root: PathBuf,
    user: &'static dyn User,
}

impl Session {
    /// The folder for dumps that are kept a while, and for working copies without a name.
    pub(crate) fn work_folder(&self) -> Result<PathBuf> {
        match &self.cache_dir {
            _ if !self.no_cache => Cache::locate(self)?.folder(Area::Dump),
            Some(folder) if folder.is_dir() => Ok(folder.clone()),
            _ => Ok(std::env::temp_dir()),
        }
    }

    /// As `work_folder`, for work that seldom needs one. A pod may have no cache folder.
    pub(crate) fn scratch_folder(&self) -> PathBuf {
        self.work_folder().unwrap_or_else(|_| std::env::temp_dir())
    }
}

impl Cache {
    /// The cache that the options name. `--no-cache` is the caller's to honour.
    pub fn locate(session: &Session) -> Result<Cache> {
        let root = session.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("tenure")));
        Ok(Cache {
            root: root.context("this user has no cache folder; name one with --cache-dir")?,
            user: session.user,
        })
    }

    /// The newest files first.
    pub fn list(&self, limit: usize) -> Listing {
        self.trim();
        let mut entries = self.entries();
        let (files, bytes) = (entries.len() as u64, entries.iter().map(|entry| entry.bytes).sum());
        entries.truncate(limit);
        Listing { folder: self.root.display().to_string(), files, bytes, entries }
    }

    /// Returns what it has removed.
    pub fn clear(&self) -> Result<Listing> {
        let listing = self.list(usize::MAX);
        for entry in &listing.entries {
            entry.remove().with_context(|| format!("cannot remove {}", entry.path.display()))?;
        }
        Ok(listing)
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
    fn entries(&self) -> Vec<Entry> {
        self.entries_in(&Area::ALL)
    }

    fn entries_in(&self, areas: &[Area]) -> Vec<Entry> {
        let mut entries = Vec::new();
        for &kind in areas {
            for file in
                fs::read_dir(self.root.join(kind.folder_name())).into_iter().flatten().flatten()
            {
                let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) else {
                    continue;
                };
                let (path, bytes) = (file.path(), metadata.len());
                let mut entry = Entry { kind, path, bytes, age: age(&metadata) };
                if let (Area::Dump, Ok(marker)) = (kind, entry.last_use_marker().metadata()) {
                    entry.age = entry.age.min(age(&marker));
                }
                entries.push(entry);
            }
        }
        entries.sort_by_key(|entry| entry.age);
        entries
    }

    /// Every command starts with this. A dump that one of its `arguments` names gets another day,
    /// and the others are removed if their day is over.
    pub fn expire_dumps(&self, arguments: impl Iterator<Item = PathBuf>) {
        LazyLock::force(&STARTED);
        self.expire_inflated_copies();
        let dumps = self.entries_in(&[Area::Dump]);
        if dumps.is_empty() {
            return;
        }
        let named: Vec<_> = arguments.filter_map(|path| path.canonicalize().ok()).collect();
        for dump in dumps {
            if dump.path.canonicalize().is_ok_and(|path| named.contains(&path)) {
                dump.renew();
            } else if dump.age > DUMP_LIFETIME {
                dump.evict(self.user, "it was last used more than a day ago");
            }
        }
    }

    /// The index goes too, so that the next command makes both again and keeps them.
    fn expire_inflated_copies(&self) {
        for entry in self.entries_in(&[Area::Index]) {
            if entry.age > DUMP_LIFETIME && entry.path.extension() == Some("inflated".as_ref()) {
                let _ = (entry.remove(), fs::remove_file(entry.path.with_extension("index")));
            }
        }
    }

    /// Counts as a use of the dump at `path`.
    pub fn renew(&self, path: &Path) {
        self.entries_in(&[Area::Dump])
            .iter()
            .filter(|dump| dump.path == path)
            .for_each(Entry::renew);
    }

    /// Past the size limit, removes the least recently used files that can be made again.
    /// The newest of each area is exempt: it is the one in use.
    pub fn trim(&self) {
        let mut room = limit().saturating_sub(self.irreplaceable_bytes());
        let mut seen = Vec::new();
        for entry in self.entries().iter().filter(|entry| !entry.is_irreplaceable()) {
            // The command that is running may have converted two cores, as `diff` does.
            let is_in_use =
                entry.kind == Area::Dump && entry.age <= STARTED.elapsed() + CLOCK_SLACK;
            if seen.contains(&entry.kind) && entry.bytes > room && !is_in_use {
                entry.evict(
                    self.user,
                    "the cache is full, and it can be made again from its core or archive",
                );
            } else {
                room = room.saturating_sub(entry.bytes);
                seen.push(entry.kind);
            }
        }
    }

    /// What to tell a user whose dumps alone take more than the cache's limit.
    pub fn over_limit_warning(&self) -> Option<String> {
        let kept = self.irreplaceable_bytes();
        (kept > limit()).then(|| {
            format!(
                "the kept dumps take {}, more than the cache's limit of {}; `tenure cache clear` removes them",
                bytes(kept),
                bytes(limit())
            )
        })
    }

    fn irreplaceable_bytes(&self) -> u64 {
        let dumps = self.entries_in(&[Area::Dump]).into_iter();
        dumps.filter(Entry::is_irreplaceable).map(|entry| entry.bytes).sum()
    }
}

/// Changes with the file, and with whatever else changes what is made from it.
pub(crate) fn fingerprint(path: &Path, options: impl Hash) -> Result<u64> {
    let file = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    let mut hasher = DefaultHasher::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut hasher);
    }
    #[cfg(not(unix))]
    (path.canonicalize()?, file.len(), file.created().ok(), file.modified().ok()).hash(&mut hasher);
    (options, env!("CARGO_PKG_VERSION")).hash(&mut hasher);
    Ok(hasher.finish())
}

fn limit() -> u64 {
    let limit = std::env::var("TENURE_CACHE_LIMIT").ok().and_then(|text| units::size(&text).ok());
    limit.unwrap_or(DEFAULT_LIMIT)
}

fn age(file: &fs::Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
