//! The Java frames and the references in frames of compiled code.

use std::rc::Rc;

use tenure_vmstructs::{Address, FrameKind, Memory};

use super::call_site::{CallSite, Value};
use super::frames::RESULT_REGISTER;
use super::oop_map::{Place, Slot};
use super::{Callee, JavaFrame, LocalKind, Physical, Stack, Unwinder};

impl Unwinder<'_> {
    pub(super) fn compiled(
        &mut self,
        physical: &Physical,
        code: Address,
        callee: &Callee,
        stack: &mut Stack,
    ) -> Option<Callee> {
        let reader = &self.cursor.reader;
        let outermost = self.layout.code_cache.method(reader, &physical.frame, physical.kind)?;
        let outermost = self.method(outermost)?;
        let site = self.call_site(physical, code);
        let map = site.map.as_ref().filter(|_| physical.is_mapped);
        if site.returns_reference && map.is_some() {
            // At the safepoint after a call, no map lists its result yet.
            let result = Value::Slot(Slot { place: RESULT_REGISTER, is_narrow: false });
            self.hold_value(physical, callee, result, LocalKind::Java, false, stack);
        }
        // What no scope names: arguments of a native method, and fields of objects never allocated.
        let kind = if outermost.is_native { LocalKind::Jni } else { LocalKind::Java };
        for value in map.iter().flat_map(|map| &map.references).map(|&slot| Value::Slot(slot)) {
            let mut named =
                site.scopes.iter().flat_map(|scope| scope.references.iter().chain(&scope.monitors));
            if !named.any(|named| *named == value) {
                self.hold_value(physical, callee, value, kind, true, stack);
            }
        }
        for scope in &site.scopes {
            let lists =
                [(&scope.references, LocalKind::Java), (&scope.monitors, LocalKind::Monitor)];
            for (values, kind) in lists.into_iter().filter(|_| map.is_some()) {
                for &value in values {
                    self.hold_value(
                        physical,
                        callee,
                        value,
                        kind,
                        matches!(value, Value::Slot(_)),
                        stack,
                    );
                }
            }
            let method = self.method(scope.method);
            stack
                .frames
                .extend(method.map(|method| JavaFrame { line: method.line(scope.bci), method }));
        }
        let parameters = outermost.parameters;
        if site.scopes.is_empty() {
            stack.frames.push(JavaFrame { line: outermost.line(0), method: outermost });
        }
        Some(Callee { parameters, saved: Vec::new() })
    }

    pub(super) fn stub(
        &mut self,
        physical: &Physical,
        blob: Address,
        stack: &mut Stack,
    ) -> Option<Callee> {
        let site = self.call_site(physical, blob);
        let map = site.map.as_ref().filter(|_| physical.is_mapped)?;
        for &slot in &map.references {
            self.hold_value(
                physical,
                &Callee::default(),
                Value::Slot(slot),
                LocalKind::Java,
                true,
                stack,
            );
        }
        let saved = map.saved.iter().filter_map(|&(register, place)| match place {
            Place::Stack(offset) => Some((register, physical.frame.sp + offset)),
            Place::Register(_) => None,
        });
        let callee = Callee { parameters: 0, saved: saved.collect() };
        if self.layout.code.holds_arguments(&self.cursor.reader, blob) {
            for (_, slot) in &callee.saved {
                self.guess(stack, self.cursor.reader.u64(*slot).ok()?, physical.colour);
            }
        }
        Some(callee)
    }

    fn call_site(&mut self, physical: &Physical, blob: Address) -> Rc<CallSite> {
        let (code, reader) = (&self.layout.code, &self.cursor.reader);
        let is_method = matches!(physical.kind, FrameKind::Compiled(_));
        let pc = physical.frame.pc;
        let pc = if is_method {
            code.original_pc(reader, blob, pc, physical.frame.sp).unwrap_or(pc)
        } else {
            pc
        };
        let read = || code.call_site(self.cursor.heap.vm, reader, blob, pc, is_method);
        self.call_sites.entry(pc).or_insert_with(|| Rc::new(read().unwrap_or_default())).clone()
    }

    fn hold_value(
        &mut self,
        physical: &Physical,
        callee: &Callee,
        value: Value,
        kind: LocalKind,
        is_certain: bool,
        stack: &mut Stack,
    ) {
        let word = |at| self.cursor.reader.u64(at).unwrap_or(0);
        let object = match value {
            Value::Constant(at) => {
                self.resolve(&Physical { is_compressed: false, ..*physical }, word(at), false)
            }
            Value::Slot(Slot { place, is_narrow }) => {
                let saved = callee.saved.iter().find(|(register, _)| *register == place);
                let bits = match place {
                    Place::Stack(offset) => word(physical.frame.sp + offset),
                    // The one register that outlives a call; every callee saves it.
                    Place::Register(number)
                        if number == self.layout.code_cache.processor.frame_register =>
                    {
                        physical.frame.fp.0
                    }
                    Place::Register(_) => saved.map_or(0, |&(_, slot)| word(slot)),
                };
                self.resolve(physical, bits, is_narrow)
            }
        };
        self.hold(stack, object, kind, is_certain);
    }
}
