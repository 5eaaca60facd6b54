//! Walks the physical frames of the current thread: C by its unwind tables, Java by HotSpot's layout.
#![allow(unsafe_code, reason = "reads the current stack in place")]

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use tenure_vmstructs::{Address, Frame, FrameKind, Memory, Tables};

use super::{Libraries, MAX_FRAMES, Stacks};
use crate::Result;
use crate::jvm::{JavaThread, Probed, Unchecked};
use crate::processor::{self, PROCESSOR, UnwindCache};

// SAFETY: a walk reads the current thread's frames, and the code that they keep loaded.
const OWN_STACK: Unchecked = unsafe { Unchecked::new() };

const MAX_C_FRAMES_IN_A_ROW: usize = 256;

thread_local! {
    /// The JVM or its launcher started this thread, so its outermost C frames tell nothing.
    static PLAIN_ROOT: Cell<bool> = const { Cell::new(false) };
}

/// A physical frame. Equal ones mean equal source frames, while no class is unloaded.
#[derive(Clone, Copy, Hash)]
pub enum Physical {
    C {
        return_address: Address,
    },
    /// C frames are missing here.
    Gap,
    /// The C frames before it are those that this native method called.
    NativeMethod {
        method: Address,
    },
    Interpreted {
        method: Address,
        bytecode: Address,
    },
    /// Code is freed and its place reused, but not its `compile_id`.
    Compiled {
        code: Address,
        pc: Address,
        compile_id: u32,
    },
}

pub struct CodeLayout {
    /// Words from an interpreted frame's fp to its pointer into the bytecode.
    bytecode_slot: i64,
    compile_id: u64,
    original_pc_slot: u64,
    deopt_handlers: Vec<Handler>,
}

enum Handler {
    Address(u64),
    Offset(u64),
}

impl CodeLayout {
    pub fn read(tables: &Tables) -> Result<CodeLayout> {
        let field = |name: &str| tables.offset(&format!("nmethod::{name}")).ok();
        let addresses = ["_deopt_handler_begin", "_deopt_mh_handler_begin"].map(field);
        let offsets = [
            "_deoptimize_offset",
            "_deoptimize_mh_offset",
            "_deopt_handler_offset",
            "_deopt_mh_handler_offset",
            "_deopt_handler_entry_offset",
        ];
        let offsets = offsets.map(field).into_iter().flatten().map(Handler::Offset);
        Ok(CodeLayout {
            bytecode_slot: PROCESSOR.locals_slot(tables) - 1,
            compile_id: tables.offset("nmethod::_compile_id")?,
            original_pc_slot: tables.offset("nmethod::_orig_pc_offset")?,
            deopt_handlers: addresses
                .into_iter()
                .flatten()
                .map(Handler::Address)
                .chain(offsets)
                .collect(),
        })
    }

    fn compiled(&self, code: Address, frame: &Frame) -> Option<Physical> {
        // A deoptimized frame returns to a handler, and keeps its true pc in the frame.
        let deoptimized = self.deopt_handlers.iter().any(|handler| match *handler {
            Handler::Address(field) => {
                OWN_STACK.pointer(code + field).is_ok_and(|at| at == frame.pc)
            }
            Handler::Offset(field) => {
                OWN_STACK.u32(code + field).is_ok_and(|at| code + at.into() == frame.pc)
            }
        });
        let pc = match deoptimized {
            true => OWN_STACK
                .pointer(frame.sp + OWN_STACK.u32(code + self.original_pc_slot).ok()?.into())
                .ok()?,
            false => frame.pc,
        };
        Some(Physical::Compiled {
            code,
            pc,
            compile_id: OWN_STACK.u32(code + self.compile_id).ok()?,
        })
    }
}

/// The frames found, and what finding them needs. It is reused, so that a walk seldom allocates.
#[derive(Default)]
pub struct Walker {
    /// Innermost first.
    pub frames: Vec<Physical>,
    /// Those that the C frames belong to.
    pub libraries: Option<Arc<Libraries>>,
    cache: Option<UnwindCache>,
}

pub struct Goal {
    /// None on a thread that is not Java's.
    pub thread: Option<JavaThread>,
    pub c_frames: bool,
    /// The thread may be anywhere in C, not only where the JVM reports an allocation.
    pub from_anywhere: bool,
    /// Stop after this many native methods.
    pub native_methods: usize,
}

impl Walker {
    /// True if the walk reached the thread's first frame.
    #[inline(never)]
    pub fn walk(&mut self, stacks: &Stacks, goal: &Goal) -> bool {
        self.frames.clear();
        self.libraries = None;
        let complete = self.walk_from(processor::this_frame(), stacks, goal).is_some();
        // No tail call: the frame that the walk starts from must stay.
        std::hint::black_box(complete)
    }

    fn walk_from(&mut self, here: Frame, stacks: &Stacks, goal: &Goal) -> Option<()> {
        let vm = stacks.vm;
        // A coroutine of C runs on a stack of its own.
        let thread = goal.thread.filter(|&thread| vm.threads.stack(thread).contains(&here.sp));
        let stack = thread.map(|thread| here.sp..vm.threads.stack(thread).end);
        let mut next = thread.and_then(|thread| vm.threads.last_frame(vm.threads.anchor(thread)));
        // C frames that no native method called are the VM at work for a bytecode, and are left out.
        let mut callee = Some(here);
        let mut native_methods = 0;
        if goal.from_anywhere {
            let reached_java = goal.c_frames && self.unwind(stacks, here, stack.as_ref());
            let Some((thread, frame)) = thread.zip(next) else {
                return (!reached_java).then_some(());
            };
            // Under a stub the VM may be rebuilding the frames, as it does to deoptimize.
            let is_stub = matches!(vm.code.frame_kind(&OWN_STACK, frame.pc)?, FrameKind::Stub(_));
            (!is_stub || vm.threads.is_in_native(thread)).then_some(())?;
            self.frames.extend((goal.c_frames && !reached_java).then_some(Physical::Gap));
        }
        let stack = stack?;
        while let Some(frame) = next {
            let wanted = self.frames.len() < MAX_FRAMES && native_methods < goal.native_methods;
            (wanted && stack.contains(&frame.sp)).then_some(())?;
            let step = vm.code.step(&OWN_STACK, frame)?;
            next = Some(step.caller);
            let found = match step.kind {
                FrameKind::Stub(_) => continue,
                FrameKind::Entry => {
                    callee = Some(step.caller);
                    next = vm.threads.last_frame(vm.threads.anchor_before(&frame));
                    continue;
                }
                // A native method calls Java only through C, which saves a look at most methods.
                kind => {
                    let native =
                        callee.is_some() && vm.code.is_native_method(&OWN_STACK, &frame, kind);
                    java_frame(stacks, &frame, kind, native)?
                }
            };
            if let (Some(callee), Physical::NativeMethod { .. }) = (callee.take(), found) {
                native_methods += 1;
                let unwound = goal.from_anywhere && callee == here;
                if goal.c_frames && !unwound && !self.unwind(stacks, callee, Some(&stack)) {
                    self.frames.push(Physical::Gap);
                }
            }
            self.frames.push(found);
        }
        if let Some(callee) = callee.filter(|_| goal.c_frames) {
            self.unwind_root(stacks, callee, &stack);
        }
        Some(())
    }

    /// Adds the C frames at the bottom of a thread that native code started.
    fn unwind_root(&mut self, stacks: &Stacks, callee: Frame, stack: &Range<Address>) {
        let java_frames = self.frames.len();
        if java_frames > 0 && PLAIN_ROOT.get() {
            return;
        }
        self.unwind(stacks, callee, Some(stack));
        let libraries = self.libraries.as_deref();
        let is_plain = |frame: &Physical| match frame {
            Physical::C { return_address } => libraries
                .and_then(|libraries| libraries.at(*return_address))
                .is_some_and(|library| starts_java_threads(&library.path)),
            _ => true,
        };
        if java_frames > 0 && self.frames[java_frames..].iter().all(is_plain) {
            PLAIN_ROOT.set(true);
            self.frames.truncate(java_frames);
        }
    }

    /// Adds C frames; true if they led into generated code.
    fn unwind(&mut self, stacks: &Stacks, start: Frame, stack: Option<&Range<Address>>) -> bool {
        let libraries = self.libraries.get_or_insert_with(|| stacks.libraries());
        let cache = self.cache.get_or_insert_with(UnwindCache::new);
        let probed = Probed::default();
        let read = |at: u64| match stack {
            Some(stack) if stack.start.0 <= at && at <= stack.end.0.saturating_sub(8) => {
                OWN_STACK.u64(Address(at)).ok()
            }
            None if start.sp.0 <= at => probed.u64(Address(at)).ok(),
            _ => None,
        };
        let mut frame = start;
        for _ in 0..MAX_C_FRAMES_IN_A_ROW {
            if stacks.vm.code.contains(frame.pc) {
                return true;
            }
            self.frames.push(Physical::C { return_address: frame.pc });
            match libraries.unwinder.caller(frame, cache, read) {
                Some(caller) if caller.pc.0 != 0 => frame = caller,
                _ => break,
            }
        }
        false
    }
}

fn java_frame(stacks: &Stacks, frame: &Frame, kind: FrameKind, native: bool) -> Option<Physical> {
    let vm = stacks.vm;
    match kind {
        _ if native => {
            Some(Physical::NativeMethod { method: vm.code.method(&OWN_STACK, frame, kind)? })
        }
        FrameKind::Compiled(code) => stacks.code.compiled(code, frame),
        _ => Some(Physical::Interpreted {
            method: vm.code.method(&OWN_STACK, frame, kind)?,
            bytecode: OWN_STACK.pointer(frame.fp.words(stacks.code.bytecode_slot)).ok()?,
        }),
    }
}

fn starts_java_threads(path: &str) -> bool {
    matches!(crate::loaded::stem(path), "libjvm" | "libjli" | "libc" | "libpthread" | "ld" | "java")
}
