//! Reads and writes HPROF records, plain or compressed.

pub mod facts;
mod format;
pub mod read;
pub mod write;

pub use format::{
    Class, Field, Frame, Id, IdSize, Root, RootKind, StaticField, Trace, Type, Value,
};
