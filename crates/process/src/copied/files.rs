//! The files behind a process's private mappings. Pages that it has not changed need no copy.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::{Image, Mapping};

/// They are opened before the process is stopped, and can be read after it has ended.
pub struct MappedFiles(HashMap<PathBuf, File>);

impl MappedFiles {
    pub fn open(process: &dyn Image) -> MappedFiles {
        let mut files = HashMap::new();
        for mapping in process.mappings().iter().filter(|it| !it.shared && !it.deleted) {
            if let Some(path) = mapping.path.as_ref().filter(|&path| !files.contains_key(path))
                && let Some(file) = process.locate(mapping).and_then(|found| File::open(found).ok())
            {
                files.insert(path.clone(), file);
            }
        }
        MappedFiles(files)
    }

    pub(super) fn of(&self, mapping: &Mapping) -> Option<&File> {
        self.0.get(mapping.path.as_ref().filter(|_| !mapping.deleted)?)
    }

    /// As in a mapping, what lies past the file's end is zero.
    pub(super) fn read(&self, mapping: &Mapping, address: u64, into: &mut [u8]) -> bool {
        let Some(file) = self.of(mapping) else { return false };
        let (offset, mut done) = (mapping.offset + (address - mapping.start), 0);
        loop {
            match file.read_at(&mut into[done..], offset + done as u64) {
                Ok(0) => break,
                Ok(count) => done += count,
                Err(_) => return false,
            }
        }
        into[done..].fill(0);
        true
    }
}
