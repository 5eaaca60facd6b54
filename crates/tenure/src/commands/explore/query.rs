//! `tenure query`

use std::ffi::OsString;
use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use tenure_analysis::browse::Window;

use super::rows;
use crate::commands::Global;
use crate::commands::heap::{HeapArgs, SOURCE_HELP};
use crate::exit::UsageError;
use crate::output;
use crate::text::count;

const TEXT_ROWS: usize = 1000;

pub const HELP: &str = "\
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
  instance_of(id, 'a.Class')  object('Class.staticField')

Example:
  tenure query heap.hprof \"SELECT id, size(id) FROM instances('java.util.HashMap') ORDER BY 2 DESC LIMIT 5\"";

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
    /// Print at most this many rows [default: 1000, or all with --json or --csv]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Query {
    pub fn run(self, global: &Global) -> Result<()> {
        if self.csv && global.json {
            bail!(UsageError("choose one of --csv and --json".to_owned()));
        }
        let usual = if self.csv || global.json { usize::MAX } else { TEXT_ROWS };
        let window = Window::first(self.limit.unwrap_or(usual));
        let dump = self.heap.open(&self.source, global)?;
        // Ctrl-C ends the process, which cancels the query.
        let (answer, caveats) = dump.ask(|inspector, _| {
            Ok(tenure_query::query(inspector, &self.sql, window, &|| false)?)
        })?;
        if self.csv {
            caveats.warnings.iter().for_each(|warning| output::warn(warning));
            std::io::stdout().lock().write_all(rows::csv(&answer).as_bytes())?;
        } else {
            output::print(global, &answer, &caveats, rows::table)?;
        }
        if answer.truncated && self.limit.is_none() {
            let shown = count(answer.rows.len() as u64);
            output::tell(&format!(
                "These are the first {shown} rows; --limit or --csv gives more."
            ));
        }
        Ok(())
    }
}
