//! async-profiler's events of native memory.

use rustc_hash::FxHashMap;
use tenure_jfr::{Chunk, Event, Layout};

use super::Timed;
use super::names::Names;
use super::tally::Tally;
use crate::Recording;
use crate::recording::Sample;

#[derive(Clone, Copy)]
pub(super) enum MallocEvent {
    Malloc,
    Free,
}

/// The time, the thread, the stack, the address and the size.
pub(super) type Layouts = [Option<Layout<5>>; 2];

impl MallocEvent {
    const ALL: [(MallocEvent, &str); 2] =
        [(MallocEvent::Malloc, "profiler.Malloc"), (MallocEvent::Free, "profiler.Free")];

    pub fn named(name: &str) -> Option<MallocEvent> {
        Self::ALL.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    pub fn layouts(chunk: &Chunk) -> Layouts {
        let fields = ["startTime", "eventThread", "stackTrace", "address", "size"];
        Self::ALL.map(|(_, event)| chunk.layout(event, fields))
    }
}

#[derive(Default)]
pub(super) struct Mallocs {
    all: Tally,
    /// The present chunk's: the time in ticks, the address, and the block unless it is freed.
    /// Threads write their events in batches, so a block's release can come before it.
    pending: Vec<(u64, u64, Option<Box<Sample>>)>,
    /// By address.
    unfreed: FxHashMap<u64, Box<Sample>>,
    has_frees: bool,
}

impl Mallocs {
    pub fn add(
        &mut self,
        ty: MallocEvent,
        event: Event,
        layouts: &Layouts,
        timed: Timed,
        names: &mut Names,
    ) -> Option<()> {
        let (chunk, layout) = (timed.chunk, layouts[ty as usize].as_ref()?);
        let numbers @ [ticks, .., address, size] = chunk.numbers(layout, event)?;
        let block = matches!(ty, MallocEvent::Malloc).then(|| {
            let [thread, stack] = [1, 2].map(|place| layout.constant(place, &numbers));
            let function = names.classes.add("malloc".to_owned());
            let place = (names.stack(chunk, stack), function, names.thread(chunk, thread));
            Sample::new(timed.at(ticks), size, size, place)
        });
        block.into_iter().for_each(|block| self.all.add(block));
        self.has_frees |= block.is_none();
        self.pending.push((ticks, address, block.map(Box::new)));
        Some(())
    }

    pub fn end_chunk(&mut self) {
        self.pending.sort_by_key(|&(ticks, ..)| ticks);
        for (_, address, block) in self.pending.drain(..) {
            match block {
                Some(block) => self.unfreed.insert(address, block),
                None => self.unfreed.remove(&address),
            };
        }
    }

    pub fn finish(self, recording: &mut Recording) {
        if self.all.is_empty() {
            return;
        }
        recording.events.nativemem = true;
        recording.blocks = self.all.finish();
        recording.notes.push(match self.has_frees {
            true => {
                recording.unfreed_blocks = self.unfreed.into_values().map(|block| *block).collect();
                "native sizes are those of the blocks that async-profiler recorded, not scaled by its interval"
            }
            false => "the recording has no releases of native memory, so it shows no leaks; record without nofree",
        }.to_owned());
    }
}
