//! Why there is no account.

use std::io;
use std::path::{Path, PathBuf};

use tenure_process::Pid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] tenure_process::Error),
    #[error(transparent)]
    Capture(#[from] tenure_capture::Error),
    #[error(transparent)]
    Jvm(#[from] tenure_vmstructs::Error),
    #[error("cannot read {}", .path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("JVM {0} keeps no performance counters; start it without -XX:-UsePerfData")]
    NoCounters(Pid),
}

impl Error {
    pub(crate) fn reading(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Read { path: path.as_ref().to_owned(), source }
    }
}
