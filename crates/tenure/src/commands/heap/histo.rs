//! `tenure histo`

use std::collections::HashMap;
use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::histogram::Histogram;

use super::open::{HeapArgs, SOURCE_HELP};
use super::words::{self, Page};
use crate::commands::Global;
use crate::output;
use crate::text::{Table, bytes, count, counted, percent};

const TEXT_ROWS: usize = 30;

#[derive(Args)]
pub struct Histo {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// Count only reachable objects, and add what each class retains
    #[arg(long)]
    live: bool,
    /// List at most this many classes [default: 30, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Histo {
    pub fn run(self, global: &Global) -> Result<()> {
        let dump = self.heap.open(&self.source, global)?;
        let (mut histogram, caveats) = match self.live {
            true => dump.ask(|inspector, _| Ok(Histogram::live(inspector.heap)))?,
            false => dump.census().map(|(census, caveats)| (Histogram::all(&census), caveats))?,
        };
        let rows = histogram.classes.len() as u64;
        histogram.classes.truncate(self.limit.unwrap_or(if global.json {
            usize::MAX
        } else {
            TEXT_ROWS
        }));
        output::print(global, &histogram, &caveats, |histogram| {
            text(histogram, rows, Page::new(&caveats))
        })
    }
}

fn text(histogram: &Histogram, rows: u64, mut page: Page) -> String {
    let mut namesakes = HashMap::<&str, usize>::new();
    histogram.classes.iter().for_each(|row| *namesakes.entry(&row.name).or_default() += 1);
    let mut table = Table::new([
        ">Shallow",
        ">Share",
        ">Count",
        if histogram.live { ">Retained" } else { "" },
        "Class",
    ]);
    for row in &histogram.classes {
        let name = if namesakes[row.name.as_str()] > 1 {
            format!("{} (loader {})", row.name, row.loader)
        } else {
            row.name.clone()
        };
        let retained = row.retained.map(bytes).unwrap_or_default();
        table.row([
            bytes(row.shallow),
            percent(row.shallow, histogram.reachable_total.unwrap_or(histogram.total_shallow)),
            count(row.count),
            retained,
            name,
        ]);
    }
    page.add(table);
    page.more(0, rows, histogram.classes.len());
    let scope = match histogram.reachable_total {
        Some(total) => format!("of {} that are reachable with the class objects", bytes(total)),
        None => "with any garbage that the dump has".to_owned(),
    };
    let (objects, classes) =
        (counted(histogram.total_count, "object", "objects"), counted(rows, "class", "classes"));
    page.heading(&format!("{} in {objects} of {classes}, {scope}", bytes(histogram.total_shallow)));
    page.faint(&words::layout(&histogram.summary));
    page.finish()
}
