//! A heap as tables: read-only SQL over its index, and the same tables as Parquet.

mod catalog;
mod export;
mod functions;
mod graph;
mod sqlite;
mod table;
mod value;

use std::path::PathBuf;

use serde::Serialize;

pub use export::{Exported, export};
pub use sqlite::query;
pub use value::Value;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// There are rows past the limit.
    pub truncated: bool,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    Sql(String),
    #[error("the heap is read-only; give one SELECT statement")]
    NotASelect,
    #[error("the query was cancelled")]
    Cancelled,
    #[error("{} holds the tables of {dump}; give each dump a folder of its own", folder.display())]
    Occupied { folder: PathBuf, dump: String },
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: std::io::Error },
}
