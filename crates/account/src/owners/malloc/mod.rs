//! glibc's allocator: its arenas, their free chunks, and the chunks that are mapped one by one.
//!
//! No symbol is needed. Each structure is known by its shape, which has held since glibc 2.17.

mod arena;

use std::collections::BTreeMap;
use std::ops::Range;

use self::arena::Arena;
use super::{Space, files};
use crate::Malloc;
use crate::PartName::{MallocFree, MallocInUse};
use crate::claims::Claims;
use crate::resident::PAGE;

/// Each heap of a thread's arena has this size and alignment.
const HEAP_SPAN: u64 = 64 << 20;
/// The kernel maps nothing higher unless asked to, but a damaged core can claim any size.
const HIGHEST_ADDRESS: u64 = 1 << 47;
/// The low bits of a chunk's size.
const FLAGS: u64 = 0b111;
const PREVIOUS_IN_USE: u64 = 0b001;
const IS_MAPPED: u64 = 0b010;
const CHUNK_HEADER: u64 = 16;
const SMALLEST_CHUNK: u64 = 32;
const NMT_HEADER: u64 = 16;
/// glibc's own variables take well under this.
const MAX_VARIABLES_SIZE: u64 = 1 << 20;
const OTHER_ALLOCATORS: [&str; 4] = ["jemalloc", "tcmalloc", "mimalloc", "musl"];

/// `None` if glibc's allocator has never been used.
pub fn claim_arenas(space: &Space, claims: &mut Claims) -> Option<Malloc> {
    let mut arenas: Vec<_> = main_arena(space).into_iter().collect();
    for (address, heaps) in thread_heaps(space, claims) {
        arenas.extend(Arena::find(space, address..address + PAGE).map(|arena| (arena, heaps)));
    }
    let mut malloc = Malloc { arenas: arenas.len() as u64, ..Malloc::default() };
    for (arena, heaps) in &arenas {
        let (free, is_whole) = arena.free_chunks(space, heaps);
        let (held, unused) = (total(heaps), total(&free));
        malloc.allocated += held.saturating_sub(unused);
        malloc.free += unused;
        malloc.unsettled_arenas += u64::from(!is_whole);
        free.into_iter().for_each(|chunk| claims.claim(chunk, MallocFree));
        for heap in heaps {
            claims.claim(heap.clone(), MallocInUse);
            if heap.start.is_multiple_of(HEAP_SPAN) {
                claims.claim(heap.start..heap.start.saturating_add(HEAP_SPAN), MallocFree);
            }
        }
    }
    (!arenas.is_empty()).then_some(malloc)
}

fn total(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// It is one of libc's variables, and its memory ends at the program break.
fn main_arena(space: &Space) -> Option<(Arena, Vec<Range<u64>>)> {
    let libc = files::loaded(space).find(|library| {
        let name = library.path.as_deref().and_then(|path| path.file_name()?.to_str());
        name.is_some_and(|name| name.starts_with("libc.so") || name.starts_with("libc-2."))
    })?;
    let arena = (files::variables(space, libc).into_iter())
        .filter(|data| data.end - data.start <= MAX_VARIABLES_SIZE)
        .find_map(|data| Arena::find(space, data))?;
    let end = arena.top(space).end;
    let heap = end.checked_sub(arena.system_bytes(space))?..end;
    space.is_anonymous(&heap).then(|| (arena, vec![heap]))
}

/// The used part of each heap, by the address of its arena.
fn thread_heaps(space: &Space, claims: &Claims) -> BTreeMap<u64, Vec<Range<u64>>> {
    let mut heaps = BTreeMap::<_, Vec<_>>::new();
    for piece in space.anonymous().flat_map(|mapping| claims.gaps(mapping)) {
        let Some(first) = piece.start.checked_next_multiple_of(HEAP_SPAN) else { continue };
        for start in (first..piece.end.min(HIGHEST_ADDRESS)).step_by(HEAP_SPAN as usize) {
            let [arena, previous, size, accessible] = space.array(start);
            let is_heap = (32..=64).contains(&(arena % HEAP_SPAN))
                && previous.is_multiple_of(HEAP_SPAN)
                && size.is_multiple_of(PAGE)
                && [PAGE, size, accessible, HEAP_SPAN].is_sorted();
            if is_heap {
                heaps.entry(arena).or_default().push(start..start.saturating_add(size));
            }
        }
    }
    heaps
}

/// Large blocks have a mapping each, which the kernel joins to its neighbours.
pub fn claim_mapped_chunks(space: &Space, malloc: &mut Malloc, claims: &mut Claims) {
    let pieces: Vec<_> = space.anonymous().flat_map(|mapping| claims.gaps(mapping)).collect();
    for Range { start: mut from, end } in pieces {
        let chunk_at = |page| mapped_chunk(space, page);
        while let Some(chunk) = space.resident.pages(from..end).find_map(chunk_at) {
            from = chunk.end;
            malloc.allocated += chunk.end - chunk.start;
            claims.claim(chunk, MallocInUse);
        }
    }
}

pub fn mapped_chunk(space: &Space, page: u64) -> Option<Range<u64>> {
    let [before, size] = space.array(page);
    let chunk = page..page.checked_add((size & !FLAGS).checked_next_multiple_of(PAGE)?)?;
    // From glibc 2.43 on, the size leaves out the header.
    let is_mapped = [IS_MAPPED, PAGE - CHUNK_HEADER + IS_MAPPED].contains(&(size % PAGE));
    (before == 0 && is_mapped && space.is_anonymous(&chunk)).then_some(chunk)
}

/// The bytes of the block in use that starts here, whether or not NMT has put its header before it.
pub fn block_size(space: &Space, block: u64) -> Option<u64> {
    let [outer_size, tracked, size] = space.array(block.checked_sub(8 + NMT_HEADER)?);
    let usable = |start: u64, size: u64| {
        let size = Some(size & !FLAGS).filter(|&it| is_plausible(it))?;
        // A pointer into the middle of a block must not be taken for one, and run into the next.
        let [next] = space.array(start.checked_add(size - 8)?);
        (next & PREVIOUS_IN_USE != 0 && is_plausible(next & !FLAGS)).then_some(size - 8)
    };
    let padding = usable(block - NMT_HEADER, outer_size).and_then(|it| it.checked_sub(tracked));
    match padding {
        Some(NMT_HEADER..=64) if tracked > 0 => Some(tracked),
        _ => usable(block, size),
    }
}

fn is_plausible(size: u64) -> bool {
    size.is_multiple_of(16) && (16..=HEAP_SPAN).contains(&size)
}

pub fn doubt(space: &Space, malloc: Option<&Malloc>) -> Option<String> {
    let names = || files::loaded(space).filter_map(|it| it.path.as_ref()?.file_name()?.to_str());
    let other = OTHER_ALLOCATORS.into_iter().find(|other| names().any(|it| it.contains(other)));
    match (other, malloc) {
        (Some(other), _) => Some(format!(
            "only glibc's malloc can be read, so the memory of {other} is unexplained; \
             `tenure record -e nativemem` tells who allocates it"
        )),
        (None, None) => Some("glibc's malloc was not found, so its memory is unexplained".into()),
        (None, Some(malloc)) => (malloc.unsettled_arenas > 0).then(|| {
            format!(
                "the free lists of {} of malloc's {} arenas were changing or swapped out, \
                 so some free memory counts as in use",
                malloc.unsettled_arenas, malloc.arenas
            )
        }),
    }
}
