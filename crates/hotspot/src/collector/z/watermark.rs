//! Which colour each frame of a thread has under generational ZGC.
//!
//! The collector updates stacks lazily, from the top, and notes how far it came in a per-thread
//! `ZStackWatermark`. None of that is exported, so it is recognised by its shape.

use tenure_vmstructs::{Address, Memory};

use super::Colour;
use super::generational;
use crate::memory::Reader;

// Words of a watermark.
const STATE: usize = 1;
const THREAD: usize = 4;
const ITERATOR: usize = 5;
const WORDS: u64 = 48;
/// The word of the iterator that holds the sp of the last frame updated.
const LAST_UPDATED: i64 = 1;
/// Earlier passes are kept as pairs of a colour and an sp, followed by the newest pair's index.
const EARLIER_PASSES: usize = 3;

#[derive(Default)]
pub(crate) struct StackColours {
    /// The newest first: a colour, and the last frame that has it unless all the rest do.
    passes: Vec<(Colour, Option<Address>)>,
}

impl StackColours {
    /// `thread` is a `JavaThread` of `size` bytes.
    pub fn read(reader: &Reader, thread: Address, size: u64) -> Option<StackColours> {
        let is_colour = |word| generational::is_colour(reader.target.processor(), word);
        let watermark = reader.scan(thread..thread + size).find_map(|(_, pointer)| {
            let points_back = reader.pointer(Address(pointer).words(THREAD as i64)) == Ok(thread);
            let words = points_back.then(|| reader.words(Address(pointer), WORDS).ok())??;
            is_colour(u64::from(words[STATE] as u32 >> 1)).then_some(words)
        })?;
        let state = watermark[STATE] as u32;
        let colour = Colour((state >> 1).into());
        let is_done = state & 1 != 0;
        if is_done {
            return Some(StackColours { passes: vec![(colour, None)] });
        }
        let reached = reader.pointer(Address(watermark[ITERATOR]).words(LAST_UPDATED));
        let mut passes = vec![(colour, Some(reached.unwrap_or_default()))];
        let newest = |words: &[u64]| words[2 * EARLIER_PASSES] as u32 as usize;
        let earlier = watermark[ITERATOR..]
            .windows(2 * EARLIER_PASSES + 1)
            .find(|words| is_colour(words[0]) && words[1] == 0 && newest(words) < EARLIER_PASSES)?;
        let pairs = earlier.chunks_exact(2).take(newest(earlier) + 1).rev();
        passes.extend(pairs.map(|pair| (Colour(pair[0]), Address(pair[1]).non_null())));
        Some(StackColours { passes })
    }

    /// The colour of what a thread holds outside its frames.
    pub fn of_thread(&self) -> Colour {
        self.passes.first().map(|pass| pass.0).unwrap_or_default()
    }

    pub fn of_frame(&self, sp: Address) -> Colour {
        let pass = self.passes.iter().find(|(_, last)| last.is_none_or(|last| sp <= last));
        pass.map(|pass| pass.0).unwrap_or_default()
    }
}
