//! Why no dump was written, and what to do about it.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Destination(#[from] tenure_files::Error),
    #[error("the dump would fill the disk, so none was written; try --gz 1, or another disk")]
    DiskFull,
    #[error("the dump is larger than it may be")]
    OverLimit,
    #[error(
        "the dump would go to tmpfs, which is memory, and only {} MiB of that can be spared; \
         write it to a disk (-o, --cache-dir), or to a pipe with `-o -`",
        .0 >> 20
    )]
    InMemory(u64),
    #[error("cannot write the dump")]
    Write(#[source] io::Error),
    #[error(transparent)]
    Read(#[from] tenure_hprof::read::Error),
    #[error("interrupted")]
    Cancelled,

    #[error(transparent)]
    Process(#[from] tenure_process::Error),
    #[error("the JVM could not write its dump: {0}; --method freeze needs no help from it")]
    Dumper(String),
    /// The memory is not that of a JVM that we can read.
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "the output took nothing for {0} seconds, so the JVM was let go and the dump is cut; \
         write to a file, or to a faster reader"
    )]
    Stalled(u64),
    #[error(
        "the copy was given up after it had stopped the JVM for {:.0} s; give tenure more memory or \
         processor time, or pass --allow-pause",
        .0.as_secs_f64()
    )]
    SlowCopy(std::time::Duration),
    #[error(
        "reading the JVM was given up after it had stood still for {:.0} s; pass --allow-pause if \
         it can bear more",
        .0.as_secs_f64()
    )]
    SlowRead(std::time::Duration),
    #[error("it is not safe to attach to JVM {pid}: {reason}")]
    UnsafeToAttach { pid: u32, reason: String },
    /// Nothing is left in the output.
    #[error("no snapshot of this JVM: {0}")]
    NoSnapshot(String),
    /// Nothing is left in the output.
    #[error("no copy of this JVM's memory: {0}")]
    NoCopy(String),
    #[error("the snapshot ended early, and the dump is cut: {0}")]
    SnapshotCut(String),
}

impl Error {
    pub(crate) fn writing(error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::DiskFull,
            _ => error.downcast().unwrap_or_else(Error::Write),
        }
    }
}
