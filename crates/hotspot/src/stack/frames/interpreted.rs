//! Frames of the interpreter, and of the stub that enters Java.
//!
//! From high addresses to low: local variables, a fixed part around fp, monitors, operands.

use std::rc::Rc;

use tenure_vmstructs::{Address, Memory};

use super::absolute;
use crate::stack::{Callee, JavaFrame, LocalKind, Method, Physical, Stack, Unwinder, slot_types};

/// Words from fp to the top of the operands during a call, or zero.
pub(super) const LAST_OPERAND: i64 = -2;
/// A `JavaCallWrapper` keeps the caller's JNI handles after its thread.
const WRAPPER_HANDLES: u64 = 8;
const MAX_OPERANDS: u64 = 1 << 16;

impl Unwinder<'_> {
    pub(in crate::stack) fn interpreted(
        &mut self,
        physical: &Physical,
        callee: &Callee,
        stack: &mut Stack,
    ) -> Option<Callee> {
        let method =
            self.layout.code_cache.method(&self.cursor.reader, &physical.frame, physical.kind)?;
        let method = self.method(method)?;
        let position =
            self.cursor.reader.pointer(physical.frame.fp.words(self.layout.frames.locals - 1));
        let position = position.ok().filter(|position| method.code.contains(position));
        let bci = position.map_or(0, |position| position.since(method.code.start) as u32);
        self.hold_variables(physical, &method, bci, stack);
        self.hold_monitors_and_operands(physical, &method, callee, stack);
        let parameters = method.parameters;
        stack.frames.push(JavaFrame { line: method.line(bci), method });
        Some(Callee { parameters, saved: Vec::new() })
    }

    /// Holds the JNI handles of the native method that called back into Java.
    pub(in crate::stack) fn entry(
        &mut self,
        physical: &Physical,
        stack: &mut Stack,
    ) -> Option<Callee> {
        let reader = &self.cursor.reader;
        let wrapper =
            reader.pointer(physical.frame.fp.words(self.layout.frames.call_wrapper)).ok()?;
        let handles = reader.pointer(wrapper + WRAPPER_HANDLES).ok()?;
        self.hold_handles(stack, handles, physical.colour);
        Some(Callee::default())
    }

    /// A pointer in the fixed part of an interpreted frame.
    pub(super) fn frame_pointer(&self, fp: Address, slot: i64) -> Option<Address> {
        let stored = self.cursor.reader.u64(fp.words(slot)).ok()?;
        (stored != 0).then(|| absolute(fp, stored))
    }

    fn hold_variables(
        &mut self,
        physical: &Physical,
        method: &Method,
        bci: u32,
        stack: &mut Stack,
    ) {
        let Some(first) = self.frame_pointer(physical.frame.fp, self.layout.frames.locals) else {
            return;
        };
        let kind = if method.is_native { LocalKind::Jni } else { LocalKind::Java };
        // A running frame has gone on from the position that it last stored.
        let types = physical.is_mapped.then(|| self.slot_types(method, bci)).flatten();
        stack.is_guessed |= types.is_none();
        for index in 0..method.locals.max(method.parameters) {
            if types.as_ref().is_none_or(|types| types.get(usize::from(index)) == Some(&true)) {
                self.hold_slot(
                    physical,
                    first.words(-i64::from(index)),
                    kind,
                    types.is_some(),
                    stack,
                );
            }
        }
    }

    fn hold_monitors_and_operands(
        &mut self,
        physical: &Physical,
        method: &Method,
        callee: &Callee,
        stack: &mut Stack,
    ) {
        let fp = physical.frame.fp;
        let fixed_end = self.layout.frames.locals - 2;
        let Some(monitors) = self.frame_pointer(fp, fixed_end) else { return };
        // A monitor is a word for the lock, then its object.
        for index in 0..fp.words(fixed_end).0.saturating_sub(monitors.0).min(MAX_OPERANDS) / 16 {
            self.hold_slot(
                physical,
                monitors + 16 * index + 8,
                LocalKind::Monitor,
                physical.is_mapped,
                stack,
            );
        }
        if method.is_native {
            return;
        }
        // Operands are never stale, but for arguments, which the collector updates in the callee.
        let last = self.frame_pointer(fp, LAST_OPERAND);
        let last = last.map_or(physical.frame.sp, |last| last.words(callee.parameters.into()));
        for index in 0..(monitors.0.saturating_sub(last.0) / 8).min(MAX_OPERANDS) {
            self.hold_slot(physical, last + 8 * index, LocalKind::Java, false, stack);
        }
    }

    fn hold_slot(
        &mut self,
        physical: &Physical,
        slot: Address,
        kind: LocalKind,
        is_certain: bool,
        stack: &mut Stack,
    ) {
        let object = self.resolve(physical, self.cursor.reader.u64(slot).unwrap_or(0), false);
        self.hold(stack, object, kind, is_certain);
    }

    fn slot_types(&mut self, method: &Method, bci: u32) -> Option<Rc<[bool]>> {
        let compute = || {
            let code = self
                .cursor
                .reader
                .bytes(method.code.start, method.code.end.since(method.code.start));
            slot_types::at(method, &code.ok()?, bci as usize).map(Rc::from)
        };
        self.slot_types.entry((method.address, bci)).or_insert_with(compute).clone()
    }
}
