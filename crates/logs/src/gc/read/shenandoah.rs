//! Shenandoah's heap samples, in either format, and the format of its backport to JDK 8.

use super::numbers::{self, decimal, last_word, trailing_ms, transition};
use super::pieces::{Piece, Stamp};
use super::unified::sample;
use super::{Sink, name_and_remarks};
use crate::gc::{Pause, Reach};

/// Follows a cycle, to know which of its cleanups shows what the cycle left.
#[derive(Default)]
pub struct Cycle {
    /// The last cleanup's sample, while the cycle may still go on to free more.
    provisional_at_s: Option<f64>,
    /// The least garbage that this cycle's marking can have found.
    garbage: Option<u64>,
    live: Option<u64>,
    /// The old generation was marked, and no young cycle has ended since.
    old_marked: bool,
    evacuates_old: bool,
    /// What this cycle's first and second cleanup are to free.
    to_free: [Option<u64>; 2],
    /// Whether a cleanup in this log has lowered the heap's use. From JDK 26 on none does, because
    /// regions count as free from the pause before the cleanup.
    has_cleanup_freed: bool,
}

impl Cycle {
    pub fn pause(&mut self, kind: &str, cause: Option<&str>, piece: &mut Piece) {
        match kind {
            "Init Mark" => {
                let Cycle { old_marked: evacuates_old, has_cleanup_freed, .. } = *self;
                *self = Cycle { evacuates_old, has_cleanup_freed, ..Cycle::default() };
            }
            "Init Update Refs" => self.withdraw_sample(piece),
            "Degenerated GC" if cause != Some("Outside of Cycle") => self.withdraw_sample(piece),
            _ => {}
        }
    }

    /// What the heuristics log once marking has ended.
    pub fn detail(&mut self, message: &str) {
        if let Some(figures) = message.strip_prefix("Collectable Garbage: ") {
            self.garbage = all_garbage(figures);
            let part = |name| numbers::size(figures.split_once(name)?.1.split(' ').next()?);
            self.to_free = ["Immediate: ", "CSet: "].map(part);
        } else if message.starts_with("Chosen CSet evacuates") {
            self.evacuates_old |= numbers::size(last_word(message).1).is_some_and(|old| old > 0);
        }
    }

    /// A concurrent phase that tells the heap's use before and after it.
    pub fn concurrent(&mut self, title: &str, at_s: f64, sizes: (u64, u64), piece: &mut Piece) {
        let cleanup = title.strip_prefix("Concurrent cleanup");
        let before = if cleanup.is_some() { self.use_before_cleanup(sizes) } else { Some(sizes.0) };
        let sizes = (before.unwrap_or(sizes.0), sizes.1);
        let mut sample = sample(at_s, sizes, Reach::Nothing);
        sample.freed = before.and(sample.freed);
        match cleanup {
            // This one only ends the marking of the old generation, at any point between two young
            // cycles. Later young cycles evacuate what it found.
            Some(remarks) if remarks.contains("(Old)") => self.old_marked = true,
            Some(remarks) => {
                self.withdraw_sample(piece);
                // A cycle leaves the garbage in regions that are not worth evacuating.
                let marked = self.garbage.take().and_then(|garbage| sizes.0.checked_sub(garbage));
                self.live = marked.filter(|&bytes| bytes > 0).or(self.live);
                sample.live = self.live.map(|bytes| bytes.min(sample.used));
                sample.reach = match remarks.contains("(Young)") {
                    true if self.evacuates_old && self.live.is_some() => Reach::SomeOld,
                    true => Reach::Young,
                    false => Reach::Whole,
                };
                self.provisional_at_s = Some(at_s);
            }
            None => {}
        }
        piece.heap.push(sample);
    }

    /// `None` if the log does not tell what was freed.
    fn use_before_cleanup(&mut self, (before, after): (u64, u64)) -> Option<u64> {
        let announced = self.to_free.iter_mut().find_map(Option::take);
        self.has_cleanup_freed |= before > after;
        match self.has_cleanup_freed {
            true => Some(before),
            false => announced.map(|bytes| before.saturating_add(bytes)),
        }
    }

    fn withdraw_sample(&mut self, piece: &mut Piece) {
        let Some(at_s) = self.provisional_at_s.take() else { return };
        let recent = piece.heap.iter_mut().rev().take_while(|sample| sample.at_s >= at_s);
        recent.take(8).for_each(|sample| sample.reach = Reach::Nothing);
    }
}

/// `59468K (87%), Immediate: …` has the garbage that will be collected, and its share of all garbage.
/// The share is rounded down, so the next percent gives a total that is never too high.
fn all_garbage(figures: &str) -> Option<u64> {
    let (collectable, percent) = figures.split_once("%), Immediate")?.0.split_once(" (")?;
    let share = (decimal(percent)? + 1.0).min(100.0) / 100.0;
    Some((numbers::size(collectable)? as f64 / share) as u64)
}

/// JDK 8 logs `4.0: [Pause Full 127M->40M(128M), 200.000 ms]`, where other messages may come before
/// the sizes. With `PrintGCDetails` it logs `[Pause Full, start]` first, and then that line.
#[derive(Default)]
pub struct Jdk8Parser {
    cycle: Cycle,
    open: Option<Event>,
    /// The log has lines that end in `start]`, so the other lines are stamped with an event's end.
    announces: bool,
}

struct Event {
    title: String,
    stamp: Stamp,
    first_line: (u64, String),
}

impl Jdk8Parser {
    /// Returns whether the line is Shenandoah's.
    pub fn read(&mut self, line: &str, sink: &mut Sink) -> bool {
        let starts = |&at: &usize| starts_event(&line[at + 1..]);
        let Some(at) = memchr::memchr_iter(b'[', line.as_bytes()).find(starts) else {
            if self.open.is_none() {
                return false;
            }
            self.cycle.detail(line.trim_ascii_start());
            return self.close(line, sink);
        };
        let text = &line[at + 1..];
        let title =
            &text[..text.find(|c: char| c == ',' || c.is_ascii_digit()).unwrap_or(text.len())];
        let title = title.trim_ascii_end();
        let is_announcement = text.ends_with(", start]");
        self.announces |= is_announcement;
        let was_announced = !is_announcement && self.announces;
        if self.open.take_if(|open| was_announced && open.title == title).is_none() {
            self.abandon(sink);
        }
        let (stamp, first_line) =
            (Stamp::before_bracket(&line[..at]), (sink.line, line.to_owned()));
        self.open = Some(Event { title: title.to_owned(), stamp, first_line });
        if !self.close(text, sink) && text.contains(']') && !is_announcement {
            self.abandon(sink);
        }
        true
    }

    /// Ends the event in progress. If it is a pause, it is reported.
    pub fn abandon(&mut self, sink: &mut Sink) {
        if let Some(event) = self.open.take().filter(|event| event.title.starts_with("Pause ")) {
            sink.unknown(event.first_line.0, &event.first_line.1);
        }
    }

    fn close(&mut self, text: &str, sink: &mut Sink) -> bool {
        let timed = text.find(" ms]").and_then(|end| trailing_ms(&text[..end + " ms".len()]));
        let Some((before, ms)) = timed.filter(|(before, _)| before.ends_with(',')) else {
            return false;
        };
        let Some(Event { title, stamp, .. }) = self.open.take() else { return false };
        let sizes = transition(last_word(before).1);
        let stamp_to_end_s = if self.announces { 0.0 } else { ms / 1000.0 };
        let Some(title) = title.strip_prefix("Pause ") else {
            if let Some(sizes) = sizes {
                let end_s = sink.pieces.observe(stamp) + stamp_to_end_s;
                self.cycle.concurrent(&title, end_s, sizes, sink.pieces.current());
            }
            return true;
        };
        sink.collector("Shenandoah");
        let (kind, mut remarks) = name_and_remarks(title);
        let cause = remarks.next().filter(|_| kind == "Degenerated GC");
        let end_s = sink.pieces.pause_time(stamp) + stamp_to_end_s;
        let is_whole = matches!(kind, "Full" | "Degenerated GC");
        let reach = if is_whole { Reach::Whole } else { Reach::Nothing };
        self.cycle.pause(kind, cause, sink.pieces.current());
        sink.pieces.current().heap.extend(sizes.map(|sizes| sample(end_s, sizes, reach)));
        let mut pause = Pause::new(end_s - ms / 1000.0, ms, sink.name(kind));
        pause.cause = cause.map(|cause| sink.name(cause));
        sink.pieces.add(pause);
        true
    }
}

/// `text` follows an opening bracket. An application may have a thread called `[Pause Monitor]`.
pub fn starts_event(text: &str) -> bool {
    if let Some(pause) = text.strip_prefix("Pause ") {
        let known = ["Init ", "Final ", "Full", "Degenerated"];
        return known.iter().any(|start| pause.starts_with(start)) || pause.ends_with(" ms]");
    }
    text.strip_prefix("Concurrent ").is_some_and(|name| name.starts_with(char::is_lowercase))
}
