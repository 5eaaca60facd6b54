//! Finds the objects that the roots reach, on all processors.
//!
//! A thread takes one block of the heap at a time and follows the references that stay within it.
//! Those that leave are only noted in the bitmap of the block that they point into. So memory is
//! read in large pieces, and no stack of pending objects grows with the heap.

mod linear;
mod marks;
mod queue;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use linear::Walker;
pub(crate) use marks::set_bits;
use marks::{BLOCK, Block, Offer};
pub use marks::{BlockIndex, Marks};
use queue::{Membership, Queue};
use tenure_vmstructs::Address;

use crate::object::Flaw;
use crate::stack::{StackLayout, Unwinder};
use crate::{Class, Cursor, Heap, Object, Progress, Shape};

const MAX_WORKERS: usize = 16;
/// The bytes of an array that are read at once.
const SLICE: u64 = 1 << 16;

/// What a trace came across.
#[derive(Default)]
pub(crate) struct Findings {
    pub virtual_threads: Vec<Address>,
    /// Objects whose memory is not there.
    pub unreadable: u64,
    /// References that lead to no object.
    pub invalid: u64,
}

pub(crate) struct Tracer<'h> {
    heap: &'h Heap<'h>,
    stacks: &'h StackLayout,
    virtual_thread: Option<&'h Class>,
    progress: Progress<'h>,
    traced_bytes: AtomicU64,
    used_bytes: u64,
    pub marks: Marks,
}

/// Runs `work` on each of `workers` threads, and returns what they return.
fn in_parallel<T: Send>(workers: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..workers).map(|_| scope.spawn(&work)).collect();
        let own = work();
        let joined = others.into_iter().map(|other| other.join());
        joined
            .map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .chain([own])
            .collect()
    })
}

fn worker_count() -> usize {
    std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_WORKERS))
}

impl<'h> Tracer<'h> {
    pub fn new(heap: &'h Heap<'h>, stacks: &'h StackLayout, progress: Progress<'h>) -> Tracer<'h> {
        Tracer {
            heap,
            stacks,
            virtual_thread: heap.classes.named("java/lang/VirtualThread"),
            progress,
            traced_bytes: AtomicU64::new(0),
            used_bytes: heap.spaces.bytes(),
            marks: Marks::new(&heap.spaces),
        }
    }

    /// Marks all that `starts` reach. Null ones are passed over.
    pub fn trace(&self, starts: impl IntoIterator<Item = Address>) -> Findings {
        let mut frontier = Frontier::new(&self.marks);
        starts.into_iter().filter(|at| !at.is_null()).for_each(|at| frontier.offer(at));
        let workers = worker_count();
        let queue = Queue::new(frontier.woken, workers);
        let mut all = frontier.findings;
        for found in in_parallel(workers, || self.work(&queue)) {
            all.virtual_threads.extend(found.virtual_threads);
            all.unreadable += found.unreadable;
            all.invalid += found.invalid;
        }
        all
    }

    fn work(&self, queue: &Queue) -> Findings {
        let _membership = Membership(queue);
        let mut cursor = self.heap.cursor();
        let mut unwinder = Unwinder::new(self.heap, self.stacks);
        let mut frontier = Frontier::new(&self.marks);
        let mut bytes = 0;
        while let Some(index) = queue.exchange(&mut frontier.woken) {
            let block = &self.marks.blocks[index.0];
            let _owner = block.owner.lock();
            cursor.focus_on(block.extent.clone());
            for offered in block.take_offers() {
                frontier.reach(block, offered);
                while let Some(at) = frontier.nearby.pop() {
                    match self.visit(&mut cursor, &mut unwinder, &mut frontier, block, at) {
                        Ok(size) => bytes += size,
                        Err(Flaw::Unreadable) => frontier.findings.unreadable += 1,
                        Err(Flaw::Invalid) => frontier.findings.invalid += 1,
                        Err(Flaw::Dormant(_)) => {}
                    }
                }
            }
            if bytes > 16 << 20 {
                let done = self.traced_bytes.fetch_add(bytes, Relaxed) + std::mem::take(&mut bytes);
                (self.progress)("Tracing objects", done.min(self.used_bytes), self.used_bytes);
            }
        }
        frontier.findings
    }

    /// Follows the references of one object, and returns its size.
    #[inline]
    fn visit(
        &self,
        cursor: &mut Cursor<'h>,
        unwinder: &mut Unwinder<'h>,
        frontier: &mut Frontier,
        block: &Block,
        at: Address,
    ) -> Result<u64, Flaw> {
        let object = cursor.examine(at)?;
        let class = object.class;
        if !class.references.is_empty() {
            let bytes = cursor.bytes(at, class.base_size as usize).ok_or(Flaw::Unreadable)?;
            for &offset in &class.references {
                frontier.reach(block, bytes.reference(offset as usize));
            }
        }
        match class.shape {
            Shape::ObjectArray => visit_elements(cursor, frontier, block, &object)?,
            Shape::StackChunk => {
                unwinder
                    .chunk_references(&object)
                    .into_iter()
                    .for_each(|held| frontier.reach(block, held));
            }
            _ if self.virtual_thread.is_some_and(|known| std::ptr::eq(known, class)) => {
                frontier.findings.virtual_threads.push(at);
            }
            _ => {}
        }
        Ok(object.size)
    }
}

fn visit_elements(
    cursor: &mut Cursor,
    frontier: &mut Frontier,
    block: &Block,
    array: &Object,
) -> Result<(), Flaw> {
    let shift = array.class.element_shift;
    let mut at = array.address + array.class.base_size.into();
    let end = at + (u64::from(array.length) << shift);
    while at < end {
        let length = end.since(at).min(SLICE) as usize;
        let bytes = cursor.bytes(at, length).ok_or(Flaw::Unreadable)?;
        for index in 0..length >> shift {
            frontier.reach(block, bytes.reference(index << shift));
        }
        at = at + SLICE;
    }
    Ok(())
}

/// One thread's objects that are reached but not yet visited.
struct Frontier<'m> {
    marks: &'m Marks,
    /// Those in the block at hand.
    nearby: Vec<Address>,
    woken: Vec<BlockIndex>,
    findings: Findings,
}

impl<'m> Frontier<'m> {
    fn new(marks: &'m Marks) -> Frontier<'m> {
        Frontier { marks, nearby: Vec::new(), woken: Vec::new(), findings: Findings::default() }
    }

    #[inline(always)]
    fn reach(&mut self, block: &Block, at: Address) {
        let is_aligned_within_block = at.since(block.start) & !(BLOCK - 8) == 0;
        if is_aligned_within_block {
            if block.claim(at) {
                self.nearby.push(at);
            }
        } else if !at.is_null() {
            self.offer(at);
        }
    }

    #[inline]
    fn offer(&mut self, at: Address) {
        match self.marks.offer(at) {
            Offer::Taken => {}
            Offer::Woke(block) => self.woken.push(block),
            Offer::NotInHeap => self.findings.invalid += 1,
        }
    }
}
