//! The sentences and rows that the terminal and the page share.

use std::time::{Duration, UNIX_EPOCH};

use tenure_logs::gc::{Clock, LiveShift, LiveSize, PauseShift, PauseStats};
use tenure_profile::Frame;

use super::recording::Coincidence;
use super::report::{GcReport, Shift};
use tenure_words::{bytes, count, counted};

pub const KIND_HEADINGS: [&str; 7] =
    ["Pause", ">Count", ">Median", ">p90", ">p99", ">Longest", ">Total"];
pub const PAUSE_HEADINGS: [&str; 4] = [">Pause", "At", "Kind", "Cause"];

/// A shift in words.
pub struct Finding {
    pub at_s: f64,
    pub headline: String,
    pub details: Vec<String>,
}

/// Three significant digits, where the log has them.
pub fn millis(ms: f64) -> String {
    match ms {
        10_000.0.. => format!("{:.1} s", ms / 1000.0),
        100.0.. => format!("{ms:.0} ms"),
        10.0.. => format!("{ms:.1} ms"),
        1.0.. => format!("{ms:.2} ms"),
        _ => format!("{ms:.3} ms"),
    }
}

fn length(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        3600.. => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
        120.. => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{seconds:.1} s"),
    }
}

/// As the JVM prints it, without the fraction: `2026-01-31T12:00:00+0100`.
fn local_date(local_s: f64, zone_s: i32) -> String {
    let time = UNIX_EPOCH + Duration::from_secs_f64(local_s);
    let date = humantime::format_rfc3339_seconds(time).to_string();
    if zone_s == 0 {
        return date;
    }
    let (sign, minutes) = (if zone_s < 0 { '-' } else { '+' }, zone_s.abs() / 60);
    format!("{}{sign}{:02}{:02}", date.trim_end_matches('Z'), minutes / 60, minutes % 60)
}

impl GcReport<'_> {
    pub fn title(&self) -> String {
        let pauses = counted(self.summary.all.count as u64, "pause", "pauses");
        let during = self.summary.duration_s.map(|s| format!(" in {}", length(s)));
        format!("{}: {pauses}{}", self.collector.unwrap_or("GC"), during.unwrap_or_default())
    }

    /// For an axis.
    pub fn tick(&self, at_s: f64) -> String {
        let span = self.timeline.span();
        match (self.clock, span.end - span.start) {
            (Clock::None, _) => format!("pause {at_s:.0}"),
            (_, ..100.0) => format!("{at_s:.1} s"),
            _ => format!("{at_s:.0} s"),
        }
    }

    /// As one would search the log for it.
    pub fn moment(&self, at_s: f64) -> String {
        let zone_s = self.timeline.zone_s.unwrap_or(0);
        let local_s = self.epoch_s.map(|epoch_s| epoch_s + at_s + f64::from(zone_s));
        let date = local_s.filter(|s| (0.0..1e11).contains(s)).map(|s| local_date(s, zone_s));
        match (self.clock, date) {
            (Clock::None, _) => self.tick(at_s),
            (_, Some(date)) => format!("{at_s:.1} s ({date})"),
            (_, None) => format!("{at_s:.1} s"),
        }
    }

    pub fn facts(&self) -> Vec<[String; 2]> {
        let summary = &self.summary;
        let paused = millis(summary.all.total_ms);
        let stalls = |stalls: &PauseStats| {
            let (total, longest) = (millis(stalls.total_ms), millis(stalls.max_ms.unwrap_or(0.0)));
            format!("{}, {total} in all, the longest {longest}", count(stalls.count as u64))
        };
        let facts = [
            (
                "Throughput",
                summary.throughput.map(|t| format!("{:.2}% ({paused} paused)", 100.0 * t)),
            ),
            (
                "Allocation",
                summary.allocation_bytes_per_s.map(|b| format!("{}/s", bytes(b as u64))),
            ),
            ("Live size", self.live.as_ref().map(live_size)),
            ("Thread stalls", summary.stalls.as_ref().map(stalls)),
        ];
        facts.into_iter().filter_map(|(name, fact)| Some([name.to_owned(), fact?])).collect()
    }

    pub fn kind_rows(&self) -> Vec<[String; 7]> {
        let all = (self.summary.kinds.len() > 1).then_some(&self.summary.all);
        let row = |stats: &PauseStats| {
            let [p50, p90, p99, max] = [stats.p50_ms, stats.p90_ms, stats.p99_ms, stats.max_ms]
                .map(|ms| ms.map(millis).unwrap_or_default());
            let kind = stats.kind.as_deref().unwrap_or("All").to_owned();
            [kind, count(stats.count as u64), p50, p90, p99, max, millis(stats.total_ms)]
        };
        self.summary.kinds.iter().chain(all).map(row).collect()
    }

    pub fn longest_rows(&self) -> Vec<[String; 4]> {
        let rows = self.longest.iter().map(|pause| {
            let cause = pause.cause.as_deref().unwrap_or_default().to_owned();
            [millis(pause.ms), self.moment(pause.at_s), pause.kind.to_string(), cause]
        });
        rows.collect()
    }

    /// In order of time.
    pub fn findings(&self) -> Vec<Finding> {
        let pauses = self.shifts.iter().map(|shift| self.pause_finding(shift));
        let live = self.live_shifts.iter().map(|shift| self.live_finding(shift));
        let mut findings: Vec<_> = pauses.chain(live).collect();
        findings.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        findings
    }

    pub fn no_findings(&self) -> &'static str {
        match self.summary.all.count {
            ..16 => "Too few pauses to look for a shift.",
            _ => "No shift in pauses or live size.",
        }
    }

    pub fn unknown_heading(&self) -> String {
        let (all, shown) = (self.unknown_lines.count, self.unknown_lines.first.len());
        let first = if all > shown as u64 { format!(", the first {shown}") } else { String::new() };
        format!("Not understood ({}{first})", counted(all, "line", "lines"))
    }

    fn pause_finding(&self, shift: &Shift<PauseShift>) -> Finding {
        let PauseShift { at_s, before_ms, after_ms, kind, gradual, phases, .. } = &shift.change;
        let what = match kind {
            Some(_) if self.summary.kinds.len() == 1 => "pauses".to_owned(),
            Some(kind) => format!("{kind} pauses"),
            None => "the mix of kinds changed, and pauses".to_owned(),
        };
        let (when, verb) = match (gradual, after_ms > before_ms) {
            (true, _) => ("Around", "drifted"),
            (false, true) => ("At", "rose"),
            (false, false) => ("At", "fell"),
        };
        let from_to = |from, to| format!("from {} to {}", millis(from), millis(to));
        let phases =
            phases.iter().map(|p| format!("{} went {}", p.name, from_to(p.before_ms, p.after_ms)));
        let change = from_to(*before_ms, *after_ms);
        Finding {
            at_s: *at_s,
            headline: format!("{when} {} {what} {verb} {change}", self.moment(*at_s)),
            details: phases.chain(shift.coincides_with.iter().flat_map(coincidence)).collect(),
        }
    }

    fn live_finding(&self, shift: &Shift<LiveShift>) -> Finding {
        let LiveShift { at_s, before_bytes, after_bytes, .. } = shift.change;
        let verb = if after_bytes > before_bytes { "rose" } else { "fell" };
        let (at, from, to) = (self.moment(at_s), bytes(before_bytes), bytes(after_bytes));
        Finding {
            at_s,
            headline: format!("At {at} the live size {verb} from {from} to {to}"),
            details: shift.coincides_with.iter().flat_map(coincidence).collect(),
        }
    }
}

fn coincidence(Coincidence { window_s, huge_arrays, sites }: &Coincidence) -> Vec<String> {
    if huge_arrays.is_empty() && sites.is_empty() {
        return vec!["No allocation site or huge array grew at that time.".into()];
    }
    let from =
        |origin: Option<&Frame>| origin.map(|frame| format!(" from {frame}")).unwrap_or_default();
    let arrays = huge_arrays.iter().map(|array| {
        let earlier = array.earlier_bytes.map_or("none seen".into(), bytes);
        let (class, size, at_s) = (&array.class, bytes(array.bytes), array.at_s);
        format!(
            "  one {class} of {size} at {at_s:.1} s{} (before: {earlier})",
            from(array.origin.as_ref())
        )
    });
    let sites = sites.iter().map(|site| {
        let [old, new] =
            [site.old_bytes, site.new_bytes].map(|n| bytes((n as f64 / window_s) as u64));
        format!("  {} at {new}/s{} (before: {old}/s)", site.class, from(site.origin()))
    });
    let heading = "Allocated at about the same time (a coincidence in time, not proof of a cause):";
    [heading.to_owned()].into_iter().chain(arrays).chain(sites).collect()
}

fn live_size(live: &LiveSize) -> String {
    let mut text = match live.points.len() {
        1 => bytes(live.last_bytes),
        _ => format!("{} at first, {} at last", bytes(live.first_bytes), bytes(live.last_bytes)),
    };
    let seconds = live.points.last().zip(live.points.first()).map_or(0.0, |(a, b)| a.at_s - b.at_s);
    // A rate per hour from a minute of log would be a prophecy.
    let (unit, unit_s) = match seconds {
        3600.0.. => ("h", 3600.0),
        60.0.. => ("min", 60.0),
        _ => ("s", 1.0),
    };
    match live.bytes_per_s {
        Some(rate) if (rate * seconds).abs() < 0.05 * live.last_bytes as f64 => {
            text += "; no steady trend"
        }
        Some(rate) => {
            let verb = if rate > 0.0 { "growing" } else { "shrinking" };
            text += &format!("; {verb} by {}/{unit}", bytes((rate.abs() * unit_s) as u64));
        }
        None => {}
    }
    if live.upper_bound {
        text += " (old garbage included)";
    }
    text
}
