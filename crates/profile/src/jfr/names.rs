//! Stacks, classes and threads. Their keys hold within one chunk, and equal ones share an index.

use rustc_hash::FxHashMap;
use tenure_jfr::{Chunk, Constant, Value};

use crate::frame::{FrameIndex, Frames, class_name, type_name};
use crate::recording::{Index, Interned};
use crate::{Frame, FrameKind, Recording};

const UNKNOWN: &str = "[unknown]";

#[derive(Default)]
pub(super) struct Names {
    frames: Frames,
    stacks: Interned<Vec<FrameIndex>>,
    pub classes: Interned<String>,
    threads: Interned<String>,
    /// The stacks, classes and threads of the present chunk. `None` is a field that an event lacks.
    known_stacks: FxHashMap<Option<Constant>, Index>,
    known_names: KnownNames,
    /// By method, line and type of frame.
    known_frames: FxHashMap<(Constant, u32, Option<Constant>), FrameIndex>,
    /// The events that could not be decoded.
    pub unreadable: u64,
}

impl Names {
    pub fn begin_chunk(&mut self) {
        self.known_stacks.clear();
        self.known_names.previous = std::mem::take(&mut self.known_names.present);
        self.known_frames.clear();
    }

    #[inline]
    pub fn stack(&mut self, chunk: &Chunk, key: Option<Constant>) -> Index {
        if let Some(&known) = self.known_stacks.get(&key) {
            return known;
        }
        let trace = key.and_then(|key| chunk.constant(key));
        let frames = trace.into_iter().flat_map(|trace| trace.elements("frames"));
        let mut stack: Vec<_> = frames.map(|frame| self.frame(frame)).collect();
        let gap = match trace {
            Some(trace) if trace.number("truncated") == Some(1) => Some("[truncated]"),
            None if key.is_some_and(|key| !key.is_null()) => Some(UNKNOWN),
            _ => stack.is_empty().then_some("[no stack was recorded]"),
        };
        stack.extend(gap.map(|gap| self.frames.add(Frame::named(gap, FrameKind::Gap))));
        stack.reverse();
        *self.known_stacks.entry(key).or_insert(self.stacks.add(stack))
    }

    #[inline]
    pub fn class(&mut self, chunk: &Chunk, key: Option<Constant>) -> Index {
        let name = || key.and_then(|key| source_name(chunk.constant(key)?));
        self.known_names.index(&mut self.classes, key, name)
    }

    #[inline]
    pub fn thread(&mut self, chunk: &Chunk, key: Option<Constant>) -> Index {
        let name = || {
            let thread = chunk.constant(key?)?;
            let name = ["javaName", "osName"].iter().filter_map(|field| thread.text(field));
            let unnamed =
                if thread.number("virtual") == Some(1) { "[virtual]" } else { "[unnamed]" };
            Some(
                name.into_iter().find(|name| !name.is_empty()).map_or(unnamed.into(), String::from),
            )
        };
        self.known_names.index(&mut self.threads, key, name)
    }

    /// A stack that only says why there is none.
    pub fn gap(&mut self, reason: &str) -> Index {
        self.stacks.add(vec![self.frames.add(Frame::named(reason, FrameKind::Gap))])
    }

    pub fn innermost_first(&self, stack: Index) -> Vec<Frame> {
        stack.of(&self.stacks.all).iter().rev().map(|&frame| self.frames[frame].clone()).collect()
    }

    fn frame(&mut self, frame: Value) -> FrameIndex {
        let line = frame.number("lineNumber").unwrap_or(0) as u32;
        let key = frame.constant("method").map(|method| (method, line, frame.constant("type")));
        if let Some(&known) = key.and_then(|key| self.known_frames.get(&key)) {
            return known;
        }
        let unknown = || Frame::named(UNKNOWN, FrameKind::Gap);
        let index = self.frames.add(named_frame(frame, line).unwrap_or_else(unknown));
        self.known_frames.extend(key.map(|key| (key, index)));
        index
    }

    pub fn finish(self, recording: &mut Recording) {
        if self.unreadable > 0 {
            recording.losses.push(format!("{} events are damaged, and left out", self.unreadable));
        }
        (recording.frames, recording.stacks) = (self.frames, self.stacks.all);
        (recording.classes, recording.threads) = (self.classes.all, self.threads.all);
    }
}

#[derive(Default)]
struct KnownNames {
    present: FxHashMap<Constant, Index>,
    /// A chunk that was cut lacks its last constants. A class or a thread has one key for life.
    previous: FxHashMap<Constant, Index>,
}

impl KnownNames {
    #[inline]
    fn index(
        &mut self,
        all: &mut Interned<String>,
        key: Option<Constant>,
        name: impl FnOnce() -> Option<String>,
    ) -> Index {
        let Some(key) = key else { return all.add(UNKNOWN.to_owned()) };
        *self.present.entry(key).or_insert_with(|| match (name(), self.previous.get(&key)) {
            (None, Some(&earlier)) => earlier,
            (name, _) => all.add(name.unwrap_or_else(|| UNKNOWN.to_owned())),
        })
    }
}

/// JFR names a class as the JVM does, and an array by its signature.
pub(super) fn source_name(class: Value) -> Option<String> {
    let name = class.text("name")?;
    Some(if name.starts_with('[') { type_name(&name) } else { class_name(&name) })
}

fn named_frame(frame: Value, line: u32) -> Option<Frame> {
    let method = frame.get("method")?;
    let (name, class) = (method.text("name")?, method.get("type").and_then(|it| it.text("name")));
    let class = class.unwrap_or_default();
    // For a frame of C or C++, async-profiler puts the library in the class's place.
    let is_c = class.is_empty()
        || matches!(frame.text("type").as_deref(), Some("C++" | "Kernel"))
        || class.ends_with(".so")
        || class.contains(".so.");
    if is_c {
        let kind = if class == "libjvm.so" { FrameKind::Jvm } else { FrameKind::Native };
        return Some(Frame::named(name, kind));
    }
    let function = format!("{}.{name}", class_name(&class));
    // JFR keeps no name of a source file.
    Some(Frame {
        function,
        file: None,
        line: Some(line).filter(|&it| it as i32 > 0),
        kind: FrameKind::Java,
    })
}
