//! The files in a zip or tar archive. None is ever written under the name that the archive gives it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use crate::{Kind, open_decompressed};

/// Enough to tell the kind of a member that is itself compressed: bzip2's blocks are the largest.
const SAMPLE_BYTES: u64 = 1 << 20;

/// An archive, or the part of it that a path such as `dumps.zip/old/heap.hprof` names.
pub struct Archive {
    pub path: PathBuf,
    /// A member or a folder of members. It is empty for the whole archive.
    pub within: PathBuf,
    is_zip: bool,
}

pub struct Member<'a> {
    pub name: String,
    pub size: u64,
    pub kind: Kind,
    pub contents: &'a mut dyn Read,
}

impl Archive {
    /// `None` if the path is no archive, and leads through none.
    pub fn at(source: &Path) -> Option<Archive> {
        let path = source.ancestors().find(|path| path.exists())?;
        let kind = Kind::of(path).filter(|kind| matches!(kind, Kind::Zip | Kind::Tar))?;
        let within = source.strip_prefix(path).ok()?.to_owned();
        Some(Archive { path: path.to_owned(), within, is_zip: kind == Kind::Zip })
    }

    /// Shows each file to `visit`, in one pass.
    pub fn each_member(&self, mut visit: impl FnMut(Member) -> io::Result<()>) -> io::Result<()> {
        let mut offer = |name: String, size, contents: &mut dyn Read| {
            let mut sample = Vec::new();
            // A cut or damaged member fails again when it is read on.
            let _ = contents.take(SAMPLE_BYTES).read_to_end(&mut sample);
            let kind = Kind::of_stream(&sample[..]).unwrap_or(Kind::Unknown);
            visit(Member { name, size, kind, contents: &mut Cursor::new(sample).chain(contents) })
        };
        if self.is_zip {
            let mut zip = zip::ZipArchive::new(BufReader::new(File::open(&self.path)?))?;
            let names: Vec<_> =
                zip.file_names().map(|it| it.map(String::from)).collect::<Result<_, _>>()?;
            for (number, name) in names.iter().enumerate() {
                if let Some(name) = self.wanted(name).filter(|_| !name.ends_with('/')) {
                    let mut file = zip.by_index(number)?;
                    offer(name, file.size(), &mut file)?;
                }
            }
            return Ok(());
        }
        for entry in tar::Archive::new(open_decompressed(&self.path)?).entries()? {
            let mut entry = entry?;
            let kind = entry.header().entry_type();
            let name = self.wanted(&String::from_utf8_lossy(&entry.path_bytes()));
            if let Some(name) = name.filter(|_| kind.is_file() || kind.is_gnu_sparse()) {
                offer(name, entry.size(), &mut entry)?;
            }
        }
        Ok(())
    }

    fn wanted(&self, name: &str) -> Option<String> {
        let name = name.replace('\\', "/");
        let name = name.trim_start_matches("./").trim_start_matches('/');
        // macOS adds a file with the attributes of each real one.
        let is_attributes = name.rsplit('/').next().is_some_and(|file| file.starts_with("._"));
        (!is_attributes && Path::new(name).starts_with(&self.within)).then(|| name.to_owned())
    }
}
