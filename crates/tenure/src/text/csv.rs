//! A cell of CSV.

use super::printable;

/// Text that neither a spreadsheet nor a terminal acts on.
pub fn csv_text(text: &str) -> String {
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
