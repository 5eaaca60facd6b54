//! Cuts the stack of a thread into frames.
//!
//! A thread that has left Java code noted its last Java frame in an anchor, and all its frames are
//! exact. For one that is running, the frames are sought from its registers, and the top is guessed.

use std::ops::Range;

use tenure_vmstructs::{Address, Frame, FrameKind, Memory, Step};

use super::{RETURN_ADDRESS, SAVED_FRAME_POINTER};
use crate::Registers;
use crate::collector::z::StackColours;
use crate::stack::{Physical, Stack, Unwinder};

/// Frames at the top of a running thread that are scanned, in case they are half built.
const DOUBTFUL_FRAMES: usize = 2;
const MAX_ATTEMPTS: usize = 512;
/// More than a method has words of arguments.
const MAX_ARGUMENTS: i64 = 260;

/// What a `JavaThread` says about its stack.
pub(crate) struct ThreadStack<'a> {
    pub bounds: Range<Address>,
    pub anchor: Address,
    /// The JNI handles of the native method on top.
    pub handles: Address,
    pub is_in_java: bool,
    pub registers: Option<&'a Registers>,
    pub colours: &'a StackColours,
}

#[derive(Default)]
struct Walk {
    frames: Vec<Physical>,
    /// It ended where Java was first entered.
    is_whole: bool,
    /// The position of the outermost frame that entered a continuation.
    carrier: Option<usize>,
    /// How far up the thread's own stack it came.
    reached: Address,
}

impl Unwinder<'_> {
    /// The stack of a thread and, if `is_carrier`, that of the virtual thread on top of it.
    pub fn thread_stacks(
        &mut self,
        thread: &ThreadStack,
        is_carrier: bool,
    ) -> (Stack, Option<Stack>) {
        let mut top = Stack::default();
        self.hold_handles(&mut top, thread.handles, thread.colours.of_thread());
        let walk = match (self.anchored(thread.anchor), thread.registers) {
            (Some(frame), _) => self.walk_past_gaps(thread, frame, &mut top),
            (None, Some(registers)) if thread.is_in_java => {
                self.walk_running(thread, registers, &mut top)
            }
            (None, _) => {
                top.is_guessed |= thread.is_in_java;
                Walk::default()
            }
        };
        let Some(split) = walk.carrier.filter(|_| is_carrier) else {
            self.describe(&walk.frames, &mut top);
            return (top, None);
        };
        let mut carrier = Stack::default();
        self.describe(&walk.frames[..split], &mut top);
        self.describe(&walk.frames[split..], &mut carrier);
        (carrier, Some(top))
    }

    /// Where the frame with this sp goes on once its callee returns.
    pub(super) fn return_address_below(&self, sp: Address) -> Option<Address> {
        let saved = self.cursor.reader.pointer(sp.words(RETURN_ADDRESS)).ok()?;
        Some(self.layout.code_cache.processor.return_address(saved))
    }

    fn anchored(&self, anchor: Address) -> Option<Frame> {
        let (reader, at) = (&self.cursor.reader, &self.layout.frames.at);
        let sp = reader.pointer(anchor + at.anchor_sp).ok()?.non_null()?;
        let pc = reader.pointer(anchor + at.anchor_pc).ok()?.non_null();
        let pc = pc.or_else(|| self.return_address_below(sp))?;
        Some(Frame { pc, sp, fp: reader.pointer(anchor + at.anchor_fp).ok()? })
    }

    /// Where a frame cannot be left, looks for the next one that leads to the stack's end.
    fn walk_past_gaps(&mut self, thread: &ThreadStack, first: Frame, stack: &mut Stack) -> Walk {
        let mut walk = self.walk(thread, first, stack);
        if !walk.is_whole {
            let rest = self.search(thread, walk.reached, Address::NULL).unwrap_or_default();
            self.scan_top(thread, walk.reached, &rest, stack);
            walk.carrier =
                rest.carrier.map(|position| walk.frames.len() + position).or(walk.carrier);
            walk.frames.extend(rest.frames);
        }
        walk
    }

    fn walk_running(
        &mut self,
        thread: &ThreadStack,
        registers: &Registers,
        stack: &mut Stack,
    ) -> Walk {
        let [pc, sp, fp] = [registers.pc, registers.sp, registers.fp].map(Address);
        let processor = self.layout.code_cache.processor;
        // A function that has built no frame is left by the link register.
        let caller = registers.link.map(|link| processor.return_address(Address(link)));
        let mut walk = std::iter::once(pc)
            .chain(caller)
            .find_map(|pc| self.attempt(thread, Frame { pc, sp, fp }))
            .or_else(|| self.search(thread, sp, fp))
            .unwrap_or_default();
        walk.frames.iter_mut().take(1).for_each(|top| top.is_mapped = false);
        for &word in &registers.general {
            self.guess(stack, word, thread.colours.of_thread());
        }
        self.scan_top(thread, sp - processor.red_zone, &walk, stack);
        walk
    }

    /// Scans from `start` through the first frames of a walk that was found by trial.
    fn scan_top(&mut self, thread: &ThreadStack, start: Address, walk: &Walk, stack: &mut Stack) {
        let sps = walk.frames.iter().map(|physical| physical.frame.sp);
        let end = sps.filter(|sp| thread.bounds.contains(sp)).nth(DOUBTFUL_FRAMES);
        let range = start.max(thread.bounds.start)..end.unwrap_or(thread.bounds.end);
        stack.is_guessed = true;
        for (slot, word) in self.cursor.reader.scan(range).collect::<Vec<_>>() {
            self.guess(stack, word, thread.colours.of_frame(slot));
        }
    }

    /// Tries each code address from `start` up as a return address, and as the pc of a signal.
    fn search(&mut self, thread: &ThreadStack, start: Address, fp: Address) -> Option<Walk> {
        let reader = &self.cursor.reader;
        let word = |at| reader.pointer(at).unwrap_or_default();
        let slots = reader.scan(start.max(thread.bounds.start)..thread.bounds.end);
        let processor = self.layout.code_cache.processor;
        let (signal_sp, signal_fp) = processor.signal_slots;
        let code = slots
            .map(|(slot, saved)| (slot, processor.return_address(Address(saved))))
            .filter(|&(_, pc)| self.layout.code_cache.contains(pc))
            .take(MAX_ATTEMPTS);
        let candidates = code.flat_map(|(slot, pc)| {
            let sp = slot.words(-RETURN_ADDRESS);
            let interrupted =
                Frame { pc, sp: word(slot.words(signal_sp)), fp: word(slot.words(signal_fp)) };
            // Between the two lie the saved vector registers.
            let is_signal = interrupted.sp > slot + 512;
            let returned_to =
                [word(sp.words(SAVED_FRAME_POINTER)), fp].map(|fp| Frame { pc, sp, fp });
            returned_to.into_iter().chain(is_signal.then_some(interrupted))
        });
        candidates.collect::<Vec<_>>().into_iter().find_map(|frame| self.attempt(thread, frame))
    }

    fn attempt(&mut self, thread: &ThreadStack, frame: Frame) -> Option<Walk> {
        Some(self.walk(thread, frame, &mut Stack::default())).filter(|walk| walk.is_whole)
    }

    fn walk(&mut self, thread: &ThreadStack, mut frame: Frame, stack: &mut Stack) -> Walk {
        let mut walk = Walk::default();
        // ZGC knows a frame by its lowest address, which an interpreted callee extends.
        let mut top = frame.sp;
        let mut crossed_barrier = false;
        while frame.sp > walk.reached && thread.bounds.contains(&frame.sp) {
            walk.reached = frame.sp;
            let Some(Step { kind, caller }) = self.step(frame) else {
                let Some(carrier) = self.cross_barrier(thread, frame, &mut walk, stack) else {
                    break;
                };
                (frame, top, crossed_barrier) = (carrier, carrier.sp, true);
                continue;
            };
            if matches!(kind, FrameKind::Interpreted | FrameKind::Entry)
                && !(frame.sp..thread.bounds.end).contains(&frame.fp)
            {
                break;
            }
            if self.enters_continuation(&frame, kind) {
                walk.carrier = Some(walk.frames.len());
            }
            let colour = thread.colours.of_frame(top);
            walk.frames.push(Physical {
                frame,
                kind,
                colour,
                is_compressed: false,
                is_mapped: true,
                entered_continuation: std::mem::take(&mut crossed_barrier),
            });
            top = if kind == FrameKind::Interpreted {
                frame.fp.words(-SAVED_FRAME_POINTER)
            } else {
                caller.sp
            };
            frame = caller;
            if let Some(anchor) = walk.frames.last().and_then(|last| self.earlier_anchor(last)) {
                let Some(earlier) = self.anchored(anchor) else {
                    walk.is_whole = thread.bounds.contains(&anchor);
                    break;
                };
                (frame, top) = (earlier, earlier.sp);
            }
        }
        walk
    }

    /// Leaves a frame, if it is one of a method that exists.
    fn step(&mut self, frame: Frame) -> Option<Step> {
        let code_cache = &self.layout.code_cache;
        let step = code_cache.step(&self.cursor.reader, frame)?;
        if matches!(step.kind, FrameKind::Interpreted | FrameKind::Compiled(_)) {
            self.method(code_cache.method(&self.cursor.reader, &frame, step.kind)?)?;
        }
        Some(step)
    }

    /// Where a frame that entered Java from native code noted the last Java frame before it.
    fn earlier_anchor(&self, physical: &Physical) -> Option<Address> {
        let (reader, layout) = (&self.cursor.reader, &self.layout.frames);
        match physical.kind {
            FrameKind::Entry => {
                let wrapper = reader.pointer(physical.frame.fp.words(layout.call_wrapper)).ok()?;
                Some(wrapper + layout.at.wrapper_anchor)
            }
            FrameKind::Stub(blob) => {
                let offset = reader.u32(blob + layout.upcall_anchor?).ok()?;
                let name =
                    reader.c_string(reader.pointer(blob + layout.at.blob_name).ok()?).ok()?;
                name.starts_with("upcall_stub").then_some(physical.frame.sp + offset.into())
            }
            _ => None,
        }
    }

    fn enters_continuation(&mut self, frame: &Frame, kind: FrameKind) -> bool {
        let method = self.layout.code_cache.method(&self.cursor.reader, frame, kind);
        let method = method.and_then(|method| self.method(method));
        method.is_some_and(|method| method.is_native && *method.name == *b"enterSpecial")
    }

    /// A continuation whose older frames are still in the heap returns to a barrier. Above that is
    /// its entry, which names it in its second or third word. Adds those frames, and returns the
    /// entry's caller.
    fn cross_barrier(
        &mut self,
        thread: &ThreadStack,
        frame: Frame,
        walk: &mut Walk,
        stack: &mut Stack,
    ) -> Option<Frame> {
        let kind = self.layout.code_cache.frame_kind(&self.cursor.reader, frame.pc);
        if walk.frames.is_empty() || !matches!(kind, Some(FrameKind::Stub(_))) {
            return None;
        }
        let (continuation, caller) = (0..MAX_ARGUMENTS).find_map(|words| {
            let (entry, reader) = (frame.sp.words(words), &self.cursor.reader);
            let sp = entry + self.layout.frames.continuation_entry;
            let word = |at| reader.pointer(at).ok();
            let caller = Frame {
                pc: self.return_address_below(sp)?,
                sp,
                fp: word(sp.words(SAVED_FRAME_POINTER))?,
            };
            self.layout.code_cache.find_blob(reader, caller.pc)?;
            let colour = thread.colours.of_frame(entry);
            let references = &self.cursor.heap.references;
            let named = [word(entry + 8)?, word(entry + 16)?]
                .map(|it| references.on_stack(reader, it.0, colour));
            let is_continuation =
                |object: &Address| self.cursor.is_instance(*object, "jdk/internal/vm/Continuation");
            Some((named.into_iter().find(is_continuation)?, caller))
        })?;
        walk.frames.extend(self.continuation_frames(continuation, stack));
        walk.carrier = Some(walk.frames.len());
        Some(caller)
    }
}
