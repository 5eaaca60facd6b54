//! `-XX:+PrintGCDetails` and `-verbose:gc` of JDK 8.
//!
//! A pause is a tree of brackets that ends in its time, and other options break it over lines:
//! `0.2: [GC (Allocation Failure) [DefNew: 9K->1K(9K), 0.01 secs] 9K->1K(47K), 0.02 secs]`

use std::sync::Arc;

use super::numbers::{self, last_word, trailing_decimal, trailing_ms, transition, worker_average};
use super::pieces::Stamp;
use super::unified::sample;
use super::{Sink, name_and_remarks};
use crate::gc::{Pause, Phase, Reach};

/// Real pauses nest three deep.
const DEEPEST: usize = 16;

#[derive(Default)]
pub struct Parser {
    open: Option<Open>,
    /// G1 lists a pause's phases and sizes on the lines after it.
    details: Option<Reach>,
    phases: Vec<Phase>,
    old_collected: bool,
    /// The first line of the open pause.
    first_line: (u64, String),
}

struct Open {
    pause: Pause,
    sizes: Option<(u64, u64)>,
    /// The names of the brackets open inside the pause's own.
    inner: Vec<Arc<str>>,
}

impl Parser {
    /// Returns whether the line is about collection.
    pub fn read(&mut self, line: &str, sink: &mut Sink) -> bool {
        let mut brackets = memchr::memchr_iter(b'[', line.as_bytes());
        if let Some(at) = brackets.find(|&at| starts_pause(&line[at + 1..])) {
            self.start(line, at, sink);
        } else if self.open.is_some() {
            let continues = ["secs]", "[ParNew", "[DefNew", "[CMS", "[Tenured"];
            if !continues.iter().any(|sign| line.contains(sign)) {
                return false;
            }
            self.scan(line, sink);
        } else {
            let Some(at) = memchr::memrchr(b'[', line.as_bytes()) else { return false };
            return self.aside(line, &line[at + 1..], sink);
        }
        true
    }

    /// Ends the pause in progress. If it never got its time, it is reported.
    pub fn abandon(&mut self, sink: &mut Sink) {
        if self.open.take().is_some() {
            sink.unknown(self.first_line.0, &self.first_line.1);
        }
        if self.details.take().is_some()
            && let Some(pause) = sink.pieces.current().pauses.last_mut()
        {
            pause.phases = self.phases.drain(..).collect();
        }
        self.phases.clear();
    }

    fn start(&mut self, line: &str, at: usize, sink: &mut Sink) {
        self.abandon(sink);
        self.first_line.0 = sink.line;
        line.clone_into(&mut self.first_line.1);
        let text = &line[at + 1..];
        let title = &text[..memchr::memchr2(b'[', b',', text.as_bytes()).unwrap_or(text.len())];
        let (kind, cause) = classify(title);
        if title.starts_with("GC pause") {
            sink.collector("G1");
        }
        let mut pause = Pause::new(0.0, 0.0, sink.name(kind));
        pause.cause = cause.map(|cause| sink.name(cause));
        pause.at_s = sink.pieces.pause_time(stamp(&line[..at]));
        self.open = Some(Open { pause, sizes: None, inner: Vec::new() });
        self.scan(text, sink);
    }

    /// Follows the brackets of the open pause.
    fn scan(&mut self, text: &str, sink: &mut Sink) {
        let mut start = 0;
        for at in memchr::memchr2_iter(b'[', b']', text.as_bytes()).chain([text.len()]) {
            let Some(open) = &mut self.open else { return };
            let piece = &text[start..at];
            start = at + 1;
            if open.inner.is_empty() && piece.contains('>') {
                open.sizes = piece.split_ascii_whitespace().find_map(transition).or(open.sizes);
            }
            match (text.as_bytes().get(at), open.inner.len()) {
                (None, _) => {}
                (Some(b'['), DEEPEST) => self.abandon(sink),
                (Some(b'['), _) => open.inner.push(sink.name(bracket_name(&text[start..]))),
                (_, _) => match (open.inner.pop(), seconds_as_ms(piece)) {
                    (Some(name), ms) => self.close_inner(name, ms, sink),
                    (None, Some(ms)) => self.close(ms, sink),
                    (None, None) => self.abandon(sink),
                },
            }
        }
    }

    fn close_inner(&mut self, name: Arc<str>, ms: Option<f64>, sink: &mut Sink) {
        match &*name {
            "PSYoungGen" => sink.collector("Parallel"),
            "DefNew" | "Tenured" => sink.collector("Serial"),
            "ParNew" | "CMS" => sink.collector("CMS"),
            _ if name.contains("concurrent") => return,
            _ => {}
        }
        // A young collection that failed goes on to collect everything.
        if let Some(open) = self.open.as_mut().filter(|_| matches!(&*name, "Tenured" | "CMS")) {
            open.pause.kind = sink.name("Full");
        }
        self.phases.extend(ms.map(|ms| Phase { name, ms }));
    }

    fn close(&mut self, ms: f64, sink: &mut Sink) {
        let Some(Open { mut pause, sizes, .. }) = self.open.take() else { return };
        let reach = match &*pause.kind {
            "Full" => Reach::Whole,
            "Mixed" => Reach::SomeOld,
            "Young" if self.old_collected => Reach::SomeOld,
            "Young" => Reach::Young,
            _ => Reach::Nothing,
        };
        self.old_collected = &*pause.kind == "Cleanup";
        pause.ms = ms;
        sink.pieces.current().heap.extend(sizes.map(|sizes| sample(pause.end_s(), sizes, reach)));
        self.details = Some(if sizes.is_some() { Reach::Nothing } else { reach });
        sink.pieces.add(pause);
    }

    /// A line outside any pause; `last` is what follows its last bracket.
    fn aside(&mut self, line: &str, last: &str, sink: &mut Sink) -> bool {
        if let Some(reach) = self.details {
            let piece = sink.pieces.current();
            if last.starts_with("Eden:") {
                // On a line that is cut, the last sizes may be eden's or the survivors'.
                let is_whole = last.contains(']') && reach != Reach::Nothing;
                let sizes = transition(last_word(last).1).filter(|_| is_whole);
                let end_s = piece.pauses.last().map(Pause::end_s);
                piece.heap.extend(end_s.zip(sizes).map(|(at_s, sizes)| sample(at_s, sizes, reach)));
                return true;
            }
            let timed = || trailing_ms(last.strip_suffix(']')?);
            if let Some((name, ms)) = timed().or_else(|| worker_average(last)) {
                let name = sink.name(name.trim_end_matches(':'));
                self.phases.push(Phase { name, ms });
                return true;
            }
        }
        if last.starts_with("CMS-concurrent-reset") {
            self.old_collected = true;
        } else if last.starts_with("Pause ") && line.ends_with("ms]") {
            // Shenandoah's backport to JDK 8 has a format of its own.
            sink.unknown(sink.line, line);
            return true;
        }
        ["Times:", "GC ", "CMS-"].iter().any(|start| last.starts_with(start))
    }
}

fn starts_pause(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("GC") else { return text.starts_with("Full GC") };
    let rest = rest.trim_start_matches([' ', '-']);
    rest.is_empty()
        || rest.starts_with(|c: char| c == '(' || c == '[' || c.is_ascii_digit())
        || ["pause", "remark", "cleanup"].iter().any(|start| rest.starts_with(start))
}

/// The kind, as unified logging would call it, and the cause.
fn classify(title: &str) -> (&'static str, Option<&str>) {
    let (name, mut remarks) = name_and_remarks(title);
    let mixed = remarks.clone().any(|remark| remark == "mixed");
    let cause = remarks.next().filter(|remark| !matches!(*remark, "young" | "mixed"));
    match cause {
        _ if name.starts_with("Full GC") => ("Full", cause),
        _ if name.starts_with("GC remark") => ("Remark", None),
        _ if name.starts_with("GC cleanup") => ("Cleanup", None),
        Some("CMS Initial Mark") => ("Initial Mark", None),
        Some("CMS Final Remark") => ("Remark", None),
        _ => (if mixed { "Mixed" } else { "Young" }, cause),
    }
}

/// A timestamp or a remark may follow the name without a space.
fn bracket_name(text: &str) -> &str {
    let is_name = |byte: u8| byte.is_ascii_alphabetic() || byte == b' ' || byte == b'-';
    text[..text.bytes().position(|byte| !is_name(byte)).unwrap_or(text.len())].trim_ascii()
}

fn seconds_as_ms(piece: &str) -> Option<f64> {
    let (_, seconds) = trailing_decimal(piece.strip_suffix(" secs")?)?;
    Some((seconds * 1e7).round() / 1e4)
}

/// `2026-01-31T12:00:00.123+0100: 0.217: `, either or both.
fn stamp(before: &str) -> Stamp {
    let mut stamp = Stamp::default();
    for word in before.split_ascii_whitespace() {
        let stamped = word.strip_suffix(':');
        if numbers::looks_like_date(word) {
            stamp.wall = numbers::date(stamped.unwrap_or(word));
        } else if stamped.is_some_and(|word| word.contains(['.', ','])) {
            stamp.uptime = stamped.and_then(trailing_decimal).map(|(_, seconds)| seconds);
        }
    }
    stamp
}
