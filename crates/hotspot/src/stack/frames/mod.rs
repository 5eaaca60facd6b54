//! The layout of physical frames. What differs between processors comes from `Processor`.

mod frozen;
mod interpreted;
mod thread;

use tenure_vmstructs::{Address, Processor, Result, Tables};
pub(crate) use thread::ThreadStack;

use super::oop_map::Place;
use crate::vm::offsets;

pub(super) const RESULT_REGISTER: Place = Place::Register(0);

// Words from a frame's sp, where its callee's prologue put them.
const RETURN_ADDRESS: i64 = -1;
pub(super) const SAVED_FRAME_POINTER: i64 = -2;

offsets!(Offsets {
    anchor_sp: "JavaFrameAnchor::_last_Java_sp",
    anchor_pc: "JavaFrameAnchor::_last_Java_pc",
    anchor_fp: "JavaFrameAnchor::_last_Java_fp",
    wrapper_anchor: "JavaCallWrapper::_anchor",
    frame_size: "CodeBlob::_frame_size",
    blob_name: "CodeBlob::_name",
});

pub(super) struct FrameLayout {
    at: Offsets,
    /// Words from an entry frame's fp to the pointer to its `JavaCallWrapper`.
    call_wrapper: i64,
    /// Words from an interpreted frame's fp to its pointer to the local variables.
    locals: i64,
    /// Where the stub of an upcall from native code says that its frames keep an anchor.
    upcall_anchor: Option<u64>,
    /// The bytes between the frames of a continuation and those of the thread that runs it.
    continuation_entry: u64,
}

impl FrameLayout {
    pub fn read(tables: &Tables, processor: &Processor) -> Result<FrameLayout> {
        Ok(FrameLayout {
            at: Offsets::read(tables)?,
            call_wrapper: processor.call_wrapper_slot,
            locals: processor.locals_slot(tables),
            upcall_anchor: tables.offset("UpcallStub::_frame_data_offset").ok(),
            continuation_entry: tables.size("ContinuationEntry").unwrap_or(64).next_multiple_of(16)
                + 16,
        })
    }
}

/// A pointer into a frame, which chunks and newer releases store as words from `base`.
fn absolute(base: Address, stored: u64) -> Address {
    match i32::try_from(stored as i64) {
        Ok(words) if words.unsigned_abs() < 1 << 20 => base.words(words.into()),
        _ => Address(stored),
    }
}
