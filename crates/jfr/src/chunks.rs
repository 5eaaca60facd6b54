//! Splits a stream into chunks.

use std::io::Read;
use std::rc::Rc;

use crate::Error;
use crate::chunk::{Chunk, Header};
use crate::metadata::Metadata;

pub(crate) const MAX_CHUNK_BYTES: u64 = 2 << 30;
const MAGIC: &[u8] = b"FLR\0";
const HEADER_BYTES: u64 = 68;

/// Reads the chunks of one file, or of several in turn.
#[derive(Default)]
pub struct Chunks {
    buffer: Vec<u8>,
    /// It stands in for that of a chunk which was cut before its own.
    last_metadata: Option<Rc<Metadata>>,
}

impl Chunks {
    /// When the first chunk of `input` starts, in nanoseconds since the Unix epoch.
    pub fn start(input: &mut dyn Read) -> Option<u64> {
        let mut header = [0; 40];
        input.read_exact(&mut header).ok()?;
        header.last_chunk().copied().map(u64::from_be_bytes)
    }

    /// `None` at the end of `input`. What follows a chunk that is not [whole](Chunk::is_whole) is lost.
    pub fn next(&mut self, input: &mut dyn Read) -> Result<Option<Chunk<'_>>, Error> {
        self.buffer.clear();
        input.take(HEADER_BYTES).read_to_end(&mut self.buffer)?;
        let header = match &self.buffer[..] {
            [] => return Ok(None),
            bytes => <&[u8; HEADER_BYTES as usize]>::try_from(bytes).map_err(|_| Error::NotJfr)?,
        };
        if !header.starts_with(MAGIC) {
            return Err(Error::NotJfr);
        }
        let [major, minor] = [4, 6].map(|at| u16::from_be_bytes([header[at], header[at + 1]]));
        if !(1..=2).contains(&major) {
            return Err(Error::Version { major, minor });
        }
        let words = header[8..].as_chunks().0;
        let [
            size,
            _constants,
            _metadata,
            start_nanos,
            duration_nanos,
            start_ticks,
            ticks_per_second,
        ] = std::array::from_fn(|place| u64::from_be_bytes(words[place]));
        // JDK 14 and later count their flushes in this byte until they finish the chunk.
        // Older ones leave the size at 0.
        let is_finished = header[64] == 0 && size > HEADER_BYTES;
        if size > MAX_CHUNK_BYTES {
            return Err(Error::ChunkTooLarge);
        }
        let wanted = if size > HEADER_BYTES { size } else { MAX_CHUNK_BYTES } - HEADER_BYTES;
        self.buffer.clear();
        // A compressed stream that was cut fails here, and what came before the cut is kept.
        let is_complete =
            input.take(wanted).read_to_end(&mut self.buffer).ok() == Some(wanted as usize);
        let header = Header { start_nanos, duration_nanos, start_ticks, ticks_per_second };
        let chunk =
            Chunk::index(&self.buffer, header, is_finished && is_complete, &mut self.last_metadata);
        chunk.map(Some).ok_or(Error::NoMetadata)
    }
}
