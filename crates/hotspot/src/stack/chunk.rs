//! Stack chunks: heap objects that hold the frames of virtual threads.

use std::ops::Range;

use tenure_vmstructs::{Address, Memory};

use super::frames::SAVED_FRAME_POINTER;
use super::{Physical, Stack, Unwinder};
use crate::collector::Movement;
use crate::collector::z::Colour;
use crate::trace::set_bits;
use crate::{Object, Shape};

/// The collector has listed the references in a bitmap, and compressed them if the heap's are.
const HAS_BITMAP: u64 = 0x10;
/// A continuation has fewer chunks, unless their links are damaged.
const MAX_CHUNKS: usize = 1 << 16;

pub(super) struct Chunk {
    /// From the top frame's sp to the end of the bottom frame.
    pub frames: Range<Address>,
    pub colour: Colour,
    pub is_compressed: bool,
    /// All room for frames.
    stack: Range<Address>,
    has_bitmap: bool,
}

impl Unwinder<'_> {
    /// The objects that the frames in a chunk hold.
    pub fn chunk_references(&mut self, object: &Object) -> Vec<Address> {
        let Some(chunk) = self.chunk(object) else { return Vec::new() };
        if chunk.has_bitmap {
            return self.listed_references(&chunk).unwrap_or_default();
        }
        let mut stack = Stack::default();
        let frames = self.chunk_frames(&chunk, &mut stack);
        self.describe(&frames, &mut stack);
        // A thread may be in the middle of filling the chunk, so even mapped slots are checked.
        let objects = stack.locals.into_iter().map(|local| local.object);
        objects.filter(|&object| self.cursor.is_plausible(object)).collect()
    }

    /// The stack of a continuation that no thread is running.
    pub fn continuation_stack(&mut self, continuation: Address) -> Stack {
        let mut stack = Stack::default();
        let frames = self.continuation_frames(continuation, &mut stack);
        self.describe(&frames, &mut stack);
        stack
    }

    pub(super) fn continuation_frames(
        &mut self,
        continuation: Address,
        stack: &mut Stack,
    ) -> Vec<Physical> {
        let mut frames = Vec::new();
        let mut next = self.cursor.follow(continuation, "tail");
        for _ in 0..MAX_CHUNKS {
            let Some(object) = next.and_then(|chunk| self.cursor.object(chunk)) else { break };
            if let Some(chunk) = self.chunk(&object) {
                frames.extend(self.chunk_frames(&chunk, stack));
            }
            next = self.cursor.follow(object.address, "parent");
        }
        frames
    }

    /// `None` if it is empty.
    fn chunk(&mut self, object: &Object) -> Option<Chunk> {
        let heap = self.cursor.heap;
        let mut field = |name| self.cursor.get(object.address, name);
        let words = u64::from(object.length);
        let bottom = field("bottom").or_else(|| words.checked_sub(field("argsize")?))?;
        let (sp, has_bitmap) = (field("sp")?, field("flags")? & HAS_BITMAP != 0);
        if object.class.shape != Shape::StackChunk || sp < 2 || sp >= bottom || bottom > words {
            return None;
        }
        let start = object.address + object.class.base_size.into();
        let stack = start..start + 8 * words;
        // ZGC keeps the frames' colour where others have the bitmap.
        let colour = match heap.references.movement {
            Movement::Coloured(_) => Colour(self.cursor.reader.u64(stack.end).ok()?),
            _ => Colour::default(),
        };
        let is_compressed = has_bitmap && heap.references.compression.is_some();
        Some(Chunk {
            frames: start + 8 * sp..start + 8 * bottom,
            colour,
            is_compressed,
            stack,
            has_bitmap,
        })
    }

    fn listed_references(&mut self, chunk: &Chunk) -> Option<Vec<Address>> {
        let size = u64::from(self.cursor.heap.layout.reference);
        let slots = chunk.stack.end.since(chunk.stack.start) / size;
        let bitmap = self.cursor.reader.words(chunk.stack.end, slots.div_ceil(64)).ok()?;
        let bits = (0..)
            .step_by(64)
            .zip(bitmap)
            .flat_map(|(first, word)| set_bits(word).map(move |bit| first + bit));
        // The top frame's saved frame pointer, which may be a reference, lies below its sp.
        let used = chunk.frames.start.words(SAVED_FRAME_POINTER)..chunk.stack.end;
        let slots = bits
            .map(|bit| chunk.stack.start + bit as u64 * size)
            .filter(|slot| used.contains(slot));
        slots.map(|slot| Some(self.cursor.bytes(slot, size as usize)?.reference(0))).collect()
    }
}
