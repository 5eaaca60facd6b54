//! `-XX:+PrintGCDetails` and `-verbose:gc` of JDK 8 and older.
//!
//! A pause is a tree of brackets that ends in its time:
//! `0.2: [GC (Allocation Failure) [DefNew: 9K->1K(9K), 0.01 secs] 9K->1K(47K), 0.02 secs]`
//!
//! Other options print into the middle of it, at any point and over any number of lines. Their
//! output has brackets that never close (`[0x1000, 0x2000)`, the class `[B`), so a bracket that is
//! open at the end of its line is kept only if it is one of the JVM's timed phases.

use std::sync::Arc;

use super::numbers::{last_word, trailing_decimal, trailing_ms, transition, worker_average};
use super::pieces::Stamp;
use super::unified::sample;
use super::{Sink, name_and_remarks};
use crate::gc::{Pause, Phase, Reach};

/// Real phases nest three deep.
const MAX_DEPTH: usize = 16;

/// How the timed phases begin that other output can break over lines. Any phase with a timestamp
/// counts too, so this list matters for logs without timestamps.
const TIMED_PHASES: &str = "ParNew|DefNew|Tenured|CMS|ASParNew|ASCMS|Train|Class Histogram|\
    Heap Dump|Rescan|weak refs|Preclean|grey object|root rescan|class unloading|scrub |\
    pre compact|marking phase|par mark|reference processing|summary phase|adjust roots|\
    compaction phase|par compact|deferred updates|post compact|drain task|dense prefix|steal task|\
    GC ref-proc|Finalize Marking|Unloading|SoftReference|WeakReference|FinalReference|\
    PhantomReference|JNI Weak";

#[derive(Default)]
pub struct Parser {
    open: Option<Open>,
    /// A CMS remark whose own scavenge is the open pause.
    enclosing: Option<Open>,
    /// Where the brackets of this line begin that are still open.
    brackets: Vec<usize>,
    /// Timed phases that began outside any pause and have not ended.
    outer_phases: usize,
    /// G1 lists a pause's phases and sizes on the lines after it.
    details: Option<Reach>,
    phases: Vec<Phase>,
    old_collected: bool,
    /// The file may begin in the middle of a pause, whose end is then no surprise.
    has_seen_pause: bool,
    /// Kept to spare an allocation for each pause.
    spare_line: String,
}

struct Open {
    pause: Pause,
    first_line: (u64, String),
    sizes: Option<(u64, u64)>,
    /// The names of the phases that earlier lines left open inside the pause.
    inner: Vec<Arc<str>>,
    /// Nothing so far rules out that it is a remark, which may contain a scavenge.
    may_enclose: bool,
    /// The length of that scavenge, which is the last pause of the piece until this one ends.
    enclosed_ms: Option<f64>,
}

impl Parser {
    pub fn read(&mut self, line: &str, sink: &mut Sink) {
        if self.open.is_none() && self.g1_detail(line, sink) {
            return;
        }
        let mut start = 0;
        for at in memchr::memchr2_iter(b'[', b']', line.as_bytes()) {
            let piece = &line[std::mem::replace(&mut start, at + 1)..at];
            self.note_sizes(piece);
            if line.as_bytes()[at] == b']' {
                self.close_bracket(line, piece, sink);
            } else if starts_pause(&line[start..], self.open.is_some()) {
                self.keep_timed_phases(line, sink);
                self.start(line, at, sink);
            } else {
                self.brackets.push(start);
            }
        }
        self.note_sizes(&line[start..]);
        self.keep_timed_phases(line, sink);
    }

    pub fn end_file(&mut self, sink: &mut Sink) {
        self.abandon(sink);
        (self.has_seen_pause, self.outer_phases) = (false, 0);
    }

    /// Ends the pause in progress. If it never got its time, it is reported.
    fn abandon(&mut self, sink: &mut Sink) {
        for open in [self.enclosing.take(), self.open.take()].into_iter().flatten() {
            // Its scavenge is only a part of the remark, and so has the wrong length for a pause.
            if open.enclosed_ms.is_some() {
                sink.pieces.current().pauses.pop();
            }
            sink.unknown(open.first_line.0, &open.first_line.1);
        }
        if self.details.take().is_some()
            && let Some(pause) = sink.pieces.current().pauses.last_mut()
        {
            pause.phases = self.phases.drain(..).collect();
        }
        self.phases.clear();
    }

    fn start(&mut self, line: &str, at: usize, sink: &mut Sink) {
        let text = &line[at + 1..];
        let title = &text[..memchr::memchr2(b'[', b',', text.as_bytes()).unwrap_or(text.len())];
        let (kind, cause) = classify(title);
        let is_g1 = ["GC pause", "GC remark"].iter().any(|start| title.starts_with(start));
        if is_g1 {
            sink.collector("G1");
        }
        let may_be_remark = !is_g1 && matches!((kind, cause), ("Remark" | "Young", None));
        let is_scavenge = may_be_remark && self.enclosing.is_none();
        let enclosing = self.open.take_if(|open| open.may_enclose && is_scavenge);
        self.abandon(sink);
        // The scavenge repeats the cause of the remark around it.
        let kind = if enclosing.is_some() { "Young" } else { kind };
        let mut pause = Pause::new(0.0, 0.0, sink.name(kind));
        pause.cause = cause.map(|cause| sink.name(cause));
        pause.at_s = sink.pieces.pause_time(Stamp::before_bracket(&line[..at]));
        let mut first_line = (sink.line, std::mem::take(&mut self.spare_line));
        line.clone_into(&mut first_line.1);
        let (inner, may_enclose) = (Vec::new(), may_be_remark);
        self.open =
            Some(Open { pause, first_line, sizes: None, inner, may_enclose, enclosed_ms: None });
        (self.enclosing, self.has_seen_pause) = (enclosing, true);
    }

    /// The sizes of the whole heap stand directly inside the pause's own bracket.
    fn note_sizes(&mut self, piece: &str) {
        if let Some(open) = &mut self.open
            && self.brackets.is_empty()
            && open.inner.is_empty()
            && piece.contains('>')
        {
            open.sizes = piece.split_ascii_whitespace().find_map(transition).or(open.sizes);
        }
    }

    fn keep_timed_phases(&mut self, line: &str, sink: &mut Sink) {
        for start in self.brackets.drain(..).filter(|&start| is_timed_phase(line, start)) {
            match &mut self.open {
                Some(open) if open.inner.len() < MAX_DEPTH => {
                    open.inner.push(sink.name(bracket_name(&line[start..])));
                    open.may_enclose = false;
                }
                Some(_) => {}
                None => self.outer_phases += 1,
            }
        }
    }

    /// `piece` is the text since the last bracket.
    fn close_bracket(&mut self, line: &str, piece: &str, sink: &mut Sink) {
        let ms = seconds_as_ms(piece);
        if let Some(start) = self.brackets.pop() {
            let name = bracket_name(&line[start..]);
            self.old_collected |= name.ends_with("CMS-concurrent-reset");
            if self.open.is_some() {
                self.close_phase(name, ms, sink);
            } else if ms.is_some() && self.must_be_pause(name, piece) {
                sink.unknown(sink.line, line);
            }
            return;
        }
        let Some(ms) = ms else { return };
        match self.open.as_mut().map(|open| open.inner.pop()) {
            Some(Some(name)) => self.close_phase(&name, Some(ms), sink),
            Some(None) => self.close_pause(ms, piece, sink),
            None if self.outer_phases > 0 => self.outer_phases -= 1,
            // Either the start of a pause was missed, or the last pause was ended too early.
            None if self.has_seen_pause => sink.unknown(sink.line, line),
            None => {}
        }
    }

    /// Whether a timed bracket outside any pause freed memory, so that it must have been a pause.
    fn must_be_pause(&self, name: &str, piece: &str) -> bool {
        self.has_seen_pause
            && !name.contains("concurrent")
            && piece.split_ascii_whitespace().any(|word| transition(word).is_some())
    }

    fn close_phase(&mut self, name: &str, ms: Option<f64>, sink: &mut Sink) {
        let Some(open) = &mut self.open else { return };
        // With `UseAdaptiveSizePolicy`, CMS's generations have a prefix.
        let (collector, kind) = match name.strip_prefix("AS").unwrap_or(name) {
            "PSYoungGen" => (Some("Parallel"), None),
            "DefNew" => (Some("Serial"), None),
            "ParNew" => (Some("CMS"), None),
            // A young collection that failed goes on to collect everything.
            "Tenured" => (Some("Serial"), Some("Full")),
            "CMS" => (Some("CMS"), Some("Full")),
            // Before JDK 8, or without `PrintGCCause`, only these tell the kind.
            "CMS-initial-mark" => (Some("CMS"), Some("Initial Mark")),
            "CMS-remark" => (Some("CMS"), Some("Remark")),
            _ if name.contains("concurrent") => return,
            _ => (None, None),
        };
        collector.into_iter().for_each(|name| sink.collector(name));
        open.may_enclose &= collector.is_none();
        if let Some(kind) = kind {
            open.pause.kind = sink.name(kind);
        }
        self.phases.extend(ms.map(|ms| Phase { name: sink.name(name), ms }));
    }

    fn close_pause(&mut self, ms: f64, piece: &str, sink: &mut Sink) {
        let Some(open) = self.open.take_if(|open| open.enclosed_ms.is_none_or(|inner| inner <= ms))
        else {
            return self.abandon(sink);
        };
        let Open { mut pause, sizes, .. } = open;
        if open.enclosed_ms.is_some() {
            sink.pieces.current().pauses.pop();
            pause.kind = sink.name("Remark");
        } else if open.may_enclose && &*pause.kind == "Young" && tells_only_use(piece) {
            pause.kind = sink.name("Initial Mark or Remark");
        }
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
        sink.pieces.add(pause);
        self.spare_line = open.first_line.1;
        self.open = self.enclosing.take().map(|remark| Open {
            enclosed_ms: Some(ms),
            may_enclose: false,
            ..remark
        });
        let reach = if sizes.is_some() { Reach::Nothing } else { reach };
        self.details = self.open.is_none().then_some(reach);
    }

    /// Returns whether the line is one of those that follow a pause of G1.
    fn g1_detail(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some(reach) = self.details else { return false };
        let mut texts = memchr::memrchr_iter(b'[', line.as_bytes()).map(|at| &line[at + 1..]);
        let Some(text) = texts.next().filter(|text| !text.ends_with("secs]")) else { return false };
        if texts.chain([text]).any(|text| starts_pause(text, false)) {
            return false;
        }
        // JDK 6 has the heap's sizes alone: `[ 169M->162M(256M)]`.
        if text.starts_with("Eden:") || text.starts_with(' ') {
            // On a line that is cut, the last sizes may be eden's or the survivors'.
            let is_whole = text.contains(']') && reach != Reach::Nothing;
            let sizes = transition(last_word(text).1).filter(|_| is_whole);
            let piece = sink.pieces.current();
            let end_s = piece.pauses.last().map(Pause::end_s);
            piece.heap.extend(end_s.zip(sizes).map(|(at_s, sizes)| sample(at_s, sizes, reach)));
            return true;
        }
        let timed = || trailing_ms(text.strip_suffix(']')?);
        let Some((name, ms)) = timed().or_else(|| worker_average(text)) else { return false };
        self.phases.push(Phase { name: sink.name(name.trim_end_matches(':')), ms });
        true
    }
}

/// `text` follows an opening bracket.
pub fn starts_pause(text: &str, is_in_pause: bool) -> bool {
    let Some(rest) = text.strip_prefix("GC") else {
        // Without details, JDK 5 and 6 name ParNew's pauses after it.
        let is_par_new = |rest: &str| rest.split_ascii_whitespace().next().and_then(transition);
        return text.starts_with("Full GC")
            || text.starts_with("Inc GC")
            || (!is_in_pause && text.strip_prefix("ParNew ").and_then(is_par_new).is_some());
    };
    let rest = rest.trim_start_matches([' ', '-']);
    let starts = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    if rest.starts_with(|c: char| c == '(' || c.is_ascii_digit()) || starts(&["pause", "cleanup"]) {
        return true;
    }
    // Any other option's output may follow at once. What closes without a time, such as
    // `[GC Daemon]`, is the application's.
    let closed = rest.find(['[', ']']).filter(|&at| rest[at..].starts_with(']'));
    !starts(&["concurrent-", "ref-proc", "Worker"])
        && closed.is_none_or(|at| rest[..at].ends_with(" secs"))
}

/// The kind, as unified logging would call it, and the cause.
fn classify(title: &str) -> (&'static str, Option<&str>) {
    let (name, mut remarks) = name_and_remarks(title);
    let mixed = remarks.clone().any(|remark| matches!(remark, "mixed" | "partial"));
    // Other options print figures in parentheses, and a cause follows the name directly.
    let is_cause = |remark: &&str| {
        matches!(name.trim_end_matches('-'), "GC" | "Full GC" | "GC pause")
            && !matches!(*remark, "young" | "mixed" | "partial")
            && !remark.contains([':', '='])
    };
    match remarks.next().filter(is_cause) {
        cause if name.starts_with("Full GC") => ("Full", cause),
        _ if name.starts_with("GC remark") => ("Remark", None),
        _ if name.starts_with("GC cleanup") => ("Cleanup", None),
        Some("CMS Initial Mark") => ("Initial Mark", None),
        Some("CMS Final Remark") => ("Remark", None),
        cause => (if mixed { "Mixed" } else { "Young" }, cause),
    }
}

/// Without details, CMS's two marking pauses look alike: `[GC 16339K(32192K), 0.0004 secs]`.
fn tells_only_use(piece: &str) -> bool {
    !piece.contains('>') && piece.contains("K), ")
}

/// Whether the bracket before `line[start..]` will end in a time.
fn is_timed_phase(line: &str, start: usize) -> bool {
    let name = &line[start..];
    let is_stamped = matches!(line.as_bytes()[..start], [.., b'0'..=b'9', b':', b' ', b'[']);
    (is_stamped && name.starts_with(|c: char| c.is_ascii_alphabetic()))
        || TIMED_PHASES.split('|').any(|known| name.starts_with(known))
}

/// A timestamp, a remark or another option's output may follow the name without a space.
fn bracket_name(text: &str) -> &str {
    let text = text.strip_prefix("1 ").unwrap_or(text);
    let is_name = |byte: u8| byte.is_ascii_alphabetic() || byte == b' ' || byte == b'-';
    let name = &text[..text.bytes().position(|byte| !is_name(byte)).unwrap_or(text.len())];
    let is_generation = |generation: &&str| {
        name.strip_prefix(generation).is_some_and(|rest| !rest.starts_with('-') && rest != " Perm ")
    };
    ["ParNew", "DefNew", "Tenured", "CMS"]
        .into_iter()
        .find(is_generation)
        .unwrap_or(name.trim_ascii())
}

/// The time in `…, 0.02 secs`, but not in `real=0.02 secs` or `0.01/0.02 secs`.
fn seconds_as_ms(piece: &str) -> Option<f64> {
    let (before, seconds) = trailing_decimal(piece.strip_suffix(" secs")?)?;
    (!before.ends_with(['=', '/'])).then(|| (seconds * 1e7).round() / 1e4)
}
