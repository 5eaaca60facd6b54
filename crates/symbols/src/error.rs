//! Why a file cannot be used, and why an address has no line.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot write the index {}: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("{} is not a usable ELF program, library or debug file: {reason}", path.display())]
    Format { path: PathBuf, reason: String },
    #[error("{} is of another build (build id {found}, wanted {wanted})", path.display())]
    OtherBuild { path: PathBuf, found: String, wanted: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Unresolved {
    #[error("not in the file's code; an address in a process needs its load address taken off")]
    OutsideCode,
    #[error("no debug information was found")]
    NoDebugInfo,
    #[error("the debug information has no line there (padding, stubs, or code built without -g)")]
    NotCovered,
    #[error("the debug information is damaged: {0}")]
    Damaged(String),
}

impl From<gimli::Error> for Unresolved {
    fn from(error: gimli::Error) -> Self {
        Unresolved::Damaged(error.to_string())
    }
}
