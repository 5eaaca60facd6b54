//! Starts the file of a recording.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// Creates `path`. What it held is kept under the first free numbered name, which is returned:
/// `app.tenure` becomes `app.1.tenure`.
///
/// A recording is written in place, so that it is readable up to the cut after a kill.
pub fn create(path: &Path) -> io::Result<(File, Option<PathBuf>)> {
    if !path.metadata().is_ok_and(|earlier| earlier.is_file() && earlier.len() > 0) {
        return Ok((File::create(path)?, None));
    }
    let path = &if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
    let kept = reserve_numbered(path)?;
    fs::rename(path, &kept).inspect_err(|_| drop(fs::remove_file(&kept)))?;
    Ok((File::create_new(path)?, Some(kept)))
}

/// Creating the file is what claims its name, so that two recorders cannot choose the same.
fn reserve_numbered(path: &Path) -> io::Result<PathBuf> {
    let mut number = 1_u64;
    loop {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".{number}"));
        if let Some(extension) = path.extension() {
            name.extend([".".as_ref(), extension]);
        }
        let numbered = path.with_file_name(name);
        match File::create_new(&numbered) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|_| numbered),
        }
    }
}
