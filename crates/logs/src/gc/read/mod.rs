//! Reads GC logs, line by line, in whichever format each line has.

mod decorations;
mod legacy;
mod mixture;
mod numbers;
mod origin;
mod pause_text;
mod pieces;
mod shenandoah;
mod unified;

use std::io::{self, Read};
use std::sync::{Arc, mpsc};
use std::thread;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use self::decorations::Line;
use self::pieces::Pieces;
use super::Timeline;
use crate::input::line_ends;

const MAX_UNKNOWN_LINES_KEPT: usize = 20;
const MAX_UNKNOWN_LINE_CHARS: usize = 200;
/// This is also the longest line. A longer one is read in parts.
const BUFFER_BYTES: usize = 4 << 20;
const LINES_PER_BATCH: usize = 512;

/// What one JVM logged, or its successive runs.
#[derive(Debug, Default)]
pub struct GcLog {
    /// The pod, container or service that the capture names on each line. Empty if it names none.
    pub origin: String,
    pub timeline: Timeline,
    /// Whether a line says that a collection ran, even if its figures were not logged.
    pub mentions_collections: bool,
    /// Several JVMs ran at the same time, and nothing on their lines tells them apart.
    pub is_mixture: bool,
    pub unknown_count: u64,
    /// The first few of the lines that were not understood.
    pub unknown: Vec<UnknownLine>,
    /// Collections are missing or unreadable.
    pub partial: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnknownLine {
    pub file: String,
    pub line: u64,
    pub text: String,
}

/// Takes the files of one log in any order.
#[derive(Default)]
pub struct LogReader {
    origins: Vec<Origin>,
    places: FxHashMap<String, usize>,
    /// The place of the last line's origin, which is most often the next line's too.
    current: usize,
    file: Arc<str>,
    line: u64,
}

/// The parsers for the lines of one pod, container or service.
#[derive(Default)]
struct Origin {
    sink: Sink,
    unified: unified::Parser,
    legacy: legacy::Parser,
    shenandoah: shenandoah::Jdk8Parser,
}

/// Where the parsers put what they find.
#[derive(Default)]
struct Sink {
    log: GcLog,
    pieces: Pieces,
    names: FxHashSet<Arc<str>>,
    file: Arc<str>,
    line: u64,
}

impl GcLog {
    /// Whether there is something to report. A JVM that only named its collector has not collected.
    pub fn is_understood(&self) -> bool {
        let Timeline { pauses, heap, collector, .. } = &self.timeline;
        let is_idle = collector.is_some() && !self.mentions_collections && self.unknown_count == 0;
        !pauses.is_empty() || !heap.is_empty() || is_idle
    }
}

impl LogReader {
    /// After an error, what came before it is kept.
    pub fn read(&mut self, name: &str, mut source: impl Read) -> io::Result<()> {
        (self.file, self.line) = (name.into(), 0);
        for Origin { sink, .. } in &mut self.origins {
            sink.file = self.file.clone();
            sink.pieces.cut();
        }
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        loop {
            let room = BUFFER_BYTES - buffer.len();
            let read = source.by_ref().take(room as u64).read_to_end(&mut buffer);
            let is_last = !matches!(read, Ok(length) if length == room);
            let last_break =
                memchr::memrchr(b'\n', &buffer).or_else(|| memchr::memrchr(b'\r', &buffer));
            let taken = last_break.filter(|_| !is_last).map_or(buffer.len(), |at| at + 1);
            match str::from_utf8(&buffer[..taken]) {
                Ok(text) => self.lines(text),
                Err(_) => self.lines(&String::from_utf8_lossy(&buffer[..taken])),
            }
            buffer.drain(..taken);
            if is_last {
                for Origin { sink, legacy, shenandoah, .. } in &mut self.origins {
                    legacy.end_file(sink);
                    shenandoah.abandon(sink);
                }
                return read.map(drop);
            }
        }
    }

    /// One log for each origin that had a line about collection, in order of appearance.
    pub fn finish(self) -> Vec<GcLog> {
        let logs = self.origins.into_iter().map(|Origin { mut sink, unified, .. }| {
            std::mem::take(&mut sink.pieces).assemble(&mut sink.log);
            unified.finish(&mut sink);
            sink.log.partial |= sink.log.unknown_count > 0;
            sink.log
        });
        logs.collect()
    }

    /// Another thread finds the lines, their origins and their decorations, which needs no state.
    fn lines(&mut self, text: &str) {
        let (sender, batches) = mpsc::sync_channel(4);
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut start = 0;
                let mut lines = line_ends(text.as_bytes()).map(|end| {
                    let line = text[std::mem::replace(&mut start, end)..end].trim_end();
                    let (origin, line) = origin::split(line);
                    (origin, line, Line::parse(line))
                });
                let batches = std::iter::repeat_with(|| {
                    let mut batch = Vec::with_capacity(LINES_PER_BATCH);
                    batch.extend(lines.by_ref().take(LINES_PER_BATCH));
                    batch
                });
                batches.take_while(|batch| !batch.is_empty()).try_for_each(|b| sender.send(b)).ok()
            });
            for batch in batches {
                for (origin, text, decorated) in &batch {
                    self.line(origin, text, decorated.as_ref());
                }
            }
        });
    }

    fn line(&mut self, origin: &str, text: &str, decorated: Option<&Line<'_>>) {
        self.line += 1;
        if self.origins.get(self.current).is_none_or(|last| last.sink.log.origin != origin) {
            self.current = match self.places.get(origin) {
                Some(&place) => place,
                None if decorated.is_some() || starts_legacy_event(text) => self.add_origin(origin),
                None => return,
            };
        }
        let Origin { sink, unified, legacy, shenandoah } = &mut self.origins[self.current];
        sink.line = self.line;
        match decorated {
            Some(line) => unified.read(text, line, sink),
            None if shenandoah.read(text, sink) => {}
            None => legacy.read(text, sink),
        }
    }

    fn add_origin(&mut self, name: &str) -> usize {
        let mut origin = Origin::default();
        (origin.sink.log.origin, origin.sink.file) = (name.to_owned(), self.file.clone());
        self.places.insert(name.to_owned(), self.origins.len());
        self.origins.push(origin);
        self.origins.len() - 1
    }
}

fn starts_legacy_event(line: &str) -> bool {
    let mut texts = memchr::memchr_iter(b'[', line.as_bytes()).map(|at| &line[at + 1..]);
    texts.any(|text| legacy::starts_pause(text, false) || shenandoah::starts_event(text))
}

impl Sink {
    fn name(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    fn collector(&mut self, name: &str) {
        self.log.timeline.collector.get_or_insert_with(|| name.to_owned());
    }

    fn unknown(&mut self, line: u64, text: &str) {
        self.unknown_in(&self.file.clone(), line, text);
    }

    fn unknown_in(&mut self, file: &str, line: u64, text: &str) {
        self.log.unknown_count += 1;
        if self.log.unknown.len() < MAX_UNKNOWN_LINES_KEPT {
            let text = text.trim_start().chars().take(MAX_UNKNOWN_LINE_CHARS).collect();
            self.log.unknown.push(UnknownLine { file: file.to_owned(), line, text });
        }
    }
}

/// Splits `Young (Normal) (System.gc())` into `Young` and its parenthesised remarks.
fn name_and_remarks(text: &str) -> (&str, impl Iterator<Item = &str> + Clone) {
    let (name, mut rest) =
        text.split_at(text.bytes().position(|b| b == b'(').unwrap_or(text.len()));
    let remarks = std::iter::from_fn(move || {
        let inside = rest.trim_ascii_start().strip_prefix('(')?;
        let mut depth = 1;
        let end = inside.bytes().position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        })?;
        rest = &inside[end + 1..];
        Some(&inside[..end])
    });
    (name.trim_ascii(), remarks)
}
