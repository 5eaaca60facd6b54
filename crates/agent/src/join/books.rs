//! Strings of bytes in the Java heap. A dump may come between any two JNI calls, so the pages are
//! written first, and then the one word that makes them count.

use tenure_recording::carried::{Book, Extent, PAGE_BYTES};

use super::classes::Class;
use super::room::Room;
use super::shelf::{Shelf, Slot};
use crate::jvm::Jni;

/// Pages for the stacks and references that first appear when the heap is tight.
const SPARE_PAGES: usize = 64;

pub struct Books {
    class: &'static Class,
    series: u64,
    shelf: Shelf,
    /// By volume.
    pages: [Vec<Slot>; 4],
    /// By book.
    extents: [Extent; 2],
    /// By book: the bytes on its last page.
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

impl Books {
    pub fn new(class: &'static Class, series: u64, jni: Jni) -> Books {
        let (pages, extents, tails) = Default::default();
        let books = Books { class, series, shelf: Shelf::new(class), pages, extents, tails };
        class.statics.iter().for_each(|&field| class.set_static(jni, field, 0));
        books.set(jni, Static::Running, series);
        books
    }

    pub fn set(&self, jni: Jni, field: Static, value: u64) {
        self.class.set_static(jni, self.class.statics[field as usize], value);
    }

    pub fn length(&self, book: Book) -> usize {
        self.extents[book as usize].length as usize
    }

    pub fn stock(&mut self, jni: Jni, room: &mut Room) {
        let affordable = room.budget() / 8 / self.class.bytes;
        self.shelf.stock(jni, room, SPARE_PAGES.min(affordable as usize));
    }

    /// The most bytes that `replace` can write without allocating.
    pub fn at_hand(&self, book: Book) -> usize {
        let idle = &self.pages[book.volume(!self.extents[book as usize].side) as usize];
        (idle.len() + self.shelf.spares()) * PAGE_BYTES
    }

    /// Without room, the book stays as it was.
    pub fn append(&mut self, jni: Jni, room: &mut Room, book: Book, bytes: &[u8]) -> Option<()> {
        let side = self.extents[book as usize].side;
        let bytes = [&self.tails[book as usize], bytes].concat();
        self.write(jni, room, book, side, self.length(book) / PAGE_BYTES, &bytes)
    }

    /// Without room, the book stays as it was.
    pub fn replace(&mut self, jni: Jni, room: &mut Room, book: Book, bytes: &[u8]) -> Option<()> {
        let side = !self.extents[book as usize].side;
        let written = self.write(jni, room, book, side, 0, bytes);
        // The idle side keeps enough pages for a rewrite in a tight heap.
        let kept = self.length(book).div_ceil(PAGE_BYTES) + 1;
        let idle = &mut self.pages[book.volume(side != written.is_some()) as usize];
        idle.drain(kept.min(idle.len())..).for_each(|slot| self.shelf.discard(jni, room, slot));
        written
    }

    pub fn clear(self, jni: Jni) {
        self.set(jni, Static::Running, 0);
        self.shelf.clear(jni);
    }

    fn write(
        &mut self,
        jni: Jni,
        room: &mut Room,
        book: Book,
        side: bool,
        first_page: usize,
        bytes: &[u8],
    ) -> Option<()> {
        let volume = book.volume(side);
        let pages = &mut self.pages[volume as usize];
        for (number, piece) in (first_page..).zip(bytes.chunks(PAGE_BYTES)) {
            if number == pages.len() {
                pages.push(self.shelf.take(jni, room)?);
            }
            let mut padded = [0; PAGE_BYTES];
            padded[..piece.len()].copy_from_slice(piece);
            let words = padded.as_chunks().0.iter().copied().map(u64::from_be_bytes);
            let values = [self.series, volume, number as u64].into_iter().chain(words);
            self.shelf.fill(jni, pages[number], &values.collect::<Vec<_>>())?;
        }
        let extent = Extent { side, length: (first_page * PAGE_BYTES + bytes.len()) as u64 };
        self.extents[book as usize] = extent;
        self.tails[book as usize] = bytes[bytes.len() - bytes.len() % PAGE_BYTES..].to_vec();
        let field = if book == Book::Stacks { Static::Stacks } else { Static::Ledger };
        self.set(jni, field, extent.to_word());
        Some(())
    }
}
