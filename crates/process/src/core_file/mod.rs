//! A core file, from the kernel or gcore, laid over the files that its process had mapped.

mod compressed;
mod contents;
mod notes;

use std::fs::File;
use std::io;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use memmap2::Mmap;
use tenure_files::Positioned;

use self::contents::Contents;
pub use self::notes::Death;
use crate::error::Doing;

use crate::{Error, Image, Machine, Mapping, Result, Thread, Unreadable};

/// The least size of a page.
const PAGE: usize = 4096;

pub struct Core {
    bytes: Mmap,
    contents: Contents,
    sysroot: PathBuf,
    /// The file behind each mapping, opened when the core lacks a byte of it.
    files: Vec<OnceLock<Option<Mmap>>>,
}

impl Core {
    /// Mapped files are sought under `sysroot`. A compressed core is inflated in `scratch`.
    pub fn open(path: &Path, sysroot: Option<&Path>, scratch: &Path) -> Result<Core> {
        let reading = || format!("read {}", path.display());
        let bad = |problem: String| Error::BadCore { path: path.to_owned(), problem };
        let file = File::open(path).doing(reading)?;
        let bytes = match compressed::decoder(&file).doing(reading)? {
            None => map(&file),
            Some(decoder) => match compressed::inflate(decoder, scratch).doing(|| {
                format!("inflate the core in {}; name another --cache-dir", scratch.display())
            })? {
                (_, Some(damage)) if damage.kind() != io::ErrorKind::UnexpectedEof => {
                    return Err(bad(format!("its compression is damaged: {damage}")));
                }
                (inflated, _) => map(&inflated),
            },
        }
        .doing(reading)?;
        let contents = Contents::parse(&bytes).map_err(|problem| bad(problem.to_owned()))?;
        let files = contents.mappings.iter().map(|_| OnceLock::new()).collect();
        Ok(Core { bytes, contents, sysroot: sysroot.unwrap_or(Path::new("/")).to_owned(), files })
    }

    /// `None` for a core of a process that lived on.
    pub fn death(&self) -> Option<Death> {
        self.contents.notes.death
    }

    /// The fault that the dying thread was handling: a JVM answers one with a report and `abort`.
    pub fn fault(&self) -> Option<i32> {
        /// SIGILL, SIGBUS, SIGFPE and SIGSEGV, as Linux numbers them.
        const FAULTS: [i32; 4] = [4, 7, 8, 11];
        const HANDLER_STACK_WORDS: usize = 8 << 10;
        let sp = self.death().and(self.threads().first())?.registers.sp & !7;
        let stack = self.borrow(sp)?.as_chunks().0.iter().take(HANDLER_STACK_WORDS);
        let stack: Vec<_> = stack.map(|&word| u64::from_le_bytes(word)).collect();
        let kernel = self.contents.machine.kernel();
        (0..stack.len())
            .find_map(|at| kernel.handled_signal(sp.wrapping_add(8 * at as u64), &stack[at..]))
            .filter(|signal| FAULTS.contains(signal))
    }

    /// For a cut core, the bytes that it has and the bytes that it should have.
    pub fn cut(&self) -> Option<(u64, u64)> {
        let lengths = (self.bytes.len() as u64, self.contents.full_length);
        (lengths.0 < lengths.1).then_some(lengths)
    }

    /// The file of a mapping, unless it is missing or differs from the core's copy of its first page.
    fn file_of(&self, mapping: &Mapping) -> Result<PathBuf> {
        let path = mapping.path.clone().unwrap_or_default();
        let tried = self.sysroot.join(path.strip_prefix("/").unwrap_or(&path));
        let Some(file) = tried.is_file().then(|| File::open(&tried).ok()).flatten() else {
            return Err(Error::MissingFile { path, tried });
        };
        let first_page = (self.mappings().iter().enumerate())
            .filter(|(_, other)| other.offset == 0 && other.path == mapping.path)
            .find_map(|(index, _)| self.dumped(index).first_chunk::<PAGE>())
            .filter(|page| page.starts_with(b"\x7fELF"));
        let mut ours = [0; PAGE];
        let matches = match first_page {
            Some(page) => file.read_exact_at(0, &mut ours).is_ok() && ours == *page,
            None => !mapping.deleted,
        };
        if matches { Ok(tried) } else { Err(Error::MismatchedFile { path, tried }) }
    }

    /// Why each file that a read has needed so far could not be used.
    pub fn lacking(&self) -> Vec<Error> {
        let lacked = self.mappings().iter().zip(&self.files);
        let mut lacked: Vec<_> = lacked.filter(|it| matches!(it.1.get(), Some(None))).collect();
        lacked.dedup_by_key(|(mapping, _)| &mapping.path);
        lacked.into_iter().filter_map(|(mapping, _)| self.file_of(mapping).err()).collect()
    }

    fn dumped(&self, index: usize) -> &[u8] {
        let stored = self.contents.stored[index];
        let rest = self.bytes.get(stored.offset as usize..).unwrap_or_default();
        &rest[..stored.present as usize]
    }

    fn left_out(&self, index: usize, skipped: usize) -> Option<&[u8]> {
        static ZEROS: [u8; 4 * PAGE] = [0; 4 * PAGE];
        let mapping = &self.mappings()[index];
        if mapping.path.is_none() {
            // The kernel leaves out private memory that was never written.
            return mapping.writable.then_some(&ZEROS);
        }
        let open = || map(&File::open(self.file_of(mapping).ok()?).ok()?).ok();
        self.files[index].get_or_init(open).as_ref()?.get(mapping.offset as usize..)?.get(skipped..)
    }
}

impl Image for Core {
    fn machine(&self) -> Option<Machine> {
        Some(self.contents.machine)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Unreadable> {
        let mut done = 0;
        while done < into.len() {
            let address = address.saturating_add(done as u64);
            let bytes = self.borrow(address).ok_or(Unreadable { address })?;
            let length = bytes.len().min(into.len() - done);
            into[done..][..length].copy_from_slice(&bytes[..length]);
            done += length;
        }
        Ok(())
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        let index = self.mappings().partition_point(|it| it.start <= address).checked_sub(1)?;
        let mapping = &self.mappings()[index];
        let room = mapping.end.checked_sub(address)? as usize;
        let skipped = address - mapping.start;
        // What was dumped and then cut off may have differed from its file, so it stays missing.
        let bytes = if skipped < self.contents.stored[index].dumped {
            self.dumped(index).get(skipped as usize..)?
        } else {
            self.left_out(index, skipped as usize)?
        };
        Some(&bytes[..bytes.len().min(room)]).filter(|bytes| !bytes.is_empty())
    }

    fn mappings(&self) -> &[Mapping] {
        &self.contents.mappings
    }

    fn threads(&self) -> &[Thread] {
        &self.contents.notes.threads
    }

    fn locate(&self, mapping: &Mapping) -> Option<PathBuf> {
        self.file_of(mapping).ok()
    }
}

#[allow(unsafe_code, reason = "a core can be larger than memory, and is read at random")]
fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: cores and libraries do not change in place, and every byte is treated as untrusted.
    unsafe { Mmap::map(file) }
}
