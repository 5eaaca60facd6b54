//! Turns the records of a file into a [`Recording`].

mod native;

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use tenure_recording::{
    Allocation, BlockId, ClassId, FrameId, Function, Module, ModuleId, NativeFrame, ReadError,
    Reader, Record, SampleId, StackId, ThreadId,
};
use tenure_symbols::Search;

use crate::frame::{FrameIndex, class_name, type_name};
use crate::recording::{Index, Interned, Sample};
use crate::{Frame, FrameKind, Recording, Symbolizer};

/// How the JVM's frames start that place an object and report it. They tell nothing of who asked.
const ALLOCATOR: [&str; 6] = [
    "MemAllocator::",
    "CollectedHeap::",
    "AllocTracer::",
    "post_allocation_",
    "JvmtiExport::post_sampled",
    "JvmtiSampledObjectAlloc",
];

#[derive(Default)]
struct Loader {
    recording: Recording,
    modules: FxHashMap<ModuleId, Module>,
    native_frames: Vec<NativeFrame>,
    symbols: FxHashMap<FrameId, Vec<Function>>,
    /// Several where functions were inlined, the outermost first.
    frames: FxHashMap<FrameId, Vec<FrameIndex>>,
    raw_stacks: Vec<Vec<FrameId>>,
    stacks: FxHashMap<StackId, Index>,
    classes: Names<ClassId>,
    threads: Names<ThreadId>,
    /// The places in `recording.samples` of the objects that have not been freed.
    unfreed: FxHashMap<SampleId, usize>,
    /// The same for `recording.blocks`, with the bytes that are left.
    unfreed_blocks: BTreeMap<BlockId, (usize, u64)>,
    judged: SampleId,
    ended: bool,
}

/// Ids that have the same name share an index.
#[derive(Default)]
struct Names<Id> {
    names: Interned<String>,
    by_id: FxHashMap<Id, Index>,
}

impl<Id: Eq + std::hash::Hash> Names<Id> {
    fn define(&mut self, id: Id, name: String) {
        self.by_id.insert(id, self.names.add(name));
    }
}

pub fn load(input: impl BufRead, search: &Search) -> Result<Recording, ReadError> {
    let mut reader = Reader::new(input)?;
    from_records(std::iter::from_fn(|| reader.read().transpose()), search)
}

pub fn from_records(
    mut records: impl Iterator<Item = Result<Record, ReadError>>,
    search: &Search,
) -> Result<Recording, ReadError> {
    let mut loader = Loader::default();
    match records.next().transpose()? {
        Some(Record::Start(start)) => {
            loader.recording.end = start.from;
            loader.recording.start = start;
            loader.recording.events.alloc = true;
        }
        _ => return Err(ReadError::NotARecording),
    }
    let loss = loop {
        match records.next().transpose() {
            Ok(Some(_)) if loader.ended => {
                break Some("data follows the recording's end".to_owned());
            }
            Ok(Some(record)) => {
                if loader.take(record).is_none() {
                    break Some("the recording is damaged: a sample refers to nothing".to_owned());
                }
            }
            Ok(None) if loader.ended => break None,
            Ok(None) => {
                break Some("the recording has no end: it was cut, or the JVM died".to_owned());
            }
            Err(ReadError::Io(error)) => return Err(ReadError::Io(error)),
            Err(error) => break Some(error.to_string()),
        }
    };
    let seconds = loader.recording.length().as_secs_f64();
    let loss = loss.map(|loss| format!("{loss}; this is its first {seconds:.1} s"));
    loader.recording.losses.extend(loss);
    Ok(loader.finish(search))
}

impl Loader {
    /// None if the record uses an id that has no definition.
    fn take(&mut self, record: Record) -> Option<()> {
        match record {
            Record::End(end) => {
                self.ended = true;
                self.reach(end.at);
            }
            Record::Failure(failure) => self.recording.losses.push(failure.message),
            Record::Dropped(dropped) => {
                self.recording.dropped = self.recording.dropped.saturating_add(dropped.samples);
            }
            Record::Module(module) => drop(self.modules.insert(module.id, module)),
            Record::JavaFrame(frame) => {
                let function = format!("{}.{}", class_name(&frame.class), frame.method);
                let (file, line) = (frame.file, frame.line);
                self.define(frame.id, [Frame { function, file, line, kind: FrameKind::Java }]);
            }
            Record::GapFrame(gap) => {
                self.define(gap.id, [Frame::named(format!("[{}]", gap.reason), FrameKind::Gap)]);
            }
            Record::NativeFrame(frame) => self.native_frames.push(frame),
            Record::Symbols(symbols) => drop(self.symbols.insert(symbols.frame, symbols.functions)),
            Record::Stack(stack) => {
                self.stacks.insert(stack.id, Index(self.raw_stacks.len() as u32));
                self.raw_stacks.push(stack.frames);
            }
            Record::Class(class) => self.classes.define(class.id, type_name(&class.signature)),
            Record::Thread(thread) => {
                let unnamed = if thread.tid.is_some() { "[unnamed]" } else { "[virtual]" };
                let name = if thread.name.is_empty() { unnamed.to_owned() } else { thread.name };
                self.threads.define(thread.id, name);
            }
            Record::Allocation(allocation) => self.add_sample(&allocation)?,
            Record::Freed(freed) => drop(self.unfreed.remove(&freed.sample)),
            Record::Swept(swept) => self.judged = self.judged.max(swept.through),
            Record::Pause(pause) => {
                self.reach(pause.at + pause.length);
                self.recording.pauses.push(pause);
            }
            Record::Events(events) => self.recording.events = events,
            Record::Sampler(sampler) => self.recording.sampler = Some(sampler),
            Record::Note(note) => self.recording.notes.push(note.message),
            record => self.take_native(record)?,
        }
        Some(())
    }

    fn reach(&mut self, time: Duration) {
        self.recording.end = self.recording.end.max(time);
    }

    fn define(&mut self, id: FrameId, frames: impl IntoIterator<Item = Frame>) {
        let indexes = frames.into_iter().map(|frame| self.recording.frames.add(frame)).collect();
        self.frames.insert(id, indexes);
    }

    fn add_sample(&mut self, allocation: &Allocation) -> Option<()> {
        let &Allocation { id, at, size, weight, in_tlab, .. } = allocation;
        let place = (
            *self.stacks.get(&allocation.stack)?,
            *self.classes.by_id.get(&allocation.class)?,
            *self.threads.by_id.get(&allocation.thread)?,
        );
        let counts = !self.recording.start.live;
        let sample = Sample { in_tlab, counts, ..Sample::new(at, size, weight, place) };
        if self.recording.start.live {
            self.unfreed.insert(id, self.recording.samples.len());
        }
        self.recording.samples.push(sample);
        self.reach(at);
        Some(())
    }

    fn finish(mut self, search: &Search) -> Recording {
        self.define_native_frames(search);
        self.choose_survivors();
        self.keep_unfreed_blocks();
        let unknown = [self.recording.frames.add(Frame::named("[unknown]", FrameKind::Gap))];
        for raw in std::mem::take(&mut self.raw_stacks) {
            let frames =
                raw.iter().map(|id| self.frames.get(id).map_or(&unknown[..], Vec::as_slice));
            let mut stack: Vec<_> = frames.flatten().copied().collect();
            self.trim_allocator(&mut stack);
            self.recording.stacks.push(stack);
        }
        Recording {
            classes: self.classes.names.all,
            threads: self.threads.names.all,
            ..self.recording
        }
    }

    /// The agent alone writes no symbols: those frames are looked up now, if their files are here.
    fn define_native_frames(&mut self, search: &Search) {
        let frames = std::mem::take(&mut self.native_frames);
        let bare = frames.iter().filter(|frame| !self.symbols.contains_key(&frame.id));
        let bare: BTreeSet<ModuleId> = bare.map(|frame| frame.module).collect();
        let started = SystemTime::UNIX_EPOCH + self.recording.start.started;
        let mut symbolizer = Symbolizer::default();
        for module in bare.iter().filter_map(|id| self.modules.get(id)) {
            let path = Path::new(&module.path);
            let file = path.metadata().ok();
            let older =
                file.as_ref().and_then(|file| file.modified().ok()).is_some_and(|at| at < started);
            let usable =
                file.is_none_or(|file| file.is_file()) && (older || !module.build_id.is_empty());
            if !(usable && symbolizer.add(module, path, search)) {
                self.recording.notes.push(format!(
                    "{} is not here as it was recorded, so some of its frames have no name",
                    module.path
                ));
            }
        }
        for frame in frames {
            let path = self.modules.get(&frame.module).map_or("?", |module| &module.path);
            let file = path.rsplit('/').next().unwrap_or_default().to_owned();
            let kind = if file == "libjvm.so" { FrameKind::Jvm } else { FrameKind::Native };
            let recorded = self.symbols.remove(&frame.id);
            match recorded.or_else(|| Some(symbolizer.symbols(&frame)?.functions)) {
                Some(functions) => {
                    let frames = functions.into_iter();
                    let frames = frames.map(|Function { name, file, line }| Frame {
                        function: name,
                        file,
                        line,
                        kind,
                    });
                    self.define(frame.id, frames);
                }
                None => self
                    .define(frame.id, [Frame::named(format!("{file}+{:#x}", frame.address), kind)]),
            }
        }
    }

    fn trim_allocator(&mut self, stack: &mut Vec<FrameIndex>) {
        let frames = &mut self.recording.frames;
        // C++ calls JNI through wrappers in jni.h.
        stack.pop_if(|frame| frames[*frame].function.starts_with("JNIEnv_::"));
        let in_jvm = stack.iter().rev().take_while(|&&frame| frames[frame].kind == FrameKind::Jvm);
        let first = stack.len() - in_jvm.count();
        let starts_with = |prefixes: &[&str]| {
            (first..stack.len())
                .find(|&at| prefixes.iter().any(|it| frames[stack[at]].function.starts_with(it)))
        };
        if let Some(allocator) = starts_with(&ALLOCATOR) {
            stack.truncate(allocator);
        } else if let Some(nameless) = starts_with(&["libjvm.so+"]) {
            // Without symbols, the allocator cannot be told from its callers.
            stack.truncate(nameless);
            stack.push(frames.add(Frame::named("libjvm.so", FrameKind::Jvm)));
        }
    }

    fn choose_survivors(&mut self) {
        let recording = &mut self.recording;
        let nothing_judged = self.judged == SampleId(0);
        if nothing_judged && !self.unfreed.is_empty() {
            recording.notes.push(
                "no collection ran, so garbage counts as surviving; record for longer, or add --gc"
                    .into(),
            );
        }
        for (&id, &place) in &self.unfreed {
            let judged = nothing_judged || id <= self.judged;
            recording.samples[place].counts = judged;
            recording.too_young += u64::from(!judged);
        }
    }
}
