//! A heap's tables as Parquet files.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_query::Exported;

use super::HeapOptions;
use crate::files::file_name;
use crate::{Answer, Session, UsageError};

#[derive(Serialize, JsonSchema)]
pub struct ExportedTables {
    pub output: String,
    /// What the `dump` column says.
    pub dump: String,
    pub tables: Vec<Exported>,
}

impl Session {
    pub fn export_heap(
        &self,
        source: &OsStr,
        reading: &HeapOptions,
        folder: &Path,
        tag: Option<&str>,
    ) -> Result<Answer<ExportedTables>> {
        let message = format!("{} is a file; a heap is exported to a folder", folder.display());
        ensure!(folder.is_dir() || !folder.exists(), UsageError(message));
        self.open_heap(source, reading)?.inspect(&self.task(), |inspector| {
            // Across a fleet, most files have the same name.
            let usual = || format!("{}@{}", file_name(source), inspector.heap.census().unix_millis);
            let dump = tag.map_or_else(usual, str::to_owned);
            let tables = tenure_query::export(inspector, &dump, folder)?;
            Ok(ExportedTables { output: folder.to_string_lossy().into_owned(), dump, tables })
        })
    }
}
