//! The numbers of the charts, which web/gc.js draws. Its `Data` type describes them.

use std::ops::Range;

use serde_json::{Value, json};
use tenure_logs::gc::Clock;
use tenure_words::printable;

use super::report::GcReport;

/// However long the log, a chart has about this many points at most.
const MAX_POINTS: usize = 60_000;
/// A series that is thinned keeps this many of its highest points.
const HIGHEST_KEPT: usize = 100;
const MAX_KINDS: usize = 12;

/// A time in seconds, and a value.
type Point = (f64, f64);

pub fn data(report: &GcReport<'_>, charts: &[Value]) -> Value {
    let span = report.timeline.span();
    json!({
        "numbered": report.clock == Clock::None,
        "epoch_s": report.epoch_s,
        "zone_s": report.timeline.zone_s,
        "span_s": [span.start, span.end],
        "charts": charts,
    })
}

pub fn pause_chart(report: &GcReport<'_>) -> Option<Value> {
    let pauses = &report.timeline.pauses;
    if pauses.is_empty() {
        return None;
    }
    let levels = report.shifts.iter().flat_map(|s| [s.change.before_ms, s.change.after_ms]);
    let ceiling = 2.0 * levels.chain(report.summary.all.p99_ms).fold(0.0, f64::max);
    let kinds = report.summary.kinds.iter().filter_map(|stats| stats.kind.as_deref());
    let kinds: Vec<&str> = kinds.take(MAX_KINDS).collect();
    let mut all = Vec::new();
    for &kind in &kinds {
        let of_kind = pauses.iter().filter(|pause| &*pause.kind == kind);
        let points: Vec<Point> = of_kind.map(|pause| (pause.at_s, pause.ms)).collect();
        all.push(series(kind, "dots", &points, MAX_POINTS / kinds.len()));
    }
    let changes = report.shifts.iter().map(|it| &it.change);
    let shifts: Vec<Value> =
        changes.map(|it| shift(it.at_s, &it.span_s, it.before_ms, it.after_ms)).collect();
    Some(json!({
        "id": "pauses", "unit": "ms", "ceiling": ceiling, "series": all, "shifts": shifts,
    }))
}

pub fn heap_chart(report: &GcReport<'_>) -> Option<Value> {
    let heap = &report.timeline.heap;
    let live = report.live.as_ref().filter(|_| heap.len() > 1)?;
    let live: Vec<Point> = live.points.iter().map(|point| (point.at_s, point.value)).collect();
    let used: Vec<Point> = heap.iter().map(|sample| (sample.at_s, sample.used as f64)).collect();
    let all = [
        series("Live size", "line", &live, MAX_POINTS / 2),
        series("In use after a collection", "thin_line", &used, MAX_POINTS / 2),
    ];
    let changes = report.live_shifts.iter().map(|it| &it.change);
    let shifts: Vec<Value> = changes
        .map(|it| shift(it.at_s, &it.span_s, it.before_bytes as f64, it.after_bytes as f64))
        .collect();
    Some(json!({ "id": "heap", "unit": "bytes", "ceiling": null, "series": all, "shifts": shifts }))
}

fn series(name: &str, shape: &str, points: &[Point], limit: usize) -> Value {
    let rounded = |number: f64| (number * 1e3).round() / 1e3;
    let kept: Vec<[f64; 2]> =
        thin(points, limit).into_iter().map(|(at_s, value)| [at_s, value].map(rounded)).collect();
    let (name, thinned) = (printable(name).to_string(), kept.len() < points.len());
    json!({ "name": name, "shape": shape, "points": kept, "thinned": thinned })
}

fn shift(at_s: f64, span: &Range<f64>, before: f64, after: f64) -> Value {
    json!({ "at_s": at_s, "span_s": [span.start, span.end], "before": before, "after": after })
}

/// An even sample keeps the shape of a distribution. The least, the median and the most of each
/// stretch of time would draw it as three bands.
fn thin(points: &[Point], limit: usize) -> Vec<Point> {
    if points.len() <= limit.max(HIGHEST_KEPT) {
        return points.to_vec();
    }
    let mut values: Vec<f64> = points.iter().map(|point| point.1).collect();
    let high = *values.select_nth_unstable_by(HIGHEST_KEPT, |a, b| b.total_cmp(a)).1;
    // A fixed stride could fall in step with a cycle of the collector. The golden ratio never does.
    let share = limit as f64 / points.len() as f64;
    let is_sampled = |index: usize| (index as f64 * 0.618_033_988_749_895).fract() < share;
    let kept = points.iter().enumerate().filter(|(index, it)| is_sampled(*index) || it.1 > high);
    kept.map(|(_, point)| *point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_distribution_and_the_highest_point() {
        let mut points: Vec<Point> =
            (0..100_000_u32).map(|at| (f64::from(at), f64::from(at % 10))).collect();
        points[777].1 = 500.0;
        let kept = thin(&points, 10_000);
        assert!(kept.contains(&(777.0, 500.0)));
        for value in (0..10_u32).map(f64::from) {
            let count = kept.iter().filter(|point| point.1 == value).count();
            assert!((950..1050).contains(&count), "{count} of {value}");
        }
    }
}
