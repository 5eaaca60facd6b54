//! `tenure cache`

use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use tenure_session::Answer;
use tenure_session::cache::{Cache, Entry};

use super::Global;
use crate::output;
use crate::text::{Table, bytes, counted, printable};

#[derive(Subcommand)]
pub enum CacheCommand {
    /// List the indexes and dumps that are kept
    List {
        /// List at most this many, the newest first; 0 is all
        #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
        limit: Option<usize>,
    },
    /// Remove them all
    Clear,
}

impl CacheCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let cache = Cache::locate(&global.session())?;
        let listing = match self {
            CacheCommand::List { limit } => cache.list(limit.unwrap_or(usize::MAX)),
            CacheCommand::Clear => cache.clear()?,
        };
        output::print(global, &Answer::without_caveats(listing), |listing| {
            let (files, folder) =
                (counted(listing.files, "file", "files"), printable(&listing.folder));
            let total = format!("{} in {files}", bytes(listing.bytes));
            match self {
                CacheCommand::Clear => format!("Removed {total} from {folder}\n"),
                CacheCommand::List { .. } => {
                    format!("{}{total}, in {folder}\n", table(&listing.entries))
                }
            }
        })
    }
}

fn table(entries: &[Entry]) -> Table<4> {
    let mut table =
        Table::new(if entries.is_empty() { [""; 4] } else { ["Kind", ">Size", ">Age", "File"] });
    for entry in entries {
        let age = humantime::format_duration(Duration::from_secs(entry.age.as_secs() / 60 * 60));
        table.row([
            format!("{:?}", entry.kind).to_lowercase(),
            bytes(entry.bytes),
            age.to_string(),
            entry.path.display().to_string(),
        ]);
    }
    table
}
