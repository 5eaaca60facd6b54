//! `tenure histo`

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use tenure_analysis::histogram::{Counted, Grouping, Histogram, HistogramQuestion, Order};
use tenure_analysis::{Regex, Window};
use tenure_session::UsageError;

use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted, csv_text, objects, percent};

const TEXT_ROWS: usize = 30;

#[derive(Args)]
pub struct Histo {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// Count only reachable objects, and add what each class retains
    #[arg(long)]
    live: bool,
    /// Count only the objects that are not reachable
    #[arg(long, conflicts_with = "live")]
    unreachable: bool,
    /// Count only the classes with this regular expression somewhere in their name
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<Regex>,
    /// Order the rows; `retained` implies --live
    #[arg(long, value_name = "KEY", value_enum, default_value_t = SortKey::Shallow)]
    sort: SortKey,
    /// Sum the classes of each package, or of each class loader
    #[arg(long, value_name = "GROUP", value_enum, default_value_t = Group::Class)]
    by: Group,
    /// Print CSV, with sizes in bytes
    #[arg(long)]
    csv: bool,
    /// List at most this many rows; 0 is all [default: 30 on a terminal, else all]
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum SortKey {
    #[value(alias = "bytes", alias = "size")]
    Shallow,
    Retained,
    #[value(alias = "instances")]
    Count,
    Name,
}

#[derive(Clone, Copy, ValueEnum)]
enum Group {
    Class,
    Package,
    Loader,
}

impl Histo {
    pub fn run(self, global: &Global) -> Result<()> {
        ensure!(!(self.csv && global.json), UsageError("choose one of --csv and --json".into()));
        let dump = global.session().open_heap(&self.source, &self.heap.options())?;
        let is_for_screen = std::io::stdout().is_terminal() && !self.csv;
        let rows = global.rows(self.limit, if is_for_screen { TEXT_ROWS } else { usize::MAX });
        let question = self.question();
        let answer = dump.histogram(&question, Window::first(rows))?;
        output::print(global, &answer, |histogram| match self.csv {
            true => csv(histogram),
            false => text(histogram, &question, Screen::new(&answer.caveats)),
        })
    }

    fn question(&self) -> HistogramQuestion {
        HistogramQuestion {
            pattern: self.pattern.clone(),
            objects: match self.live || self.sort == SortKey::Retained {
                _ if self.unreachable => Counted::Unreachable,
                true => Counted::Reachable,
                false => Counted::All,
            },
            group: match self.by {
                Group::Class => Grouping::Class,
                Group::Package => Grouping::Package,
                Group::Loader => Grouping::Loader,
            },
            order: match self.sort {
                SortKey::Shallow => Order::Shallow,
                SortKey::Retained => Order::Retained,
                SortKey::Count => Order::Count,
                SortKey::Name => Order::Name,
            },
            ..HistogramQuestion::default()
        }
    }
}

fn csv(histogram: &Histogram) -> String {
    let rows = histogram.classes.iter().map(|row| {
        let retained = row.retained.map(|bytes| bytes.to_string()).unwrap_or_default();
        format!("{},{},{},{},{retained}\n", csv_text(&row.name), row.loader, row.count, row.shallow)
    });
    std::iter::once("name,loader,count,shallow,retained\n".to_owned()).chain(rows).collect()
}

fn text(histogram: &Histogram, question: &HistogramQuestion, mut screen: Screen) -> String {
    let (heading, one, many) = match question.group {
        Grouping::Class => ("Class", "class", "classes"),
        Grouping::Package => ("Package", "package", "packages"),
        Grouping::Loader => ("Loader", "loader", "loaders"),
    };
    let rows = histogram.total_rows;
    let whole = match question.objects {
        Counted::Unreachable => histogram.total_shallow,
        _ => histogram.reachable_total.unwrap_or(histogram.summary.bytes),
    };
    let mut namesakes = HashMap::<&str, usize>::new();
    histogram.classes.iter().for_each(|row| *namesakes.entry(&row.name).or_default() += 1);
    let mut table = Table::new([
        ">Shallow",
        ">Share",
        ">Count",
        if histogram.live { ">Retained" } else { "" },
        heading,
    ]);
    for row in &histogram.classes {
        let name = match (question.group, row.name.as_str()) {
            (Grouping::Package, "") => "(no package)".to_owned(),
            (Grouping::Loader, "") => "(boot loader)".to_owned(),
            (Grouping::Loader, name) => format!("{name} {}", row.loader),
            (_, name) if namesakes[name] > 1 => format!("{name} (loader {})", row.loader),
            (_, name) => name.to_owned(),
        };
        let retained = row.retained.map(bytes).unwrap_or_default();
        table.row([
            bytes(row.shallow),
            percent(row.shallow, whole),
            count(row.count),
            retained,
            name,
        ]);
    }
    screen.add(table);
    screen.more(0, rows, histogram.classes.len());
    let scope = match histogram.reachable_total {
        Some(total) => format!("of {} that are reachable with the class objects", bytes(total)),
        None if question.objects == Counted::Unreachable => "that no root leads to".to_owned(),
        None => "with any garbage that the dump has".to_owned(),
    };
    let (total, classes) =
        (counted(histogram.total_count, "object", "objects"), counted(rows, one, many));
    screen.heading(&format!("{} in {total} of {classes}, {scope}", bytes(histogram.total_shallow)));
    screen.faint(&objects::layout(&histogram.summary));
    screen.finish()
}
