//! Steps from a frame of generated code to its caller.

use crate::{Address, CodeCache, Memory};

// Words from the frame pointer, which are the same on each processor.
const RETURN_ADDRESS: i64 = 1;
const CALLER_FRAME: i64 = 2;
const INTERPRETER_CALLER_SP: i64 = -1;
const INTERPRETER_METHOD: i64 = -3;

/// The registers that locate a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub pc: Address,
    /// As the frame's own code left it, before an interpreted callee extended it.
    pub sp: Address,
    /// Compiled code uses this register for any value.
    pub fp: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Interpreted,
    /// The stub through which the VM calls Java. Its caller is C++.
    Entry,
    /// A compiled method, or the wrapper of a native one, with its `nmethod`.
    Compiled(Address),
    /// Any other generated code, with its `CodeBlob`.
    Stub(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The kind of the frame that was left.
    pub kind: FrameKind,
    pub caller: Frame,
}

impl CodeCache {
    /// Leaves a frame that is fully built, as it is at any call.
    ///
    /// `None` outside generated code, in a blob without a frame size, and where the stack does not
    /// hold what it should.
    pub fn step<M: Memory + ?Sized>(&self, memory: &M, frame: Frame) -> Option<Step> {
        let kind = self.frame_kind(memory, frame.pc)?;
        let word = |at| memory.pointer(at).ok();
        let (link, sp) = match kind {
            // On AArch64 an interpreted caller keeps sp below the room for all its operands, and its
            // callee's frame may lie in that room.
            FrameKind::Interpreted => {
                let own_sp = word(frame.fp.words(INTERPRETER_CALLER_SP))?;
                (frame.fp, own_sp.max(frame.fp.words(CALLER_FRAME)))
            }
            FrameKind::Entry => (frame.fp, frame.fp.words(CALLER_FRAME)),
            FrameKind::Compiled(blob) | FrameKind::Stub(blob) => {
                let sp = frame.sp.words(self.frame_words(memory, blob)?);
                (sp.words(-CALLER_FRAME), sp)
            }
        };
        let pc = self.processor.return_address(word(link.words(RETURN_ADDRESS))?);
        let caller = Frame { pc, sp, fp: word(link)? };
        // Going up the stack at every step ends any walk.
        (caller.sp > frame.sp).then_some(Step { kind, caller })
    }

    /// The `Method` of a Java frame: for a compiled one, the outermost.
    pub fn method<M: Memory + ?Sized>(
        &self,
        memory: &M,
        frame: &Frame,
        kind: FrameKind,
    ) -> Option<Address> {
        match kind {
            FrameKind::Interpreted => memory.pointer(frame.fp.words(INTERPRETER_METHOD)).ok(),
            FrameKind::Compiled(code) => self.method_of(memory, code),
            FrameKind::Entry | FrameKind::Stub(_) => None,
        }
    }

    /// Whether the frame is that of a `native` method, interpreted or wrapped.
    pub fn is_native_method<M: Memory + ?Sized>(
        &self,
        memory: &M,
        frame: &Frame,
        kind: FrameKind,
    ) -> bool {
        self.method(memory, frame, kind).is_some_and(|method| self.is_native(memory, method))
    }
}
