//! Working copies of inputs that cannot be read at random: pipes, zstd, and gzip of large members.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tenure_files::DiskReserve;

use super::{Damage, Error, LossKind};

const BLOCK_BYTES: u64 = 1 << 20;

/// Where working copies go.
#[derive(Clone, Debug)]
pub struct Spool {
    pub folder: PathBuf,
    /// How much of a gzip that can be read in place may be kept inflated, to save time.
    pub max_kept_bytes: u64,
}

impl Spool {
    pub(super) fn failed(&self, source: io::Error) -> Error {
        Error::Spool { folder: self.folder.clone(), source }
    }

    /// Copies a stream to an empty file, and tells why it ended early.
    ///
    /// `check` sees the first bytes, so that the wrong kind of file is refused at once.
    pub(super) fn copy(
        &self,
        mut stream: impl Read,
        file: &File,
        check: impl FnOnce(&[u8]) -> Result<(), Error>,
        progress: impl Fn(),
    ) -> Result<Option<Damage>, Error> {
        let failed = |source| self.failed(source);
        let mut reserve = DiskReserve::on(&self.folder);
        let (mut block, mut next) = (Vec::new(), Vec::new());
        let mut read = |block: &mut Vec<u8>| {
            block.clear();
            (&mut stream).take(BLOCK_BYTES).read_to_end(block)
        };
        let (mut outcome, mut offset) = (read(&mut block), 0);
        check(&block)?;
        loop {
            reserve.claim(block.len() as u64).map_err(failed)?;
            offset += block.len() as u64;
            // A stream inflates on one core, so another writes the last block meanwhile.
            let mut written = Ok(());
            let later = rayon::in_place_scope(|scope| {
                scope.spawn(|_| written = write_sparsely(file, &block));
                matches!(outcome, Ok(1..)).then(|| read(&mut next))
            });
            written.map_err(failed)?;
            progress();
            let Some(later) = later else { break };
            outcome = later;
            std::mem::swap(&mut block, &mut next);
        }
        file.set_len(offset).map_err(failed)?;
        let damage = outcome.err().map(|error| Damage {
            offset,
            kind: LossKind::References,
            what: format!("the compressed stream is cut short or corrupt ({error})"),
        });
        Ok(damage)
    }
}

impl From<&Path> for Spool {
    fn from(folder: &Path) -> Spool {
        Spool { folder: folder.to_owned(), max_kept_bytes: 0 }
    }
}

/// Heaps hold long runs of zeros, which need no disk.
fn write_sparsely(mut file: &File, block: &[u8]) -> io::Result<()> {
    static ZEROS: [u8; 4096] = [0; 4096];
    if block.chunks(ZEROS.len()).all(|page| *page == ZEROS[..page.len()]) {
        file.seek(SeekFrom::Current(block.len() as i64)).map(drop)
    } else {
        file.write_all(block)
    }
}
