//! Reads the files of the JDK's Flight Recorder, and async-profiler's in the same format.
//!
//! A file is a series of chunks. Each describes its own types, and holds events and the constants that
//! they refer to. [`Chunks`] keeps one in memory at a time, and decodes only what is asked for.

mod chunk;
mod chunks;
mod cursor;
mod metadata;
mod value;

pub use chunk::{Chunk, Event, Layout};
pub use chunks::Chunks;
pub use value::{Constant, Value};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is not a JFR recording")]
    NotJfr,
    #[error(
        "it has version {major}.{minor} of JFR's format, and tenure reads 1 and 2, which OpenJDK \
         writes since 8u262; open Oracle JDK 7's and 8's files with JDK Mission Control"
    )]
    Version { major: u16, minor: u16 },
    #[error("a chunk is larger than {} GiB, which is the limit; record with a smaller maxchunksize", chunks::MAX_CHUNK_BYTES >> 30)]
    ChunkTooLarge,
    #[error(
        "it ends before the description of its events, which JDK 8 and 11 write only at the end of \
         a chunk; give the whole repository folder, if it has earlier chunks"
    )]
    NoMetadata,
}
