//! Puts the pieces of a log on one axis of time.
//!
//! A piece ends with its file, or where time goes back. Pieces that fit together are one JVM's
//! rotated files, in whatever order they came; those that do not are runs of several JVMs.

use std::ops::Range;

use super::numbers::{self, trailing_decimal};
use super::{GcLog, mixture};
use crate::gc::{Clock, HeapSample, Pause, Timeline};
use crate::input::looks_like_date;

/// Dates and uptimes drift apart, as when the clock is set; a restart moves them further.
const SAME_START_S: f64 = 1.0;
const MIN_LEAP_S: f64 = 60.0;
/// A collection that is called off leaves no line.
const MAX_SKIPPED_IDS: u32 = 2;

/// A line's times, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub uptime: Option<f64>,
    pub wall: Option<f64>,
    /// How far the date is ahead of UTC.
    pub zone_s: Option<i32>,
    /// From an unknown origin.
    pub monotonic: Option<f64>,
}

impl Stamp {
    /// JDK 8 has `2026-01-31T12:00:00.123+0100: 0.217: ` before a bracket, either or both.
    pub fn before_bracket(text: &str) -> Stamp {
        let mut stamp = Stamp::default();
        for word in text.split_ascii_whitespace() {
            let stamped = word.strip_suffix(':');
            if looks_like_date(word) {
                stamp.wall = numbers::date(stamped.unwrap_or(word));
                stamp.zone_s = numbers::zone(stamped.unwrap_or(word));
            } else if stamped.is_some_and(|word| word.contains(['.', ','])) {
                stamp.uptime = stamped.and_then(trailing_decimal).map(|(_, seconds)| seconds);
            }
        }
        stamp
    }
}

#[derive(Default)]
pub struct Piece {
    pub pauses: Vec<Pause>,
    pub heap: Vec<HeapSample>,
    /// The numbers of collections that ran concurrently, perhaps without any pause.
    pub cycles: Vec<u32>,
    span: Option<Range<f64>>,
    pub epoch_s: Option<f64>,
    pub starts_jvm: bool,
}

#[derive(Default)]
pub struct Pieces {
    done: Vec<Piece>,
    current: Piece,
    /// Chosen by the first time in the log, with that time if it is not an uptime.
    clock: Option<(Clock, f64)>,
    zone_s: Option<i32>,
    now_s: f64,
    last_pause_s: f64,
}

impl Pieces {
    pub fn current(&mut self) -> &mut Piece {
        &mut self.current
    }

    pub fn is_fresh(&self) -> bool {
        self.current.span.is_none()
    }

    pub fn cut(&mut self) {
        self.done.push(std::mem::take(&mut self.current));
        self.last_pause_s = f64::NEG_INFINITY;
    }

    pub fn start_jvm(&mut self) {
        if !(self.current.pauses.is_empty() && self.current.heap.is_empty()) {
            self.cut();
        }
        self.current.starts_jvm = true;
    }

    /// Notes that the log covers a line's time, and returns that time.
    pub fn observe(&mut self, stamp: Stamp) -> f64 {
        if let Some(at_s) = self.time_of(stamp) {
            self.now_s = at_s;
            self.zone_s = self.zone_s.or(stamp.zone_s);
            self.current.cover(at_s..at_s);
            self.current.epoch_s = self.current.epoch_s.or(stamp.wall.map(|wall| wall - at_s));
        }
        self.now_s
    }

    /// The same for a pause. One thread logs them all, so their times never go back in one piece.
    pub fn pause_time(&mut self, stamp: Stamp) -> f64 {
        match self.time_of(stamp) {
            Some(at_s) if at_s < self.last_pause_s - 0.01 => self.cut(),
            Some(at_s) if self.is_older_jvm(at_s, stamp) => self.cut(),
            None if self.clock.is_none() => self.now_s += 1.0,
            _ => {}
        }
        self.last_pause_s = self.observe(stamp);
        self.last_pause_s
    }

    /// The uptime leaps ahead while the date goes back. A clock that is set moves only the date.
    fn is_older_jvm(&self, at_s: f64, stamp: Stamp) -> bool {
        let dates = stamp.wall.zip(self.current.epoch_s);
        at_s - self.now_s > MIN_LEAP_S
            && dates.is_some_and(|(wall, epoch)| wall < epoch + self.now_s)
    }

    pub fn add(&mut self, mut pause: Pause) {
        pause.at_s = if self.clock.is_some() { pause.at_s } else { self.now_s };
        self.current.cover(pause.at_s..pause.end_s());
        self.current.pauses.push(pause);
    }

    fn time_of(&mut self, stamp: Stamp) -> Option<f64> {
        let other = stamp.monotonic.or(stamp.wall);
        let first = stamp.uptime.map(|_| (Clock::Uptime, 0.0)).or(other.map(|s| (Clock::Start, s)));
        self.clock = self.clock.or(first);
        match self.clock? {
            (Clock::Uptime, _) => stamp.uptime,
            (_, origin) => Some(other? - origin),
        }
    }

    pub fn assemble(mut self, log: &mut GcLog) {
        self.cut();
        let timeline = &mut log.timeline;
        timeline.clock = self.clock.map_or(Clock::None, |(clock, _)| clock);
        timeline.zone_s = self.zone_s;
        let mut runs = runs(self.done);
        runs.iter_mut().for_each(Piece::sort);
        log.is_mixture = mixture::is_mixture(&runs);
        if runs.len() > 1 {
            let count = runs.len();
            log.warnings
                .push(format!("the log has {count} runs of a JVM, shown one after another"));
        }
        timeline.epoch_s = runs.first().and_then(|run| run.epoch_s);
        let mut missing = 0;
        for mut run in runs {
            let end_s = timeline.covered.last().map(|last| last.end);
            let by_date = run.epoch_s.zip(timeline.epoch_s).map(|(own, first)| own - first);
            let after_the_last = end_s.map(|end_s| end_s - run.span().start);
            let from_zero = if timeline.clock == Clock::Start { -run.span().start } else { 0.0 };
            let by = after_the_last.map_or(from_zero, |least| by_date.unwrap_or(least).max(least));
            if end_s.is_none() {
                timeline.epoch_s = timeline.epoch_s.map(|epoch_s| epoch_s - by);
            }
            run.shift(by);
            missing += run.append_to(timeline);
        }
        if missing > 0 {
            log.partial = true;
            log.warnings
                .push(format!("{missing} collections are missing; is a rotated file left out?"));
        }
        if timeline.clock == Clock::None && !timeline.pauses.is_empty() {
            let advice = "log with the uptime decorator, or with -XX:+PrintGCTimeStamps";
            log.warnings.push(format!("the log has no times, so there are no rates; {advice}"));
        }
    }
}

/// Joins the pieces of each JVM. Runs are in order of date, or else as they came.
fn runs(mut pieces: Vec<Piece>) -> Vec<Piece> {
    pieces.retain(|piece| piece.span.is_some());
    let mut runs: Vec<Piece> = Vec::new();
    for piece in pieces {
        match runs.iter_mut().rev().take(8).find(|run| run.fits(&piece)) {
            Some(run) => run.absorb(piece),
            None => runs.push(piece),
        }
    }
    if runs.iter().all(|run| run.epoch_s.is_some()) {
        let date = |run: &Piece| run.epoch_s.unwrap_or(0.0) + run.span().start;
        runs.sort_by(|a, b| date(a).total_cmp(&date(b)));
    }
    runs
}

impl Piece {
    pub fn span(&self) -> Range<f64> {
        self.span.clone().unwrap_or_default()
    }

    fn cover(&mut self, more: Range<f64>) {
        let span = self.span.get_or_insert(more.clone());
        *span = span.start.min(more.start)..span.end.max(more.end);
    }

    fn fits(&self, other: &Piece) -> bool {
        let ordered = |a: &Piece, b: &Piece| a.span().start < b.span().start;
        let (early, late) = if ordered(other, self) { (other, self) } else { (self, other) };
        let Some((first, last)) = late.pauses.first().zip(late.pauses.last()) else {
            return !late.starts_jvm;
        };
        let inside = |pause: &&Pause| (first.at_s..=last.at_s).contains(&pause.at_s);
        let is_copy = |pause: &Pause| late.pauses.iter().any(|other| is_same(pause, other));
        // Copies of a log that were taken at different times overlap.
        match early.pauses.iter().find(inside) {
            Some(shared) => is_copy(shared),
            None => {
                let apart = early.epoch_s.zip(late.epoch_s).map(|(a, b)| (a - b).abs());
                let drift = SAME_START_S + (late.span().start - early.span().start) / 1000.0;
                !late.starts_jvm && apart.is_none_or(|apart| apart <= drift)
            }
        }
    }

    fn absorb(&mut self, other: Piece) {
        self.cover(other.span());
        self.pauses.extend(other.pauses);
        self.heap.extend(other.heap);
        self.cycles.extend(other.cycles);
        self.starts_jvm |= other.starts_jvm;
        self.epoch_s = self.epoch_s.or(other.epoch_s);
    }

    /// Also drops what overlapping copies of the log repeat.
    fn sort(&mut self) {
        if !self.pauses.is_sorted_by(|a, b| a.at_s <= b.at_s) {
            self.pauses.sort_by(|a, b| a.at_s.total_cmp(&b.at_s).then(a.ms.total_cmp(&b.ms)));
            self.heap.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        }
        self.pauses.dedup_by(|a, b| is_same(a, b));
        self.heap.dedup_by_key(|sample| (sample.at_s, sample.used, sample.freed));
    }

    fn shift(&mut self, by_s: f64) {
        let moved = |at_s: f64| ((at_s + by_s) * 1e6).round() / 1e6;
        self.pauses.iter_mut().for_each(|pause| pause.at_s = moved(pause.at_s));
        self.heap.iter_mut().for_each(|sample| sample.at_s = moved(sample.at_s));
        self.span = Some(moved(self.span().start)..moved(self.span().end));
    }

    /// Returns how many collections the numbers skip. Their time is not counted as covered.
    fn append_to(mut self, timeline: &mut Timeline) -> u64 {
        let Range { mut start, end } = self.span();
        let (mut missing, mut highest) = (0, None);
        self.cycles.sort_unstable();
        self.cycles.dedup();
        let cycles_below = |id: u32| self.cycles.partition_point(|&cycle| cycle < id) as u32;
        let unseen = |(low, high): (u32, u32)| {
            (low < high).then(|| high - low - 1 - (cycles_below(high) - cycles_below(low + 1)))
        };
        for (last, next) in self.pauses.iter().zip(self.pauses.iter().skip(1)) {
            highest = highest.max(last.id);
            let skip = highest.zip(next.id).and_then(unseen).unwrap_or(0);
            if skip > MAX_SKIPPED_IDS {
                missing += u64::from(skip);
                timeline.covered.push(start..last.end_s());
                start = next.at_s;
            }
        }
        timeline.covered.push(start..end);
        if timeline.pauses.is_empty() && timeline.heap.is_empty() {
            std::mem::swap(&mut timeline.pauses, &mut self.pauses);
            std::mem::swap(&mut timeline.heap, &mut self.heap);
        }
        timeline.pauses.append(&mut self.pauses);
        timeline.heap.append(&mut self.heap);
        missing
    }
}

fn is_same(a: &Pause, b: &Pause) -> bool {
    (a.at_s, a.ms, a.id) == (b.at_s, b.ms, b.id) && a.kind == b.kind
}
