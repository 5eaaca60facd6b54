//! `tenure cache`

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Subcommand;
use serde::Serialize;

use crate::cache::{Cache, Entry};
use crate::commands::Global;
use crate::output::{self, Caveats};
use crate::text::{Table, bytes, counted, printable};

#[derive(Subcommand, PartialEq, Eq)]
pub enum CacheCommand {
    /// List the indexes and dumps that are kept
    List {
        /// List at most this many, the newest first
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Remove them all
    Clear,
}

#[derive(Serialize)]
struct Listing {
    folder: String,
    bytes: u64,
    /// What is there, or what was removed.
    entries: Vec<Entry>,
}

impl CacheCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let cache = Cache::locate(global)?;
        cache.trim();
        let mut entries = cache.entries();
        if self == CacheCommand::Clear {
            for entry in &entries {
                entry
                    .remove()
                    .with_context(|| format!("cannot remove {}", entry.path.display()))?;
            }
        }
        let (files, size) = (entries.len() as u64, entries.iter().map(|entry| entry.bytes).sum());
        if let CacheCommand::List { limit: Some(limit) } = self {
            entries.truncate(limit);
        }
        let listing = Listing { folder: cache.root().display().to_string(), bytes: size, entries };
        output::print(global, &listing, &Caveats::default(), |listing| {
            let total = format!("{} in {}", bytes(listing.bytes), counted(files, "file", "files"));
            match self {
                CacheCommand::Clear => {
                    format!("Removed {total} from {}\n", printable(&listing.folder))
                }
                CacheCommand::List { .. } => format!(
                    "{}{total}, in {}\n",
                    table(&listing.entries),
                    printable(&listing.folder)
                ),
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
