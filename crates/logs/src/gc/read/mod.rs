//! Reads GC logs, line by line, in whichever of the two formats each line has.

mod decorations;
mod legacy;
mod numbers;
mod pieces;
mod unified;

use std::io::{self, Read};
use std::sync::{Arc, mpsc};
use std::thread;

use rustc_hash::FxHashSet;
use serde::Serialize;

use self::decorations::Line;
use self::pieces::Pieces;
use super::Timeline;
use crate::input::line_ends;

const UNKNOWN_LINES_KEPT: usize = 20;
const UNKNOWN_LINE_LENGTH: usize = 200;
/// Also the longest line; a longer one is read in parts.
const BUFFER: usize = 4 << 20;
const BATCH: usize = 512;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct GcLog {
    pub timeline: Timeline,
    /// Lines that are about collection, understood or not.
    pub gc_lines: u64,
    pub unknown_count: u64,
    /// The first few.
    pub unknown: Vec<UnknownLine>,
    /// Collections are missing or unreadable.
    pub partial: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnknownLine {
    pub file: String,
    pub line: u64,
    pub text: String,
}

/// Takes the files of one log in any order.
#[derive(Default)]
pub struct LogReader {
    sink: Sink,
    unified: unified::Parser,
    legacy: legacy::Parser,
}

/// Where both parsers put what they find.
#[derive(Default)]
struct Sink {
    log: GcLog,
    pieces: Pieces,
    names: FxHashSet<Arc<str>>,
    file: String,
    line: u64,
}

impl LogReader {
    /// After an error, what came before it is kept.
    pub fn read(&mut self, name: &str, mut source: impl Read) -> io::Result<()> {
        (self.sink.file, self.sink.line) = (name.to_owned(), 0);
        self.sink.pieces.cut();
        let mut buffer = Vec::with_capacity(BUFFER);
        loop {
            let room = BUFFER - buffer.len();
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
                self.legacy.abandon(&mut self.sink);
                return read.map(drop);
            }
        }
    }

    pub fn finish(self) -> GcLog {
        let Sink { mut log, pieces, .. } = self.sink;
        pieces.assemble(&mut log);
        log.partial |= log.unknown_count > 0;
        log.warnings.extend(self.unified.warning());
        log
    }

    /// Another thread finds the lines and their decorations, which needs no state.
    fn lines(&mut self, text: &str) {
        let (sender, batches) = mpsc::sync_channel(4);
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut start = 0;
                let mut lines = line_ends(text.as_bytes()).map(|end| {
                    let line = text[std::mem::replace(&mut start, end)..end].trim_end();
                    (line, Line::parse(line))
                });
                let batches = std::iter::repeat_with(|| {
                    let mut batch = Vec::with_capacity(BATCH);
                    batch.extend(lines.by_ref().take(BATCH));
                    batch
                });
                batches.take_while(|batch| !batch.is_empty()).try_for_each(|b| sender.send(b)).ok()
            });
            for batch in batches {
                batch.iter().for_each(|(text, decorated)| self.line(text, decorated.as_ref()));
            }
        });
    }

    fn line(&mut self, text: &str, decorated: Option<&Line<'_>>) {
        self.sink.line += 1;
        match decorated {
            Some(line) => self.unified.read(text, line, &mut self.sink),
            None if self.legacy.read(text, &mut self.sink) => {}
            None => return,
        }
        self.sink.log.gc_lines += 1;
    }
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
        self.log.unknown_count += 1;
        if self.log.unknown.len() < UNKNOWN_LINES_KEPT {
            let text = text.trim_start().chars().take(UNKNOWN_LINE_LENGTH).collect();
            self.log.unknown.push(UnknownLine { file: self.file.clone(), line, text });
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
