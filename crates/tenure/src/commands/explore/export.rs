//! `tenure export SOURCE -o DIR`

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use tenure_query::Exported;

use super::files::file_name;
use crate::commands::Global;
use crate::commands::heap::HeapArgs;
use crate::exit::UsageError;
use crate::output;
use crate::text::{Table, bytes, count, printable};

#[derive(Args)]
pub struct TableArgs {
    /// For a heap: what the `dump` column says [default: the file's name and the dump's time]
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Serialize)]
struct Answer {
    output: String,
    dump: String,
    tables: Vec<Exported>,
}

impl TableArgs {
    pub fn export(&self, source: &OsStr, folder: &Path, global: &Global) -> Result<()> {
        if folder.exists() && !folder.is_dir() {
            bail!(UsageError(format!(
                "{} is a file; a heap is exported to a folder",
                folder.display()
            )));
        }
        let (answer, caveats) = self.heap.open(source, global)?.ask(|inspector, progress| {
            // Across a fleet, most files have the same name.
            let usual = || format!("{}@{}", file_name(source), inspector.heap.census().unix_millis);
            let dump = self.tag.clone().unwrap_or_else(usual);
            let tables = tenure_query::export(inspector, &dump, folder, progress)?;
            Ok(Answer { output: folder.to_string_lossy().into_owned(), dump, tables })
        })?;
        output::print(global, &answer, &caveats, text)
    }
}

fn text(answer: &Answer) -> String {
    let mut table = Table::new(["File", ">Rows", ">Size"]).indented(2);
    for Exported { name, rows, bytes: size, .. } in &answer.tables {
        table.row([format!("{name}.parquet"), count(*rows), bytes(*size)]);
    }
    format!("Wrote {}, tagged {}\n{table}", printable(&answer.output), printable(&answer.dump))
}
