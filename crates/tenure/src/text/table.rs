//! Aligned columns.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::{FAINT, printable};

/// A table whose cells are made printable. A heading that starts with `>` aligns its column to the right.
pub struct Table<const N: usize> {
    right_aligned: [bool; N],
    rows: Vec<[String; N]>,
    indent: usize,
}

impl<const N: usize> Table<N> {
    /// With only empty headings, no heading line is printed.
    pub fn new(headings: [&str; N]) -> Self {
        let right_aligned = headings.map(|heading| heading.starts_with('>'));
        Table {
            right_aligned,
            rows: vec![headings.map(|heading| heading.trim_start_matches('>').to_owned())],
            indent: 0,
        }
    }

    pub fn indented(self, indent: usize) -> Self {
        Table { indent, ..self }
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells.map(|cell| printable(&cell).into_owned()));
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; N] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0)
        });
        for (number, row) in self.rows.iter().enumerate() {
            let mut line = " ".repeat(self.indent);
            for (column, cell) in row.iter().enumerate().filter(|(column, _)| widths[*column] > 0) {
                let padding = " ".repeat(widths[column] - cell.width());
                line.extend(if self.right_aligned[column] {
                    [&padding, cell, "  "]
                } else {
                    [cell, &padding, "  "]
                });
            }
            match (number, line.trim_end()) {
                (0, "") => {}
                (0, headings) => writeln!(out, "{FAINT}{headings}{FAINT:#}")?,
                (_, cells) => writeln!(out, "{cells}")?,
            }
        }
        Ok(())
    }
}
