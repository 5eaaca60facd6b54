//! Why a JVM's memory could not be understood.

use std::fmt;

use crate::Address;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Unreadable(Address),
    /// The JVM does not export this symbol, field, type or constant.
    Missing(String),
    /// The memory does not hold what the tables promise.
    Damaged {
        what: &'static str,
        at: Address,
    },
    /// The JVM is in a mode or a state that cannot be read.
    Unsupported(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Unreadable(at) => write!(out, "the JVM's memory at {at} cannot be read"),
            Error::Missing(name) => write!(out, "this JVM does not export {name}"),
            Error::Damaged { what, at } => write!(out, "the JVM's {what} at {at} is damaged"),
            Error::Unsupported(why) => out.write_str(why),
        }
    }
}

impl std::error::Error for Error {}
