//! The stack of the current thread, Java and C frames in their true order.
//!
//! Walking the physical frames is several times cheaper than asking JVMTI for the Java ones, and
//! determines them. So JVMTI is asked only when the physical frames are new.

mod libraries;
mod metadata;
mod walk;

use std::sync::{Arc, Mutex};

use tenure_recording::{FrameId, GapFrame, Module, ModuleId, NativeFrame, Stack, StackId};
use tenure_vmstructs::Address;

pub use libraries::{Libraries, Library};
use metadata::Metadata;
use walk::{CodeLayout, Goal, Physical, Walker};

use crate::journal::{Fingerprint, Journal};
use crate::jvm::{JavaFrame, JavaThread, Jni, Vm};
use crate::session::Session;
use crate::{Result, lock};

/// Deeper stacks lose their outermost frames.
const MOST_FRAMES: usize = 2048;
/// Threads that take a stack at the same moment. Each needs up to 130 KiB.
const MOST_AT_ONCE: usize = 128;

const NOT_UNWOUND: &str = "native frames missing";
const TRUNCATED: &str = "outer frames missing";
const UNKNOWN: &str = "unknown";

pub struct Stacks {
    vm: &'static Vm,
    code: CodeLayout,
    /// On JDK 8.
    metadata: Option<Metadata>,
    libraries: Mutex<Arc<Libraries>>,
    idle: Mutex<Vec<Scratch>>,
}

#[derive(Default)]
struct Scratch {
    walker: Walker,
    java: Vec<JavaFrame>,
}

impl Stacks {
    pub fn new(vm: &'static Vm) -> Result<Stacks> {
        Ok(Stacks {
            vm,
            code: CodeLayout::read(&vm.tables)?,
            metadata: (vm.java == 8).then(|| Metadata::read(&vm.tables)).transpose()?,
            libraries: Mutex::new(Arc::new(Libraries::scan())),
            idle: Mutex::new((0..MOST_AT_ONCE).map(|_| Scratch::default()).collect()),
        })
    }

    /// The stack of a thread that may call JVMTI. None if too many threads ask at once.
    pub fn with_jvmti(&self, session: &Session, jni: Jni, is_virtual: bool) -> Option<StackId> {
        let thread = self.vm.threads.thread_of(jni);
        let mut goal =
            Goal { thread, c_frames: session.settings.native_frames, native_methods: usize::MAX };
        self.with_scratch(|Scratch { walker, java }| {
            if is_virtual {
                // Only part of its frames is on the stack, but that part holds all native methods.
                self.vm.jvmti.stack_trace(MOST_FRAMES, java);
                goal.native_methods = java.iter().filter(|frame| frame.is_native()).count();
                walker.walk(self, &goal);
                return self.splice(session, jni, walker, java, false);
            }
            let complete = walker.walk(self, &goal);
            remembered(session, walker, complete, || {
                self.vm.jvmti.stack_trace(MOST_FRAMES, java);
                self.splice(session, jni, walker, java, complete)
            })
        })
    }

    /// The stack of a thread inside JDK 8.
    pub fn inside_vm(&self, session: &Session, thread: JavaThread) -> Option<StackId> {
        let metadata = self.metadata.as_ref()?;
        let goal =
            Goal { thread, c_frames: session.settings.native_frames, native_methods: usize::MAX };
        self.with_scratch(|Scratch { walker, .. }| {
            let complete = walker.walk(self, &goal);
            remembered(session, walker, complete, || {
                let mut frames = Vec::new();
                for &physical in &walker.frames {
                    let described = metadata.describe(physical);
                    let mut journal = session.journal();
                    frames.extend(c_frame(&mut journal, walker, physical));
                    frames.extend(described.is_err().then(|| gap(&mut journal, UNKNOWN)));
                    frames.extend(described.into_iter().flatten().map(|frame| {
                        let parts = ("java", &frame.class, &frame.method, frame.line);
                        java_frame(&mut journal, Fingerprint::of(parts), frame)
                    }));
                }
                define(&mut session.journal(), frames, complete)
            })
        })
    }

    /// The signature of a class, inside JDK 8.
    pub fn class_signature(&self, klass: Address) -> Option<Vec<u8>> {
        self.metadata.as_ref()?.class_signature(klass).ok()
    }

    fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> Option<T> {
        let mut scratch = lock(&self.idle).pop()?;
        let result = work(&mut scratch);
        lock(&self.idle).push(scratch);
        Some(result)
    }

    fn libraries(&self) -> Arc<Libraries> {
        // Not under our lock: the loader has its own.
        let mut libraries = Arc::clone(&lock(&self.libraries));
        if !libraries.is_current() {
            libraries = Arc::new(Libraries::scan());
            *lock(&self.libraries) = Arc::clone(&libraries);
        }
        libraries
    }

    /// Puts each run of C frames above its native method: the k-th of the walk is the k-th of JVMTI.
    fn splice(
        &self,
        session: &Session,
        jni: Jni,
        walker: &Walker,
        java: &[JavaFrame],
        complete: bool,
    ) -> StackId {
        let is_native_method = |frame: &Physical| matches!(frame, Physical::NativeMethod { .. });
        let mut runs = walker.frames.split_inclusive(is_native_method);
        let mut frames = Vec::with_capacity(java.len());
        let mut journal = session.journal();
        for &frame in java {
            if frame.is_native() && session.settings.native_frames {
                let run = runs.next().filter(|run| run.last().is_some_and(is_native_method));
                let run = run.unwrap_or(&[Physical::Gap]).iter();
                frames.extend(run.filter_map(|&physical| c_frame(&mut journal, walker, physical)));
            }
            let fingerprint = Fingerprint::of(("java", frame));
            if let Some(id) = journal.find(fingerprint) {
                frames.push(FrameId(id));
                continue;
            }
            drop(journal);
            // Now, while the frame keeps its class loaded: a stale method id can crash the JVM.
            let described = self.vm.jvmti.describe(jni, frame);
            journal = session.journal();
            frames.push(match described {
                Some(described) => java_frame(&mut journal, fingerprint, described),
                None => gap(&mut journal, UNKNOWN),
            });
        }
        let whole = java.len() < MOST_FRAMES;
        if complete && whole {
            let root = walker.frames.rsplit(|frame| !matches!(frame, Physical::C { .. })).next();
            let root = root.unwrap_or_default().iter();
            frames.extend(root.filter_map(|&physical| c_frame(&mut journal, walker, physical)));
        }
        define(&mut journal, frames, whole)
    }
}

/// The stack that these physical frames gave before, or else the one that `resolve` gives.
fn remembered(
    session: &Session,
    walker: &Walker,
    complete: bool,
    resolve: impl FnOnce() -> StackId,
) -> StackId {
    if !complete {
        return resolve();
    }
    // The address of a method is reused after its class is unloaded, which takes a pause, or some
    // time after its class is redefined.
    let age = (session.pauses.count(), session.seconds());
    let libraries = walker.libraries.as_ref().map(|libraries| libraries.generation);
    let physical = Fingerprint::of((&walker.frames, age, libraries));
    let known = session.journal().shortcut(physical);
    known.unwrap_or_else(|| {
        let stack = resolve();
        session.journal().add_shortcut(physical, stack);
        stack
    })
}

/// `frames` are innermost first.
fn define(journal: &mut Journal, mut frames: Vec<FrameId>, whole: bool) -> StackId {
    frames.extend((!whole).then(|| gap(journal, TRUNCATED)));
    frames.reverse();
    let fingerprint = Fingerprint::of(("stack", &frames));
    StackId(journal.define(fingerprint, |id| Stack { id: StackId(id), frames }))
}

fn java_frame(
    journal: &mut Journal,
    fingerprint: Fingerprint,
    frame: tenure_recording::JavaFrame,
) -> FrameId {
    FrameId(
        journal.define(fingerprint, |id| tenure_recording::JavaFrame { id: FrameId(id), ..frame }),
    )
}

fn gap(journal: &mut Journal, reason: &str) -> FrameId {
    let record = |id| GapFrame { id: FrameId(id), reason: reason.to_owned() };
    FrameId(journal.define(Fingerprint::of(("gap", reason)), record))
}

/// None for a Java frame, and for one of ours.
fn c_frame(journal: &mut Journal, walker: &Walker, physical: Physical) -> Option<FrameId> {
    let call = match physical {
        Physical::C { return_address } => return_address - 1,
        Physical::Gap => return Some(gap(journal, NOT_UNWOUND)),
        _ => return None,
    };
    let Some(library) = walker.libraries.as_ref()?.at(call) else {
        return Some(gap(journal, UNKNOWN));
    };
    if library.code.contains(&(c_frame as *const () as u64)) {
        return None;
    }
    let Library { path, build_id, bias, .. } = library;
    let module =
        ModuleId(journal.define(Fingerprint::of(("module", path, build_id, bias)), |id| Module {
            id: ModuleId(id),
            path: path.clone(),
            build_id: build_id.clone(),
            bias: *bias,
        }));
    let address = call.0.wrapping_sub(*bias);
    let record = |id| NativeFrame { id: FrameId(id), module, address };
    Some(FrameId(journal.define(Fingerprint::of(("native", module, address)), record)))
}
