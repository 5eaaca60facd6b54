//! A heap as tables: read-only SQL over its index, and the same tables as Parquet.

mod catalog;
mod export;
mod functions;
mod graph;
mod names;
mod sqlite;
mod table;
mod value;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::Id;

pub use export::{Exported, export};
pub use names::NameError;
pub use sqlite::{query, stream};
pub use value::Value;

/// The tables and functions, for every face's help.
pub const REFERENCE: &str = "\
Tables:
  objects(id, class, shallow, retained, dominator, class_id)   all that is reachable
  instances('a.Class')                                         the same, for a class and its subclasses
  refs(source, target, field, position, strength)
  entries(id)                                                  position, key and value in a collection or array
  classes(id, name, superclass, loader, count, shallow, retained)
  roots(id, kind, thread, frame)
  threads(id, name, retained, frame)

Functions:
  field(id, 'a.b')  text(id)  value(id)  size(id)  class_of(id)  shallow(id)  retained(id)
  has_field(id, 'a.b')  instance_of(id, 'a.Class')  object('Class.staticField')  x REGEXP 'pattern'";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rows {
    pub rows: Vec<Vec<Value>>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// All of a query's result but its rows.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Outcome {
    pub columns: Vec<String>,
    /// There are rows past the limit.
    pub truncated: bool,
    /// They join the warnings of the answer.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Sql(String),
    #[error("the heap is read-only; give one SELECT statement")]
    NotASelect,
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("the text of {id} is longer than {} MiB, the most for one value with this memory; raise --max-memory, or leave out such texts with `retained < {}`", limit >> 20, limit / 2)]
    TextTooLong { id: Id, limit: usize },
    #[error(
        "a value in the query is too long for the memory allowed; shorten it, or raise --max-memory"
    )]
    ValueTooLong,
    #[error(
        "the query needs more memory than is allowed; check that it ends, select less, or raise --max-memory"
    )]
    OutOfMemory,
    #[error("the query took more than {} MiB of disk in {} to sort or to keep its rows; check that it ends, select less, or name a larger disk with --cache-dir", allowed >> 20, folder.display())]
    OutOfDisk { folder: PathBuf, allowed: u64 },
    #[error("the query was cancelled")]
    Cancelled,
    #[error("{} holds the tables of {dump}; give each dump a folder of its own", folder.display())]
    Occupied { folder: PathBuf, dump: String },
    #[error(transparent)]
    Write(#[from] tenure_files::Error),
}
