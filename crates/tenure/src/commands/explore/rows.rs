//! A query's rows as a table for the terminal, or as CSV.

use tenure_query::{Rows, Value};
use unicode_width::UnicodeWidthStr;

use crate::text::{FAINT, printable};

/// A longer cell is printed whole, but does not widen its column.
const WIDEST_COLUMN: usize = 80;

pub fn table(answer: &Rows) -> String {
    let shown = |value: &Value| match value {
        Value::Null => "NULL".to_owned(),
        _ => printable(&value.to_string()).into_owned(),
    };
    let heading: Vec<_> = answer.columns.iter().map(|name| printable(name).into_owned()).collect();
    let rows: Vec<Vec<_>> = answer.rows.iter().map(|row| row.iter().map(shown).collect()).collect();
    let layout = |column: usize| {
        let widths = rows.iter().chain([&heading]).map(|row| row[column].width());
        let has_text = answer.rows.iter().any(|row| matches!(row[column], Value::Text(_)));
        (widths.max().unwrap_or(0).min(WIDEST_COLUMN), has_text)
    };
    let layouts: Vec<_> = (0..heading.len()).map(layout).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&layouts).map(|(cell, &(width, has_text))| {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if has_text { format!("{cell}{padding}") } else { padding + cell }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let body: String = rows.iter().map(|row| line(row) + "\n").collect();
    format!("{FAINT}{}{FAINT:#}\n{body}", line(&heading))
}

pub fn csv(answer: &Rows) -> String {
    let cell = |value: &Value| match value {
        Value::Text(text) => csv_text(text),
        _ => value.to_string(),
    };
    let heading: Vec<_> = answer.columns.iter().map(|name| csv_text(name)).collect();
    let rows = answer.rows.iter().map(|row| row.iter().map(cell).collect());
    std::iter::once(heading).chain(rows).map(|cells: Vec<_>| cells.join(",") + "\n").collect()
}

/// Text that neither a spreadsheet nor a terminal acts on.
fn csv_text(text: &str) -> String {
    // Some spreadsheets split at semicolons, inside quotes too.
    let guarded = printable(text).split(';').map(without_formula).collect::<Vec<_>>().join(";");
    let needs_quotes = guarded.is_empty() || guarded.contains([',', '"', ';']);
    if needs_quotes { format!("\"{}\"", guarded.replace('"', "\"\"")) } else { guarded }
}

fn without_formula(text: &str) -> String {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
    let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text_in_csv() {
        for (text, cell) in [
            ("java.lang.String", "java.lang.String"),
            ("", "\"\""),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("a;-2", "\"a;'-2\""),
            ("say \"hi\", twice", "\"say \"\"hi\"\", twice\""),
            ("\t=1\n\u{1b}[2J", "\\t=1\\n\\u{1b}[2J"),
        ] {
            assert_eq!(super::csv_text(text), cell);
        }
    }
}
