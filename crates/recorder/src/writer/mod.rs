//! Writes records to a file, or to a series of files that each stand alone.

mod standing;

use std::io::{self, Write};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_recording::{ClassId, End, FrameId, ModuleId, Record, StackId, ThreadId, write_header};

use standing::Standing;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Definition {
    Module(ModuleId),
    Frame(FrameId),
    Stack(StackId),
    Class(ClassId),
    Thread(ThreadId),
}

pub struct Writer<W> {
    out: W,
    pending: Vec<u8>,
    /// Kept only for a series.
    history: Option<History>,
}

/// What a later file may need of the earlier ones.
#[derive(Default)]
struct History {
    definitions: FxHashMap<Definition, Vec<Record>>,
    /// Those that the current file has.
    written: FxHashSet<Definition>,
    standing: Standing,
}

impl<W: Write> Writer<W> {
    /// Only a writer made for a `series` can rotate.
    pub fn new(out: W, series: bool) -> Writer<W> {
        let mut pending = Vec::new();
        write_header(&mut pending);
        Writer { out, pending, history: series.then(History::default) }
    }

    /// The records are in the file when this returns.
    pub fn write(&mut self, records: Vec<Record>) -> io::Result<()> {
        for record in records {
            match &mut self.history {
                Some(history) => history.take(record, &mut self.pending),
                None => record.write(&mut self.pending),
            }
        }
        self.out.write_all(&std::mem::take(&mut self.pending))
    }

    /// Ends the file at about `now`, and begins `next` with what is still alive, unfreed or held.
    pub fn rotate(&mut self, now: Duration, next: W) -> io::Result<()> {
        let history = self.history.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        let at = now.max(history.standing.latest + Duration::from_nanos(1));
        Record::from(End { at }).write(&mut self.pending);
        self.out.write_all(&std::mem::take(&mut self.pending))?;
        self.out = next;
        write_header(&mut self.pending);
        history.written.clear();
        let carried = std::mem::take(&mut history.standing).into_records(at);
        self.write(carried)
    }
}

impl History {
    fn take(&mut self, record: Record, out: &mut Vec<u8>) {
        if let Some(definition) = defines(&record) {
            self.definitions.entry(definition).or_default().push(record);
            return;
        }
        self.define_for(&record, out);
        record.write(out);
        self.standing.take(record);
    }

    /// Writes the definitions that `record` uses and the current file lacks.
    fn define_for(&mut self, record: &Record, out: &mut Vec<u8>) {
        for definition in uses(record) {
            if self.written.insert(definition) {
                for record in self.definitions.get(&definition).cloned().unwrap_or_default() {
                    self.define_for(&record, out);
                    record.write(out);
                }
            }
        }
    }
}

fn defines(record: &Record) -> Option<Definition> {
    Some(match record {
        Record::Module(module) => Definition::Module(module.id),
        Record::JavaFrame(frame) => Definition::Frame(frame.id),
        Record::NativeFrame(frame) => Definition::Frame(frame.id),
        Record::GapFrame(frame) => Definition::Frame(frame.id),
        Record::Symbols(symbols) => Definition::Frame(symbols.frame),
        Record::Stack(stack) => Definition::Stack(stack.id),
        Record::Class(class) => Definition::Class(class.id),
        Record::Thread(thread) => Definition::Thread(thread.id),
        _ => return None,
    })
}

fn uses(record: &Record) -> Vec<Definition> {
    match record {
        Record::NativeFrame(frame) => vec![Definition::Module(frame.module)],
        Record::Stack(stack) => stack.frames.iter().copied().map(Definition::Frame).collect(),
        Record::Allocation(sample) => vec![
            Definition::Stack(sample.stack),
            Definition::Class(sample.class),
            Definition::Thread(sample.thread),
        ],
        Record::NativeAllocation(it) => {
            vec![Definition::Stack(it.stack), Definition::Thread(it.thread)]
        }
        Record::Pin(it) => vec![Definition::Stack(it.stack), Definition::Thread(it.thread)],
        Record::Held(it) => vec![Definition::Stack(it.stack), Definition::Class(it.class)],
        Record::Moves(it) => vec![Definition::Stack(it.stack), Definition::Class(it.class)],
        Record::BriefPins(it) => vec![Definition::Stack(it.stack)],
        Record::OlderReferences(it) => vec![Definition::Class(it.class)],
        _ => Vec::new(),
    }
}
