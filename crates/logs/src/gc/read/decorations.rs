//! The bracketed fields before a message of unified logging, of which any may be switched off.

use super::numbers::{self, decimal};
use super::pause_text::PauseText;
use super::pieces::Stamp;
use crate::input::looks_like_date;

/// As milliseconds, an uptime above this (30 years) is a Unix time.
const MAX_UPTIME_MS: f64 = 1e12;

/// Bounds the work on a line of many brackets.
const MAX_PREFIX_BYTES: usize = 4096;

/// A line of the JVM's about collection.
#[derive(Default)]
pub struct Line<'a> {
    seconds: Option<&'a str>,
    date: Option<&'a str>,
    /// A line can have a clock's reading and the uptime in the same unit, in that order.
    millis: [Option<&'a str>; 2],
    nanos: [Option<&'a str>; 2],
    /// Debug or trace level.
    pub verbose: bool,
    /// What follows `gc,`; empty for plain `gc`.
    pub tags: Option<&'a str>,
    pub id: Option<u32>,
    pub message: &'a str,
    pub pause: Option<PauseText<'a>>,
}

impl<'a> Line<'a> {
    /// Anything may precede the fields: a collector's timestamp, or unfinished program output.
    pub fn parse(text: &'a str) -> Option<Line<'a>> {
        let mut line = Line::decorations(text)?;
        line.pause = PauseText::of(&line);
        Some(line)
    }

    /// Generational ZGC says which generation speaks.
    pub fn without_generation(&self) -> &'a str {
        match self.message.as_bytes() {
            [b'y' | b'Y' | b'O', b':', b' ', ..] => self.message[3..].trim_ascii_start(),
            _ => self.message,
        }
    }

    #[inline(always)]
    fn decorations(text: &'a str) -> Option<Line<'a>> {
        let mut from = 0;
        while let Some(found) =
            memchr::memchr(b'[', &text.as_bytes()[from..]).filter(|_| from < MAX_PREFIX_BYTES)
        {
            let mut line = Line::default();
            let rest = line.read_fields(&text[from + found..]);
            line.read_message(rest);
            if line.is_about_gc() {
                return Some(line.dated_by(text));
            }
            from = (text.len() - rest.len()).max(from + found + 1);
        }
        let mut starts = memchr::memchr_iter(b'G', text.as_bytes());
        let start = starts.find(|&at| text[at..].starts_with("GC(")).unwrap_or(0);
        let mut line = Line::default();
        line.read_message(&text[start..]);
        line.is_about_gc().then(|| line.dated_by(text))
    }

    pub fn stamp(&self) -> Stamp {
        let millis = self.millis.map(|text| decimal(text?));
        let millis = |is_uptime| {
            let mut found = millis.iter().flatten();
            found.find(|&&ms| (ms < MAX_UPTIME_MS) == is_uptime).map(|ms| ms / 1e3)
        };
        let [first_nanos, second_nanos] = self.nanos.map(|text| Some(decimal(text?)? / 1e9));
        Stamp {
            uptime: self.seconds.and_then(decimal).or_else(|| millis(true)).or(second_nanos),
            wall: self.date.and_then(numbers::date).or_else(|| millis(false)),
            zone_s: self.date.and_then(numbers::zone),
            monotonic: first_nanos,
        }
    }

    fn is_about_gc(&self) -> bool {
        self.tags.is_some() || self.id.is_some() || collector(self.message).is_some()
    }

    /// `kubectl logs --timestamps` and the like start each line with a date.
    fn dated_by(mut self, text: &'a str) -> Self {
        if self.date.is_none() && looks_like_date(text) {
            self.date = text.split_whitespace().next();
        }
        self
    }

    fn read_fields(&mut self, mut text: &'a str) -> &'a str {
        while text.starts_with('[')
            && let Some(end) = text.bytes().position(|byte| byte == b']')
        {
            self.read_field(text[1..end].trim_ascii_end());
            text = &text[end + 1..];
        }
        text
    }

    fn read_field(&mut self, field: &'a str) {
        let first_free = |pair: &mut [Option<&'a str>; 2]| {
            pair[usize::from(pair[0].is_some())] = Some(&field[..field.len() - 2]);
        };
        match field.as_bytes() {
            b"gc" => self.tags = Some(""),
            [b'g', b'c', b',', ..] => self.tags = Some(&field[3..]),
            b"debug" | b"trace" => self.verbose = true,
            [b'0'..=b'9', .., b'0'..=b'9', b's'] => self.seconds = Some(&field[..field.len() - 1]),
            [b'0'..=b'9', .., b'm', b's'] => first_free(&mut self.millis),
            [b'0'..=b'9', .., b'n', b's'] => first_free(&mut self.nanos),
            _ if looks_like_date(field) => self.date = Some(field),
            _ => {}
        }
    }

    fn read_message(&mut self, text: &'a str) {
        let text = text.trim_ascii_start().trim_start();
        let numbered = text.strip_prefix("GC(").and_then(|rest| {
            let end = rest.bytes().position(|byte| byte == b')')?;
            // IBM's JVMs write `<GC(1): freed …>`.
            let message = Some(&rest[end + 1..]).filter(|message| !message.starts_with(':'))?;
            Some((rest[..end].parse().ok()?, message))
        });
        self.id = numbered.map(|(id, _)| id);
        self.message =
            numbered.map_or(text, |(_, message)| message.trim_ascii_start().trim_start());
    }
}

/// The collector that a JVM's first message names.
pub fn collector(message: &str) -> Option<&'static str> {
    Some(match message.strip_prefix("Using ")? {
        "G1" => "G1",
        "Serial" => "Serial",
        "Parallel" => "Parallel",
        "Shenandoah" => "Shenandoah",
        "Epsilon" => "Epsilon",
        "The Z Garbage Collector" => "ZGC",
        "Concurrent Mark Sweep" => "CMS",
        _ => return None,
    })
}
