//! Frames in a stack chunk, where every pointer between frames is relative.

use tenure_vmstructs::{Address, Frame, FrameKind, Memory};

use super::{SAVED_FRAME_POINTER, absolute};
use crate::stack::chunk::Chunk;
use crate::stack::{Physical, Stack, Unwinder};

/// Words from an interpreted frame's fp to its caller's own sp.
const CALLER_SP: i64 = -1;

impl Unwinder<'_> {
    /// What cannot be cut into frames is scanned into `stack`.
    pub(in crate::stack) fn chunk_frames(
        &mut self,
        chunk: &Chunk,
        stack: &mut Stack,
    ) -> Vec<Physical> {
        let mut frames = Vec::new();
        let (mut top, mut own_sp) = (chunk.frames.start, chunk.frames.start);
        while top < chunk.frames.end {
            let Some((physical, next)) =
                self.frozen_frame(chunk, top, own_sp).filter(|(_, next)| next.0 > top)
            else {
                let words: Vec<_> = self.cursor.reader.scan(top..chunk.frames.end).collect();
                words.into_iter().for_each(|(_, word)| self.guess(stack, word, chunk.colour));
                break;
            };
            frames.push(physical);
            (top, own_sp) = next;
        }
        frames
    }

    /// The frame that reaches down to `top`, and the same two addresses for its caller.
    fn frozen_frame(
        &self,
        chunk: &Chunk,
        top: Address,
        sp: Address,
    ) -> Option<(Physical, (Address, Address))> {
        let reader = &self.cursor.reader;
        let pc = self.return_address_below(top)?;
        let kind = self.layout.code_cache.frame_kind(reader, pc)?;
        let link = top.words(SAVED_FRAME_POINTER);
        let mut fp = reader.pointer(link).ok()?;
        let next = match kind {
            FrameKind::Interpreted => {
                fp = absolute(link, fp.0);
                let is_last =
                    self.frame_pointer(fp, self.layout.frames.locals)? + 8 >= chunk.frames.end;
                let end = chunk.frames.end;
                if is_last {
                    (end, end)
                } else {
                    (fp.words(-SAVED_FRAME_POINTER), self.frame_pointer(fp, CALLER_SP)?)
                }
            }
            FrameKind::Compiled(blob) | FrameKind::Stub(blob) => {
                let caller =
                    sp.words(reader.i32(blob + self.layout.frames.at.frame_size).ok()?.into());
                (caller, caller)
            }
            FrameKind::Entry => return None,
        };
        let Chunk { colour, is_compressed, .. } = *chunk;
        Some((
            Physical {
                frame: Frame { pc, sp, fp },
                kind,
                colour,
                is_compressed,
                is_mapped: true,
                entered_continuation: false,
            },
            next,
        ))
    }
}
