//! The index file: a magic line, the columns, a description of them, and a trailer that finds it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tenure_files::{Access, Draft, Positioned};

use super::column::{BLOCK, Section};

/// Change the number with any change to what the index holds or how it is computed.
pub(super) const MAGIC: &[u8] =
    concat!("tenure index 5 ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();
const ALIGNMENT: u64 = 4096;
/// The description's offset and its checksum.
type Trailer = [u64; 2];

/// Writes an index into a file that gets its name only once it is whole.
pub(crate) struct IndexWriter {
    draft: Draft,
    end: AtomicU64,
}

impl IndexWriter {
    pub fn new(folder: &Path) -> io::Result<IndexWriter> {
        let draft = Draft::create_in(folder, Access::Private)?;
        draft.file.write_all_at(0, MAGIC)?;
        Ok(IndexWriter { draft, end: AtomicU64::new(ALIGNMENT) })
    }

    pub fn file(&self) -> &File {
        &self.draft.file
    }

    pub fn column<T: Pod>(&self, items: &[T]) -> io::Result<Section> {
        self.reserve(size_of_val(items) as u64).write_whole(items)
    }

    /// Room for a column that arrives in pieces. Only the last one reserved may outgrow its room.
    pub fn reserve(&self, bytes: u64) -> SectionWriter<'_> {
        self.writer_at(self.end.fetch_add(bytes.next_multiple_of(ALIGNMENT), Ordering::Relaxed))
    }

    pub fn finish(self, meta: &impl Serialize) -> io::Result<Draft> {
        let offset = self.end.load(Ordering::Relaxed);
        let mut bytes = postcard::to_allocvec(meta).map_err(io::Error::other)?;
        let trailer: Trailer = [offset, crc32fast::hash(&bytes).into()];
        bytes.extend_from_slice(bytemuck::bytes_of(&trailer));
        self.file().write_all_at(offset, &bytes)?;
        Ok(self.draft)
    }

    fn writer_at(&self, start: u64) -> SectionWriter<'_> {
        let section = Section { range: start..start, checksums: Vec::new(), fresh: true };
        SectionWriter { index: self, section, pending: Vec::new() }
    }
}

pub(crate) struct SectionWriter<'a> {
    index: &'a IndexWriter,
    section: Section,
    pending: Vec<u8>,
}

impl SectionWriter<'_> {
    /// Small enough to be still in the processor's cache when it is copied.
    const BATCH: usize = 16 * BLOCK;

    pub fn write<T: Pod>(&mut self, items: &[T]) -> io::Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        let (fill, rest) =
            bytes.split_at(bytes.len().min(self.pending.len().wrapping_neg() % Self::BATCH));
        self.pending.extend_from_slice(fill);
        if self.pending.len() == Self::BATCH {
            self.flush()?;
        }
        let batches = rest.chunks_exact(Self::BATCH);
        self.pending.extend_from_slice(batches.remainder());
        batches.into_iter().try_for_each(|batch| append(self.index, &mut self.section, batch))
    }

    pub fn write_each<T: Pod>(&mut self, mut items: impl Iterator<Item = T>) -> io::Result<()> {
        let mut batch = Vec::new();
        loop {
            batch.extend(items.by_ref().take(Self::BATCH / size_of::<T>()));
            if batch.is_empty() {
                return Ok(());
            }
            self.write(&batch)?;
            batch.clear();
        }
    }

    pub fn finish(mut self) -> io::Result<Section> {
        self.flush()?;
        self.index
            .end
            .fetch_max(self.section.range.end.next_multiple_of(ALIGNMENT), Ordering::Relaxed);
        Ok(self.section)
    }

    fn write_whole<T: Pod>(mut self, items: &[T]) -> io::Result<Section> {
        self.write(items)?;
        self.finish()
    }

    fn flush(&mut self) -> io::Result<()> {
        append(self.index, &mut self.section, &self.pending)?;
        self.pending.clear();
        Ok(())
    }
}

fn append(index: &IndexWriter, section: &mut Section, bytes: &[u8]) -> io::Result<()> {
    section.checksums.extend(bytes.chunks(BLOCK).map(crc32fast::hash));
    index.file().write_all_at(section.range.end, bytes)?;
    section.range.end += bytes.len() as u64;
    Ok(())
}

/// The description of an index, unless the file is damaged or of another version.
pub(crate) fn read_meta<T: DeserializeOwned>(mut file: &File) -> Option<T> {
    let (mut magic, mut trailer) = ([0; MAGIC.len()], Trailer::default());
    file.read_exact(&mut magic).ok().filter(|()| magic == MAGIC)?;
    let end = file.seek(SeekFrom::End(-(size_of::<Trailer>() as i64))).ok()?;
    file.read_exact(bytemuck::bytes_of_mut(&mut trailer)).ok()?;
    let [offset, checksum] = trailer;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(end.checked_sub(offset)?).read_to_end(&mut bytes).ok()?;
    (u64::from(crc32fast::hash(&bytes)) == checksum).then(|| postcard::from_bytes(&bytes).ok())?
}
