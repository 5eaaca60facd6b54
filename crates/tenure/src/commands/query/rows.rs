//! Prints a query's rows as they come: as a table for the terminal, as CSV or as JSON.

use std::io::{self, Write};

use serde::Serialize;
use tenure_query::{Outcome, Value};
use tenure_session::{Caveats, SCHEMA_VERSION};
use unicode_width::UnicodeWidthStr;

use crate::text::{FAINT, csv_text, printable};

/// A longer cell is printed whole, but does not widen its column.
const MAX_COLUMN_WIDTH: usize = 80;
/// Rows are printed in batches of this size. So a query that fails early prints none, and the first
/// batch gives a table its widths.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Csv,
    Json,
}

pub struct Printer {
    format: Format,
    batch: Vec<Vec<Value>>,
    batch_bytes: usize,
    printed: usize,
    layouts: Vec<Layout>,
}

/// How a table shows a column.
struct Layout {
    width: usize,
    is_left_aligned: bool,
}

/// The keys of the JSON result that are known only after the last row.
#[derive(Serialize)]
struct JsonEnd<'a> {
    truncated: bool,
    #[serde(flatten)]
    caveats: &'a Caveats,
}

impl Printer {
    pub fn new(format: Format) -> Printer {
        Printer { format, batch: Vec::new(), batch_bytes: 0, printed: 0, layouts: Vec::new() }
    }

    /// How many rows it has been given.
    pub fn rows(&self) -> usize {
        self.printed + self.batch.len()
    }

    pub fn add(&mut self, columns: &[String], row: Vec<Value>) -> io::Result<()> {
        if self.batch_bytes >= BATCH_BYTES {
            self.print_batch(columns)?;
        }
        self.batch_bytes += size_of_val(&row) + row.iter().map(Value::bytes).sum::<usize>();
        self.batch.push(row);
        Ok(())
    }

    pub fn finish(&mut self, outcome: &Outcome, caveats: &Caveats) -> io::Result<()> {
        self.print_batch(&outcome.columns)?;
        if let Format::Json = self.format {
            let end = JsonEnd { truncated: outcome.truncated, caveats };
            let end = serde_json::to_string_pretty(&end)?;
            // These keys join the object that the first batch opened.
            writeln!(io::stdout(), "\n  ],{}", end.trim_start_matches('{'))?;
        }
        Ok(())
    }

    fn print_batch(&mut self, columns: &[String]) -> io::Result<()> {
        match self.format {
            Format::Table => anstream::stdout().lock().write_all(self.table(columns).as_bytes())?,
            Format::Csv => io::stdout().lock().write_all(self.csv(columns).as_bytes())?,
            Format::Json => io::stdout().lock().write_all(&self.json(columns)?)?,
        }
        self.printed += self.batch.len();
        self.batch.clear();
        self.batch_bytes = 0;
        Ok(())
    }

    fn table(&mut self, columns: &[String]) -> String {
        let shown = |value: &Value| match value {
            Value::Null => "NULL".to_owned(),
            _ => printable(&value.to_string()).into_owned(),
        };
        let rows: Vec<Vec<_>> =
            self.batch.iter().map(|row| row.iter().map(shown).collect()).collect();
        let mut text = String::new();
        if self.printed == 0 {
            let heading: Vec<_> = columns.iter().map(|name| printable(name).into_owned()).collect();
            let layout = |column: usize| {
                let widths = rows.iter().chain([&heading]).map(|row| row[column].width());
                Layout {
                    width: widths.max().unwrap_or(0).min(MAX_COLUMN_WIDTH),
                    is_left_aligned: self
                        .batch
                        .iter()
                        .any(|row| matches!(row[column], Value::Text(_))),
                }
            };
            self.layouts = (0..heading.len()).map(layout).collect();
            text = format!("{FAINT}{}{FAINT:#}\n", self.table_line(&heading));
        }
        text.extend(rows.iter().map(|row| self.table_line(row) + "\n"));
        text
    }

    fn table_line(&self, row: &[String]) -> String {
        let cells = row.iter().zip(&self.layouts).map(|(cell, layout)| {
            let padding = " ".repeat(layout.width.saturating_sub(cell.width()));
            if layout.is_left_aligned { format!("{cell}{padding}") } else { padding + cell }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }

    fn csv(&self, columns: &[String]) -> String {
        let cell = |value: &Value| match value {
            Value::Text(text) => csv_text(text),
            _ => value.to_string(),
        };
        let heading =
            (self.printed == 0).then(|| columns.iter().map(|name| csv_text(name)).collect());
        let rows = self.batch.iter().map(|row| row.iter().map(cell).collect());
        heading.into_iter().chain(rows).map(|cells: Vec<_>| cells.join(",") + "\n").collect()
    }

    fn json(&self, columns: &[String]) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        if self.printed == 0 {
            let columns = serde_json::to_string(columns)?;
            write!(
                text,
                "{{\n  \"schema\": {SCHEMA_VERSION},\n  \"columns\": {columns},\n  \"rows\": ["
            )?;
        }
        for (number, row) in (self.printed..).zip(&self.batch) {
            write!(text, "{}\n    ", if number == 0 { "" } else { "," })?;
            serde_json::to_writer(&mut text, row)?;
        }
        Ok(text)
    }
}
