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

use crate::context::Context;
use crate::journal::{Fingerprint, Journal};
use crate::jvm::{JavaFrame, JavaThread, Jni, Probed, Vm};
use crate::{Result, lock};

/// Deeper stacks lose their outermost frames.
const MAX_FRAMES: usize = 2048;
/// Threads that take a stack at the same moment. Each needs up to 130 KiB.
const MAX_AT_ONCE: usize = 128;

const NOT_UNWOUND: &str = "native frames missing";
const TRUNCATED: &str = "outer frames missing";
const UNKNOWN: &str = "unknown";

pub struct Stacks {
    vm: &'static Vm,
    code: CodeLayout,
    metadata: Result<Metadata>,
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
            metadata: Metadata::read(vm).map_err(Into::into),
            libraries: Mutex::new(Arc::new(Libraries::scan())),
            idle: Mutex::new((0..MAX_AT_ONCE).map(|_| Scratch::default()).collect()),
        })
    }

    /// The stack of a thread that may call JVMTI. None if too many threads ask at once.
    pub fn with_jvmti(&self, context: &Context, jni: Jni, is_virtual: bool) -> Option<StackId> {
        let mut goal = goal(context, Some(self.vm.threads.thread_of(jni)), false);
        self.with_scratch(|Scratch { walker, java }| {
            if is_virtual {
                // Only part of its frames is on the stack, but that part holds all native methods.
                self.vm.jvmti.stack_trace(MAX_FRAMES, java);
                goal.native_methods = java.iter().filter(|frame| frame.is_native()).count();
                walker.walk(self, &goal);
                return self.splice(context, jni, walker, java, false);
            }
            let complete = walker.walk(self, &goal);
            remembered(context, walker, complete, false, || {
                self.vm.jvmti.stack_trace(MAX_FRAMES, java);
                self.splice(context, jni, walker, java, complete)
            })
        })
    }

    /// Fails if stacks cannot be taken without JVMTI.
    pub fn check_unaided(&self) -> Result<()> {
        let error = self.metadata.as_ref().err();
        error.map_or(Ok(()), |error| Err(format!("this JVM is not supported: {error}").into()))
    }

    /// The stack of a thread inside JDK 8.
    pub fn inside_vm(&self, context: &Context, thread: JavaThread) -> Option<StackId> {
        Some(self.unaided(context, &goal(context, Some(thread), false))?.0)
    }

    /// The stack of any thread in any state, with its C frames first.
    pub fn anywhere(&self, context: &Context, jni: Option<Jni>) -> StackId {
        let thread = jni.map(|jni| self.vm.threads.thread_of(jni));
        let stack = self.unaided(context, &goal(context, thread, true));
        stack.map_or_else(|| define(&mut context.journal(), Vec::new(), false), |(stack, _)| stack)
    }

    /// The stack of a thread that has called a JNI function outside a critical section.
    pub fn in_jni(&self, context: &Context, jni: Jni) -> StackId {
        match self.unaided(context, &goal(context, Some(self.vm.threads.thread_of(jni)), true)) {
            Some((stack, true)) => stack,
            // JVMTI also knows the frames that a virtual thread keeps in the heap.
            _ => self
                .with_jvmti(context, jni, true)
                .unwrap_or_else(|| self.anywhere(context, Some(jni))),
        }
    }

    /// A stack of one C frame.
    pub fn call_site(&self, context: &Context, return_address: Address) -> StackId {
        let libraries = self.libraries();
        let mut journal = context.journal();
        let frame = c_frame(&mut journal, Some(&libraries), Physical::C { return_address });
        define(&mut journal, frame.into_iter().collect(), false)
    }

    /// The signature of a class, inside JDK 8.
    pub fn class_signature(&self, klass: Address) -> Option<Vec<u8>> {
        self.metadata.as_ref().ok()?.class_signature(klass).ok()
    }

    /// A stack from the JVM's metadata alone, and whether it is whole.
    fn unaided(&self, context: &Context, goal: &Goal) -> Option<(StackId, bool)> {
        let metadata = self.metadata.as_ref().ok()?;
        self.with_scratch(|Scratch { walker, .. }| {
            let complete = walker.walk(self, goal);
            let stack = remembered(context, walker, complete, true, || {
                let (mut frames, memory) = (Vec::new(), Probed::default());
                for &physical in &walker.frames {
                    let described = metadata.describe(&memory, physical);
                    let mut journal = context.journal();
                    frames.extend(c_frame(&mut journal, walker.libraries.as_deref(), physical));
                    frames.extend(described.is_err().then(|| gap(&mut journal, UNKNOWN)));
                    frames.extend(described.into_iter().flatten().map(|frame| {
                        let parts = ("java", &frame.class, &frame.method, frame.line);
                        java_frame(&mut journal, Fingerprint::of(parts), frame)
                    }));
                }
                define(&mut context.journal(), frames, complete)
            });
            (stack, complete)
        })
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
        context: &Context,
        jni: Jni,
        walker: &Walker,
        java: &[JavaFrame],
        complete: bool,
    ) -> StackId {
        let is_native_method = |frame: &Physical| matches!(frame, Physical::NativeMethod { .. });
        let mut runs = walker.frames.split_inclusive(is_native_method);
        let mut frames = Vec::with_capacity(java.len());
        let mut journal = context.journal();
        for &frame in java {
            if frame.is_native() && context.settings.native_frames {
                let run = runs.next().filter(|run| run.last().is_some_and(is_native_method));
                let run = run.unwrap_or(&[Physical::Gap]).iter();
                frames.extend(run.filter_map(|&physical| {
                    c_frame(&mut journal, walker.libraries.as_deref(), physical)
                }));
            }
            let fingerprint = Fingerprint::of(("java", frame));
            if let Some(id) = journal.find(fingerprint) {
                frames.push(FrameId(id));
                continue;
            }
            drop(journal);
            // Now, while the frame keeps its class loaded: a stale method id can crash the JVM.
            let described = self.vm.jvmti.describe(jni, frame);
            journal = context.journal();
            frames.push(match described {
                Some(described) => java_frame(&mut journal, fingerprint, described),
                None => gap(&mut journal, UNKNOWN),
            });
        }
        let whole = java.len() < MAX_FRAMES;
        if complete && whole {
            let root = walker.frames.rsplit(|frame| !matches!(frame, Physical::C { .. })).next();
            let root = root.unwrap_or_default().iter();
            frames.extend(root.filter_map(|&physical| {
                c_frame(&mut journal, walker.libraries.as_deref(), physical)
            }));
        }
        define(&mut journal, frames, whole)
    }
}

fn goal(context: &Context, thread: Option<JavaThread>, from_anywhere: bool) -> Goal {
    let c_frames = context.settings.native_frames;
    Goal { thread, c_frames, from_anywhere, native_methods: usize::MAX }
}

/// The stack that these physical frames gave before, or else the one that `resolve` gives.
fn remembered(
    context: &Context,
    walker: &Walker,
    complete: bool,
    unaided: bool,
    resolve: impl FnOnce() -> StackId,
) -> StackId {
    // JVMTI sees past the end of the walk.
    if !complete && !unaided {
        return resolve();
    }
    // The address of a method is reused after its class is unloaded, which takes a pause, or some
    // time after its class is redefined.
    let age = (context.pauses.count(), context.seconds());
    let libraries = walker.libraries.as_ref().map(|libraries| libraries.generation);
    let physical = Fingerprint::of((&walker.frames, age, libraries, complete));
    let known = context.journal().shortcut(physical);
    known.unwrap_or_else(|| {
        let stack = resolve();
        context.journal().add_shortcut(physical, stack);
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
fn c_frame(
    journal: &mut Journal,
    libraries: Option<&Libraries>,
    physical: Physical,
) -> Option<FrameId> {
    let call = match physical {
        Physical::C { return_address } => return_address - 1,
        Physical::Gap => return Some(gap(journal, NOT_UNWOUND)),
        _ => return None,
    };
    let Some(library) = libraries?.at(call) else {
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
