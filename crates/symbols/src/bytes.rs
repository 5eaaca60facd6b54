//! Shared bytes: a part of a mapped file, or of something decompressed.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn map(path: &Path) -> io::Result<Bytes> {
        // Opening a pipe or a device that a log names could block.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Bytes::map_file(&File::open(path)?)
    }

    #[allow(unsafe_code, reason = "debug files are large, and mostly left unread")]
    pub fn map_file(file: &File) -> io::Result<Bytes> {
        // SAFETY: the map is read-only and all of it is parsed as untrusted. Package managers and
        // our own cache replace files by renaming, which leaves a mapped file as it was.
        let map = unsafe { memmap2::Mmap::map(file)? };
        Ok(Bytes { range: 0..map.len(), owner: Arc::new(map) })
    }

    pub fn part(&self, offset: u64, length: u64) -> Option<Bytes> {
        let start = self.range.start.checked_add(usize::try_from(offset).ok()?)?;
        let end = start.checked_add(usize::try_from(length).ok()?)?;
        (end <= self.range.end).then(|| Bytes { owner: self.owner.clone(), range: start..end })
    }
}

/// Appends exactly `length` bytes. The buffer grows by pieces, since the length may be a lie.
pub fn append(buffer: &mut Vec<u8>, source: &mut dyn Read, mut length: u64) -> io::Result<()> {
    while length > 0 {
        let (start, piece) = (buffer.len(), length.min(32 << 20));
        buffer.try_reserve(piece as usize)?;
        buffer.resize(start + piece as usize, 0);
        source.read_exact(&mut buffer[start..])?;
        length -= piece;
    }
    Ok(())
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        Bytes { range: 0..bytes.len(), owner: Arc::new(bytes) }
    }
}

impl Default for Bytes {
    fn default() -> Bytes {
        Vec::new().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
