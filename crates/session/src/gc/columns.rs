//! Cuts a series over time into the columns of a chart.

use std::ops::Range;

/// The values that fall into one column, as points of time and value.
#[derive(Clone, Copy)]
pub struct Column {
    pub least: (f64, f64),
    pub median: (f64, f64),
    pub most: (f64, f64),
}

/// How far along the span a moment is, from 0 to 1.
fn fraction(span: &Range<f64>, at_s: f64) -> f64 {
    ((at_s - span.start) / (span.end - span.start).max(1e-9)).clamp(0.0, 1.0)
}

pub fn place(span: &Range<f64>, width: usize, at_s: f64) -> usize {
    ((fraction(span, at_s) * width as f64) as usize).min(width - 1)
}

pub fn columns(
    points: impl Iterator<Item = (f64, f64)>,
    span: &Range<f64>,
    width: usize,
) -> Vec<Option<Column>> {
    let mut columns = vec![Vec::new(); width];
    points.for_each(|point| columns[place(span, width, point.0)].push(point));
    let summarise = |mut points: Vec<(f64, f64)>| {
        let order = |a: &(f64, f64), b: &(f64, f64)| a.1.total_cmp(&b.1);
        let least = points.iter().copied().min_by(order)?;
        let most = points.iter().copied().max_by(order)?;
        let middle = points.len() / 2;
        Some(Column { least, most, median: *points.select_nth_unstable_by(middle, order).1 })
    };
    columns.into_iter().map(summarise).collect()
}
