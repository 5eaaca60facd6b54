//! Series over time, drawn in block characters.

use std::ops::Range;

use tenure_session::gc::{Column, columns, place};

use crate::text::{FAINT, NOTICE};

const WIDTH: usize = 66;
const LABEL_WIDTH: usize = 10;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct Chart<'a> {
    pub span: Range<f64>,
    pub height: usize,
    pub label: &'a dyn Fn(f64) -> String,
    /// Whether a value holds until the next.
    pub continuous: bool,
}

impl Chart<'_> {
    /// Bars are medians and dots the highest. One spike must not flatten all else, so it is cut.
    pub fn draw(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let mut columns = columns(points, &self.span, WIDTH);
        let last = columns.iter().rposition(Option::is_some).filter(|_| self.continuous);
        for number in 1..last.unwrap_or(0) {
            columns[number] = columns[number].or(columns[number - 1]);
        }
        let highest = |of: fn(&Column) -> f64| columns.iter().flatten().map(of).fold(0.0, f64::max);
        let top = highest(|column| column.most.1).min(2.0 * highest(|column| column.median.1));
        let eighths =
            |value: f64| ((value / top * (8 * self.height) as f64).round() as usize).max(1);
        let mut text = String::new();
        for row in (0..self.height).rev() {
            let cell = |column: &Option<Column>| {
                let Some(Column { median, most, .. }) = column else { return ' ' };
                match eighths(median.1).saturating_sub(8 * row).min(8) {
                    0 if most.1 > top && row + 1 == self.height => '↑',
                    0 if (eighths(most.1) - 1) / 8 == row => '·',
                    filled => EIGHTHS[filled],
                }
            };
            let label = if row + 1 == self.height { (self.label)(top) } else { String::new() };
            let bars: String = columns.iter().map(cell).collect();
            text += &format!("{FAINT}{label:>LABEL_WIDTH$} │{FAINT:#}{}\n", bars.trim_end());
        }
        text
    }

    /// The axis of time, with a mark at each shift.
    pub fn axis(&self, marks: impl Iterator<Item = f64>, tick: impl Fn(f64) -> String) -> String {
        let mut line = vec!["─".to_owned(); WIDTH];
        for at_s in marks {
            line[place(&self.span, WIDTH, at_s)] = format!("{FAINT:#}{NOTICE}▲{NOTICE:#}{FAINT}");
        }
        let Range { start, end } = self.span;
        let [start, middle, end] = [start, start.midpoint(end), end].map(tick);
        let (third, line, blank) = (WIDTH / 3, line.concat(), "");
        format!(
            "{FAINT}{:>LABEL_WIDTH$} └{line}\n\
             {blank:LABEL_WIDTH$}  {start:<third$}{middle:^third$}{end:>third$}{FAINT:#}\n",
            0
        )
    }
}
