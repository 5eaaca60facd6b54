//! What can go wrong, each with its cure.

use std::io;
use std::path::PathBuf;

use crate::Pid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no process {0}; `tenure ps` lists the JVMs")]
    NoProcess(Pid),
    #[error("process {pid} is not a HotSpot JVM: {reason}; `tenure ps` lists the JVMs")]
    NotJvm { pid: Pid, reason: String },
    #[error(
        "not allowed to look into process {0}; run as its user and group or as root, \
         and in a container with the SYS_PTRACE capability"
    )]
    Denied(Pid),
    #[error("ptrace of process {pid} was denied: {cure}")]
    PtraceDenied { pid: Pid, cure: String },
    #[error("process {0} has ended")]
    Ended(Pid),
    #[error("JVM {pid} does not answer on its attach socket: {reason}")]
    NoAnswer { pid: Pid, reason: &'static str },
    #[error("JVM {0} does not answer on its attach socket: nothing listens there")]
    NoListener(Pid),
    #[error("the JVM refused `{command}`: {reply}")]
    Refused { command: String, reply: String },
    #[error("the agent did not start in the JVM (code {code})")]
    AgentFailed { code: i32 },
    #[error("JVM {pid} has no folder for {purpose} ({}); free some space, or mount a volume that it can write to", .rejected.join("; "))]
    NoFolder { pid: Pid, purpose: String, rejected: Vec<String> },
    #[error("{}: {problem}", .path.display())]
    BadCore { path: PathBuf, problem: String },
    #[error("{} is not here; name a copy of the JVM's filesystem with --sysroot DIR, so that it is DIR{}", .tried.display(), .path.display())]
    MissingFile { path: PathBuf, tried: PathBuf },
    #[error("{} is not the build that the process ran; name a copy of the right one with --sysroot DIR, so that it is DIR{}", .tried.display(), .path.display())]
    MismatchedFile { path: PathBuf, tried: PathBuf },
    #[error("cannot {action}")]
    Io { action: String, source: io::Error },
}

/// Says what was being done when an operation failed.
pub(crate) trait Doing<T> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|source| Error::Io { action: action(), source: source.into() })
    }
}
