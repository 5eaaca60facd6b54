//! `tenure histo`

use std::collections::HashMap;
use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::histogram::{Histogram, HistogramQuestion};

use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted, objects, percent};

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
        let dump = global.session().open_heap(&self.source, &self.heap.options())?;
        let question = HistogramQuestion::default();
        let window = Window::first(global.rows(self.limit, TEXT_ROWS));
        let answer = match self.live {
            true => dump.ask(&question, window)?,
            false => dump.census(&question, window)?,
        };
        output::print(global, &answer, |histogram| text(histogram, Screen::new(&answer.caveats)))
    }
}

fn text(histogram: &Histogram, mut screen: Screen) -> String {
    let rows = histogram.total_rows;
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
    screen.add(table);
    screen.more(0, rows, histogram.classes.len());
    let scope = match histogram.reachable_total {
        Some(total) => format!("of {} that are reachable with the class objects", bytes(total)),
        None => "with any garbage that the dump has".to_owned(),
    };
    let (total, classes) =
        (counted(histogram.total_count, "object", "objects"), counted(rows, "class", "classes"));
    screen.heading(&format!("{} in {total} of {classes}, {scope}", bytes(histogram.total_shallow)));
    screen.faint(&objects::layout(&histogram.summary));
    screen.finish()
}
