//! Where a dump's index is kept, and whether it still belongs to that dump.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tenure_files::Positioned;

use serde::{Deserialize, Serialize};
use tenure_hprof::read::Input;

use crate::Options;

const SAMPLES: u64 = 16;
const SAMPLE_BYTES: usize = 4096;

/// Changes when a dump or one of its parts does: sizes, times, and samples of the contents.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    fn of(path: &Path) -> io::Result<Fingerprint> {
        let mut hasher = DefaultHasher::new();
        for path in Input::files(path) {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
            #[cfg(unix)]
            {
                // Unlike the modification time, these cannot be set back.
                use std::os::unix::fs::MetadataExt;
                (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()).hash(&mut hasher);
            }
            for sample in 0..SAMPLES {
                let mut bytes = [0; SAMPLE_BYTES];
                file.read_at(metadata.len() / SAMPLES * sample, &mut bytes)?;
                hasher.write(&bytes);
            }
        }
        Ok(Fingerprint(hasher.finish()))
    }
}

/// The cache's place for one dump, read in one way.
pub(crate) struct Slot {
    pub index: PathBuf,
    /// The plain copy of a dump whose compression allows no random access.
    pub inflated: PathBuf,
    pub fingerprint: Fingerprint,
}

impl Slot {
    /// `None` if nothing is to be kept, or the dump is no regular file.
    pub fn of(path: &Path, options: &Options) -> Option<Slot> {
        if !options.keep_index || path == Path::new("-") || !path.is_file() {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        (path.canonicalize().ok()?, options.dump, options.like_mat, options.layout)
            .hash(&mut hasher);
        let name = path.file_name()?.to_string_lossy();
        let name: String = name
            .chars()
            .take(48)
            .map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' })
            .collect();
        let file = |kind| options.folder.join(format!("{name}-{:016x}.{kind}", hasher.finish()));
        Some(Slot {
            index: file("index"),
            inflated: file("inflated"),
            fingerprint: Fingerprint::of(path).ok()?,
        })
    }

    pub fn open_index(&self) -> Option<File> {
        let file = File::open(&self.index).ok()?;
        // The cache drops what was used least recently.
        for used in [&self.inflated, &self.index] {
            let _ = File::options()
                .write(true)
                .open(used)
                .and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(file)
    }

    /// Frees the disk before a new index is built.
    pub fn clear(&self) {
        let _ = (fs::remove_file(&self.index), fs::remove_file(&self.inflated));
    }
}
