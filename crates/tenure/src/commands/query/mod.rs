//! `tenure query`

mod rows;

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::Args;
use tenure_analysis::Window;
use tenure_session::UsageError;

use self::rows::{Format, Printer};
use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::count;

const TEXT_ROWS: usize = 1000;

#[derive(Args)]
pub struct Query {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// One SELECT statement, in SQLite's dialect
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// Print CSV
    #[arg(long)]
    csv: bool,
    /// Print at most this many rows; 0 is all [default: 1000, or all with --json or --csv]
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Query {
    pub fn run(self, global: &Global) -> Result<()> {
        if self.csv && global.json {
            bail!(UsageError("choose one of --csv and --json".to_owned()));
        }
        let (format, usual_limit) = match (self.csv, global.json) {
            (true, _) => (Format::Csv, usize::MAX),
            (_, true) => (Format::Json, usize::MAX),
            _ => (Format::Table, TEXT_ROWS),
        };
        let limit = self.limit.unwrap_or(usual_limit);
        let dump = global.session().open_heap(&self.source, &self.heap.options())?;
        let mut printer = Printer::new(format);
        let answer = dump.inspect(&global.session().task(), |inspector| {
            // After a damaged index is rebuilt, the query runs again and goes on where it stopped.
            let window = Window { offset: printer.rows(), limit: limit - printer.rows() };
            // Ctrl-C ends the process, which cancels the query.
            tenure_query::stream(inspector, &self.sql, window, |columns, row| {
                anyhow::Ok(printer.add(columns, row)?)
            })
        })?;
        let (outcome, mut caveats) = (answer.result, answer.caveats);
        caveats.warnings.extend_from_slice(&outcome.warnings);
        output::warn_of(&caveats);
        printer.finish(&outcome, &caveats)?;
        if outcome.truncated && self.limit.is_none() {
            let shown = count(printer.rows() as u64);
            output::tell(&format!(
                "These are the first {shown} rows; --limit or --csv gives more."
            ));
        }
        Ok(())
    }
}
