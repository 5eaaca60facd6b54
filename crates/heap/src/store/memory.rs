//! Keeps the resident set within a budget by moving arrays to disk.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::Pod;

use super::bound;
use super::mapping::{Buffer, Mapping};
use crate::Options;

pub(crate) struct Memory {
    budget: u64,
    folder: PathBuf,
    /// The work does not fit the budget.
    tight: bool,
}

impl Memory {
    pub fn new(options: &Options) -> Memory {
        let budget = options.max_memory.unwrap_or(u64::MAX);
        Memory { budget, folder: options.folder.clone(), tight: false }
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_tight(&self) -> bool {
        self.tight
    }

    pub fn fits(&self, bytes: u64) -> bool {
        bound::held().saturating_add(bytes) <= self.budget
    }

    /// Says how much the work would take in memory. Past the budget, arrays move to disk.
    pub fn expect(&mut self, bytes: u64) {
        self.tight |= !self.fits(bytes);
    }

    /// For an array that is used whole and at random: it gets memory first.
    pub fn array<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        Ok(self.in_memory_if_it_fits(len)?.prepared())
    }

    fn in_memory_if_it_fits<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        let bytes = len * size_of::<T>();
        if self.tight && !bound::has_room_for(bytes as u64, self.budget) {
            return self.on_disk(len);
        }
        if self.tight {
            bound::release_files();
        }
        Ok(Buffer::new(Arc::new(Mapping::anonymous(bytes)?), len))
    }

    /// For an array that is used in order, and perhaps only in part: it goes to disk first.
    pub fn stream<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        if self.tight { self.on_disk(len) } else { self.in_memory_if_it_fits(len) }
    }

    /// Makes room by moving an array to disk, if room is short.
    pub fn set_aside<T: Pod>(&self, array: Buffer<T>) -> io::Result<Buffer<T>> {
        if !self.tight || array.is_in_file() {
            return Ok(array);
        }
        let mut file = self.file_for(size_of_val(&*array))?;
        file.write_all(bytemuck::cast_slice(&array))?;
        Ok(Buffer::new(bound::watched(Mapping::scratch(&file)?), array.len()))
    }

    pub(super) fn section(&self, file: &File, range: Range<u64>) -> io::Result<Arc<Mapping>> {
        Ok(bound::watched(Mapping::section(file, range)?))
    }

    fn file_for(&self, bytes: usize) -> io::Result<File> {
        tenure_files::DiskReserve::on(&self.folder).claim(bytes as u64)?;
        tempfile::tempfile_in(&self.folder)
    }

    fn on_disk<T: Pod>(&self, len: usize) -> io::Result<Buffer<T>> {
        let file = self.file_for(len * size_of::<T>())?;
        // Reserved now, because a full disk under a mapping is a SIGBUS. On Windows, the length reserves.
        let reserve = if cfg!(windows) { File::set_len } else { fs4::FileExt::allocate };
        reserve(&file, (len * size_of::<T>()).max(1) as u64)?;
        Ok(Buffer::new(bound::watched(Mapping::scratch(&file)?), len))
    }
}
