//! What can go wrong, each with its cure.

use std::io;

use tenure_process::Pid;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] tenure_process::Error),
    #[error(
        "{reason}\nTo record without attaching, write the agent out with `tenure agent -o \
         libtenure.so` and start the JVM with -agentpath:/path/to/libtenure.so"
    )]
    CannotLoad { reason: String },
    #[error(
        "the agent needs {needed}, and JVM {pid} runs on {found}; build tenure on that system, \
         then run it there or name its `tenure agent -o FILE` with --agent FILE"
    )]
    OtherLibc { pid: Pid, needed: String, found: String },
    /// In the agent's own words.
    #[error("{0}")]
    Refused(String),
    #[error("another snapshot of this JVM is being read")]
    Busy,
    #[error("the JVM ended before recording began")]
    Ended,
    #[error("cannot {action}")]
    Io { action: String, source: io::Error },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Error {
        |source| Error::Io { action: action.into(), source }
    }
}
