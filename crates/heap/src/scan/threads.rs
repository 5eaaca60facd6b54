//! Threads and their stacks, from the root and trace records.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_hprof::read::Outline;
use tenure_hprof::{self as hprof, Id, RootKind};

use super::Scan;
use crate::class::source_form;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// The class and the method: `java.lang.Thread.run`.
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub native: bool,
}

/// As in a Java stack trace.
impl std::fmt::Display for Frame {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let function = &self.function;
        match (&self.file, self.line) {
            _ if self.native => write!(out, "{function}(Native Method)"),
            (Some(file), Some(line)) => write!(out, "{function}({file}:{line})"),
            (file, _) => write!(out, "{function}({})", file.as_deref().unwrap_or("Unknown Source")),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    /// The `java.lang.Thread`.
    pub id: Id,
    /// Places in the table of frames, the innermost first.
    pub(crate) frames: Vec<u32>,
    /// What the stack holds: the kind of root, the object, and the frame's number if it is known.
    pub locals: Vec<(RootKind, Id, Option<u32>)>,
}

impl Thread {
    /// Whether the JVM wrote the dump for this thread's `OutOfMemoryError`.
    pub(crate) fn is_out_of_memory(&self, frames: &[Frame]) -> bool {
        let top = self.frames.first().map(|&frame| &frames[frame as usize]);
        top.is_some_and(|frame| frame.function == "java.lang.OutOfMemoryError.<init>")
    }
}

impl Scan {
    /// The threads with their distinct frames, and the roots that are not locals of one of them.
    ///
    /// As in MAT, a local belongs to its thread only if the thread's root came first and its object is there.
    pub fn threads_and_roots(
        &self,
        has_record: impl Fn(Id) -> bool,
    ) -> (Vec<Thread>, Vec<Frame>, Vec<(RootKind, Id)>) {
        let class_names: FxHashMap<u32, Id> =
            self.outline.classes.iter().map(|class| (class.serial, class.name)).collect();
        let (mut threads, mut frames, mut roots) = (Vec::<Thread>::new(), Vec::new(), Vec::new());
        let (mut thread_by_serial, mut known_frames) =
            (FxHashMap::<u32, usize>::default(), FxHashMap::default());
        let mut thread_by_id = FxHashMap::<Id, usize>::default();
        for root in &self.roots {
            let in_frame = matches!(root.kind, RootKind::JavaFrame | RootKind::JniLocal);
            let is_local =
                in_frame || matches!(root.kind, RootKind::NativeStack | RootKind::ThreadBlock);
            if let Some(&thread) = thread_by_serial.get(&root.thread).filter(|_| is_local) {
                let frame = Some(root.position)
                    .filter(|&number| in_frame && (number as usize) < threads[thread].frames.len());
                threads[thread].locals.push((root.kind, root.object, frame));
                continue;
            }
            roots.push((root.kind, root.object));
            if root.kind == RootKind::ThreadObject && has_record(root.object) {
                let trace =
                    self.outline.traces.get(&root.position).map_or(&[][..], |trace| &trace.frames);
                let stack = trace.iter().map(|id| {
                    let record = self.outline.frames.get(id);
                    *known_frames
                        .entry(record.map(|frame| (frame.class_serial, frame.method, frame.line)))
                        .or_insert_with(|| {
                            frames.push(describe(&self.outline, &class_names, record));
                            frames.len() as u32 - 1
                        })
                });
                // A thread may have several root records. The first that has a stack gives it.
                let place = *thread_by_id.entry(root.object).or_insert_with(|| {
                    threads.push(Thread {
                        id: root.object,
                        frames: Vec::new(),
                        locals: Vec::new(),
                    });
                    threads.len() - 1
                });
                if threads[place].frames.is_empty() {
                    threads[place].frames = stack.collect();
                }
                thread_by_serial.insert(root.thread, place);
            }
        }
        (threads, frames, roots)
    }
}

fn describe(
    outline: &Outline,
    class_names: &FxHashMap<u32, Id>,
    record: Option<&hprof::Frame>,
) -> Frame {
    const NATIVE_LINE: i32 = -3;
    let class = record.and_then(|frame| outline.string(*class_names.get(&frame.class_serial)?));
    let method = record.and_then(|frame| outline.string(frame.method));
    let file = record.and_then(|frame| outline.string(frame.source_file));
    Frame {
        function: format!(
            "{}.{}",
            source_form(class.as_deref().unwrap_or("?")),
            method.as_deref().unwrap_or("?")
        ),
        file: file.map(String::from).filter(|file| !file.is_empty() && file != "Unknown Source"),
        line: record.and_then(|frame| u32::try_from(frame.line).ok()).filter(|&line| line > 0),
        native: record.is_some_and(|frame| frame.line == NATIVE_LINE),
    }
}
