//! Writes a JVM's memory as HPROF, in one pass and without seeking.
//!
//! Strings, classes and stack traces come first, then class records, roots, and the objects in
//! address order.

mod boxes;
mod classes;
mod facts;
mod names;
mod objects;
mod plan;
mod threads;
mod turns;

use std::io::{self, BufWriter, Write};
use std::time::SystemTime;

use facts::ThreadStates;
use names::Names;
use tenure_hotspot::{Address, Heap, Line, Progress, Root, RootKind, Survey, Threads, Vm};
use tenure_hprof::facts::Facts;
use tenure_hprof::write::{Segment, Writer};
use tenure_hprof::{self as hprof, Id, IdSize};
use threads::Traces;

const SEGMENT_BYTES: usize = 1 << 20;

pub struct Options {
    /// Unreachable objects too.
    pub all: bool,
    pub redact: bool,
    pub method: String,
    /// The fatal signal, and the id of the thread that took it.
    pub crash: Option<(String, u32)>,
    /// Why memory is missing.
    pub partial: Vec<String>,
}

pub struct Summary {
    /// Instances and arrays.
    pub objects: u64,
    pub facts: Facts,
    pub warnings: Vec<String>,
}

pub struct Stacks {
    pub facts: Facts,
    /// For each of `facts.threads`.
    pub frames: Vec<Vec<StackFrame>>,
}

#[derive(Clone, Debug)]
pub struct StackFrame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub native: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] tenure_hotspot::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error("the process ended while it was being read")]
    Gone,
}

pub fn write_hprof(
    vm: &Vm,
    options: &Options,
    out: impl Write + Send,
    progress: Progress,
) -> Result<Summary, Error> {
    let heap = &Heap::read(vm)?;
    let survey = Survey::take(heap, options.all, progress)?;
    check_presence(heap)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let mut writer = Writer::new(BufWriter::with_capacity(1 << 16, out), IdSize::Eight, now)?;

    // All heap segments stand together, which some readers expect.
    let mut names = Names::default();
    let mut prologue = Prologue::default();
    let redaction = options.redact.then(|| boxes::find(heap));
    classes::write(heap, redaction.as_ref(), &mut writer, &mut names, &mut prologue)?;
    let mut traces = Traces::default();
    let mut states = ThreadStates::new(heap);
    let mut add_thread = |thread: &_| {
        states.add(thread);
        traces.write(thread, &mut writer, &mut names, &mut prologue)
    };
    survey.threads.list.iter().try_for_each(&mut add_thread)?;
    survey.unmounted(heap).try_for_each(|thread| add_thread(&thread))?;
    survey.roots.iter().for_each(|root| prologue.segment().root(&root_record(root)));

    let mut facts = facts::gather(vm, heap, options, states, &survey.partial);
    writer.string(Facts::RECORD_ID, &facts.to_record())?;
    prologue.segments.into_iter().try_for_each(|segment| writer.segment(&segment))?;
    let tally = objects::write(heap, &survey.marks, redaction.as_ref(), &mut writer, progress)?;
    check_presence(heap)?;
    let losses = tally.losses();
    if !losses.is_empty() {
        facts.partial.extend(losses);
        facts.cut_arrays = tally.cut;
        writer.string(Facts::RECORD_ID, &facts.to_record())?;
    }
    writer.finish()?;
    Ok(Summary { objects: tally.objects, facts, warnings: survey.warnings })
}

/// The platform threads and the virtual threads that they carry, without a look at the heap's rest.
pub fn stacks(vm: &Vm, options: &Options) -> Result<Stacks, Error> {
    let heap = &Heap::read(vm)?;
    let threads = Threads::read(heap)?;
    let mut states = ThreadStates::new(heap);
    threads.list.iter().for_each(|thread| states.add(thread));
    let frame = |frame: &tenure_hotspot::JavaFrame| {
        let method = &frame.method;
        let class = &heap.classes()[method.class.0 as usize];
        StackFrame {
            function: format!("{}.{}", names::source_form(class), names::text(&method.name)),
            file: method.source_file.as_deref().map(names::text),
            line: if let Line::Number(line) = frame.line { Some(line) } else { None },
            native: frame.line == Line::Native,
        }
    };
    check_presence(heap)?;
    Ok(Stacks {
        facts: facts::gather(vm, heap, options, states, &threads.partial),
        frames: threads
            .list
            .iter()
            .map(|thread| thread.frames.iter().map(frame).collect())
            .collect(),
    })
}

/// Reads of a process that has ended fail, which would pass for damage.
fn check_presence(heap: &Heap) -> Result<(), Error> {
    heap.is_present().then_some(()).ok_or(Error::Gone)
}

/// The sub-records that precede the objects.
#[derive(Default)]
struct Prologue {
    segments: Vec<Segment>,
}

impl Prologue {
    /// One with room for another sub-record.
    fn segment(&mut self) -> &mut Segment {
        if self.segments.last().is_none_or(|last| last.as_bytes().len() >= SEGMENT_BYTES) {
            self.segments.push(Segment::new(IdSize::Eight));
        }
        self.segments.last_mut().expect("pushed above")
    }
}

fn root_record(root: &Root) -> hprof::Root {
    let (kind, handle) = match root.kind {
        RootKind::Global(handle) => (hprof::RootKind::JniGlobal, id(handle)),
        RootKind::BootClass => (hprof::RootKind::StickyClass, Id::NULL),
        RootKind::Monitor => (hprof::RootKind::MonitorUsed, Id::NULL),
        RootKind::Internal => (hprof::RootKind::Unknown, Id::NULL),
    };
    hprof::Root { handle, ..hprof::Root::new(kind, id(root.object)) }
}

#[inline]
fn id(object: Address) -> Id {
    Id(object.0)
}
