//! HotSpot's structure for a thread.

use std::ops::Range;

use tenure_vmstructs::{Address, Frame, Memory, Tables};

use super::{Jni, Jvmti, STRUCTURES};
use crate::Result;
use crate::processor::PROCESSOR;

/// The address of a `JavaThread`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct JavaThread(pub Address);

/// Where a stretch of Java frames ends: the thread has one, and so has each call from C to Java.
#[derive(Clone, Copy)]
pub struct Anchor(Address);

pub struct ThreadLayout {
    jni: u64,
    stack_base: u64,
    stack_size: u64,
    state: u64,
    in_native: i64,
    anchor: u64,
    anchor_pc: u64,
    anchor_sp: u64,
    anchor_fp: u64,

    call_wrapper_anchor: u64,
}

impl ThreadLayout {
    pub fn read(tables: &Tables, jvmti: Jvmti, jni: Jni) -> Result<ThreadLayout> {
        let current = jvmti.current_thread().and_then(|thread| jni.java_thread_of(thread));
        Ok(ThreadLayout {
            jni: jni.address().since(current.ok_or("Thread.eetop is missing")?.0),
            stack_base: tables.offset("JavaThread::_stack_base")?,
            stack_size: tables.offset("JavaThread::_stack_size")?,
            state: tables.offset("JavaThread::_thread_state")?,
            in_native: tables.constant("_thread_in_native")?,
            anchor: tables.offset("JavaThread::_anchor")?,
            anchor_pc: tables.offset("JavaFrameAnchor::_last_Java_pc")?,
            anchor_sp: tables.offset("JavaFrameAnchor::_last_Java_sp")?,
            anchor_fp: tables.offset("JavaFrameAnchor::_last_Java_fp")?,

            call_wrapper_anchor: tables.offset("JavaCallWrapper::_anchor")?,
        })
    }

    pub fn thread_of(&self, jni: Jni) -> JavaThread {
        JavaThread(jni.address() - self.jni)
    }

    pub fn stack(&self, thread: JavaThread) -> Range<Address> {
        let base = word(thread.0 + self.stack_base);
        base - word(thread.0 + self.stack_size).0..base
    }

    pub fn is_in_native(&self, thread: JavaThread) -> bool {
        STRUCTURES.i32(thread.0 + self.state).is_ok_and(|state| self.in_native == state.into())
    }

    pub fn anchor(&self, thread: JavaThread) -> Anchor {
        Anchor(thread.0 + self.anchor)
    }

    /// The anchor that was current when C code made this entry frame.
    pub fn anchor_before(&self, entry: &Frame) -> Anchor {
        Anchor(word(entry.fp.words(PROCESSOR.call_wrapper_slot)) + self.call_wrapper_anchor)
    }

    /// None when there is no Java frame before the anchor.
    pub fn last_frame(&self, Anchor(anchor): Anchor) -> Option<Frame> {
        let sp = word(anchor + self.anchor_sp).non_null()?;
        let pc = word(anchor + self.anchor_pc).non_null();
        // Without one, the call that left the frame has put its return address just below it.
        let pc = pc.unwrap_or_else(|| PROCESSOR.return_address(word(sp.words(-1))));
        Some(Frame { pc, sp, fp: word(anchor + self.anchor_fp) })
    }
}

#[inline]
fn word(at: Address) -> Address {
    STRUCTURES.pointer(at).unwrap_or_default()
}
