//! Strings of bytes in the Java heap. A dump may come between any two JNI calls, so the pages are
//! written first, and then the one word that makes them count.

use tenure_recording::carried::{Buffer, Extent, PAGE_BYTES};

use super::classes::Class;
use super::pool::Pool;
use crate::heap_room::HeapRoom;
use crate::jvm::Jni;
use crate::survivors::Slot;

/// Pages for the stacks and references that first appear when the heap is tight.
const SPARE_PAGES: usize = 64;

pub struct Buffers {
    class: &'static Class,
    series: u64,
    pool: Pool,
    /// By half.
    pages: [Vec<Slot>; 4],
    /// By buffer.
    extents: [Extent; 2],
    /// By buffer: the bytes on its last page.
    tails: [Vec<u8>; 2],
}

/// A static field of the pages' class, in the order of the format.
#[derive(Clone, Copy)]
pub enum Static {
    Running,
    Stacks,
    Ledger,
    MissingSamples,
    MissingReferences,
    UsedAtStart,
}

impl Buffers {
    pub fn new(class: &'static Class, series: u64, jni: Jni) -> Buffers {
        let (pages, extents, tails) = Default::default();
        let buffers = Buffers { class, series, pool: Pool::new(class), pages, extents, tails };
        class.statics.iter().for_each(|&field| class.set_static(jni, field, 0));
        buffers.set(jni, Static::Running, series);
        buffers
    }

    pub fn set(&self, jni: Jni, field: Static, value: u64) {
        self.class.set_static(jni, self.class.statics[field as usize], value);
    }

    pub fn length(&self, buffer: Buffer) -> usize {
        self.extents[buffer as usize].length as usize
    }

    pub fn stock(&mut self, jni: Jni, room: &mut HeapRoom) {
        let affordable = room.budget() / 8 / self.class.bytes;
        self.pool.stock(jni, room, SPARE_PAGES.min(affordable as usize));
    }

    /// The most bytes that `replace` can write without allocating.
    pub fn at_hand(&self, buffer: Buffer) -> usize {
        let idle = &self.pages[buffer.half(!self.extents[buffer as usize].side) as usize];
        (idle.len() + self.pool.spares()) * PAGE_BYTES
    }

    /// Without room, the buffer stays as it was.
    pub fn append(
        &mut self,
        jni: Jni,
        room: &mut HeapRoom,
        buffer: Buffer,
        bytes: &[u8],
    ) -> Option<()> {
        let side = self.extents[buffer as usize].side;
        let bytes = [&self.tails[buffer as usize], bytes].concat();
        self.write(jni, room, buffer, side, self.length(buffer) / PAGE_BYTES, &bytes)
    }

    /// Without room, the buffer stays as it was.
    pub fn replace(
        &mut self,
        jni: Jni,
        room: &mut HeapRoom,
        buffer: Buffer,
        bytes: &[u8],
    ) -> Option<()> {
        let side = !self.extents[buffer as usize].side;
        let written = self.write(jni, room, buffer, side, 0, bytes);
        // The idle side keeps enough pages for a rewrite in a tight heap.
        let kept = self.length(buffer).div_ceil(PAGE_BYTES) + 1;
        let idle = &mut self.pages[buffer.half(side != written.is_some()) as usize];
        idle.drain(kept.min(idle.len())..).for_each(|slot| self.pool.discard(jni, room, slot));
        written
    }

    pub fn clear(self, jni: Jni) {
        self.set(jni, Static::Running, 0);
        self.pool.clear(jni);
    }

    fn write(
        &mut self,
        jni: Jni,
        room: &mut HeapRoom,
        buffer: Buffer,
        side: bool,
        first_page: usize,
        bytes: &[u8],
    ) -> Option<()> {
        let half = buffer.half(side);
        let pages = &mut self.pages[half as usize];
        for (number, piece) in (first_page..).zip(bytes.chunks(PAGE_BYTES)) {
            if number == pages.len() {
                pages.push(self.pool.take(jni, room)?);
            }
            let mut padded = [0; PAGE_BYTES];
            padded[..piece.len()].copy_from_slice(piece);
            let words = padded.as_chunks().0.iter().copied().map(u64::from_be_bytes);
            let values = [self.series, half, number as u64].into_iter().chain(words);
            self.pool.fill(jni, pages[number], &values.collect::<Vec<_>>())?;
        }
        let extent = Extent { side, length: (first_page * PAGE_BYTES + bytes.len()) as u64 };
        self.extents[buffer as usize] = extent;
        self.tails[buffer as usize] = bytes[bytes.len() - bytes.len() % PAGE_BYTES..].to_vec();
        let field = if buffer == Buffer::Stacks { Static::Stacks } else { Static::Ledger };
        self.set(jni, field, extent.to_word());
        Some(())
    }
}
