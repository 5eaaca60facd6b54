//! The VM's `JavaThread`.

use std::ops::Range;

use tenure_vmstructs::{Address, Error, Memory, Result};

use super::{Thread, platform_state, virtual_state};
use crate::collector::Movement;
use crate::collector::z::{Colours, StackColours};
use crate::stack::{ThreadStack, Unwinder};
use crate::vm::offsets;
use crate::{Cursor, Heap, LocalKind, Registers};

const MAX_STACK_SIZE: u64 = 4 << 30;

offsets!(Offsets {
    object: "JavaThread::_threadObj",
    anchor: "JavaThread::_anchor",
    state: "JavaThread::_thread_state",
    stack_base: "JavaThread::_stack_base",
    stack_size: "JavaThread::_stack_size",
    handles: "JavaThread::_active_handles",
    entering: "JavaThread::_current_pending_monitor",
    waiting: "JavaThread::_current_waiting_monitor",
    os_thread: "JavaThread::_osthread",
    os_id: "OSThread::_thread_id",
    buffer: "Thread::_tlab",
    buffer_top: "ThreadLocalAllocBuffer::_top",
    buffer_end: "ThreadLocalAllocBuffer::_end",
    buffer_wish: "ThreadLocalAllocBuffer::_desired_size",
});

pub(super) struct Platform {
    pub object: Address,
    /// The virtual thread that it carries.
    pub mounted: Option<Address>,
    /// What a monitor has as its owner when this thread owns it, unless an address on the stack.
    pub owner_id: u64,
    pub stack: Range<Address>,
    /// The one that it wants to enter or waits on, or null.
    pub monitor: Address,
    pub gap: Option<Range<Address>>,
    anchor: Address,
    handles: Address,
    is_in_java: bool,
    os_id: Option<u32>,
    /// References that the VM holds for it.
    internal: Vec<u64>,
    /// `None` where they are needed and could not be found.
    colours: Option<StackColours>,
}

pub(super) struct PlatformLayout {
    at: Offsets,
    addresses: Vec<Result<Address>>,
    in_java: i64,
    /// The bytes after a buffer's end that belong to it.
    buffer_reserve: u64,
    size: u64,
}

impl PlatformLayout {
    pub fn read(heap: &Heap) -> Result<PlatformLayout> {
        let tables = &heap.vm.tables;
        Ok(PlatformLayout {
            at: Offsets::read(tables)?,
            addresses: addresses(heap)?,
            in_java: tables.constant("_thread_in_Java")?,
            buffer_reserve: buffer_reserve(heap)?,
            size: tables.size("JavaThread")?,
        })
    }

    pub fn all(&self, cursor: &mut Cursor) -> Vec<Result<Platform>> {
        self.addresses.iter().map(|thread| self.thread(cursor, thread.clone()?)).collect()
    }

    fn thread(&self, cursor: &Cursor, thread: Address) -> Result<Platform> {
        let (at, reader, tables) = (&self.at, &cursor.reader, &cursor.heap.vm.tables);
        let pointer = |offset| reader.pointer(thread + offset);
        let optional = |field| tables.offset(field).and_then(pointer).ok();
        let is_handle = tables.is_handle("JavaThread::_threadObj");
        let object =
            cursor.handle(if is_handle { pointer(at.object)? } else { thread + at.object });
        let current = optional("JavaThread::_vthread").map(|handle| cursor.handle(handle));
        let (base, size) = (pointer(at.stack_base)?, pointer(at.stack_size)?.0);
        if size > MAX_STACK_SIZE.min(base.0) {
            return Err(Error::Damaged { what: "thread", at: thread });
        }
        let internal = [
            "JavaThread::_pending_exception",
            "JavaThread::_exception_oop",
            "JavaThread::_vm_result",
        ];
        Ok(Platform {
            object,
            mounted: current.filter(|&current| current != object).and_then(Address::non_null),
            owner_id: optional("JavaThread::_monitor_owner_id").unwrap_or(thread).0,
            stack: base - size..base,
            monitor: pointer(at.entering)?.non_null().unwrap_or(pointer(at.waiting)?),
            gap: self.gap(cursor, thread + at.buffer),
            anchor: thread + at.anchor,
            handles: pointer(at.handles)?,
            // The state after it is that of leaving Java.
            is_in_java: i64::from(reader.u32(thread + at.state)? & !1) == self.in_java,
            os_id: reader.u32(pointer(at.os_thread)? + at.os_id).ok(),
            internal: internal
                .into_iter()
                .filter_map(optional)
                .map(|reference| reference.0)
                .collect(),
            colours: match cursor.heap.references.movement {
                Movement::Coloured(Colours::Generational(_)) => {
                    StackColours::read(reader, thread, self.size)
                }
                _ => Some(StackColours::default()),
            },
        })
    }

    fn gap(&self, cursor: &Cursor, buffer: Address) -> Option<Range<Address>> {
        // An allocation sampler lowers the end. The real one is the last pointer before the sizes.
        let end = self.at.buffer_end.max(self.at.buffer_wish.saturating_sub(8));
        let top = cursor.reader.pointer(buffer + self.at.buffer_top).ok()?.non_null()?;
        Some(top..cursor.reader.pointer(buffer + end).ok()? + self.buffer_reserve)
    }
}

fn addresses(heap: &Heap) -> Result<Vec<Result<Address>>> {
    let (vm, reader) = (heap.vm, heap.vm.reader());
    if let Ok(next) = vm.tables.offset("JavaThread::_next") {
        let mut newest_first: Vec<_> =
            reader.list(vm.global("Threads::_thread_list")?, next).collect();
        newest_first.reverse();
        return Ok(newest_first);
    }
    let list = vm.global("ThreadsSMRSupport::_java_thread_list")?;
    let length = list + vm.tables.offset("ThreadsList::_length")?;
    let threads = list + vm.tables.offset("ThreadsList::_threads")?;
    let words = reader
        .pointer(threads)
        .and_then(|threads| reader.words(threads, reader.u32(length)?.into()));
    Ok(words.map_or_else(
        |error| vec![Err(error)],
        |words| words.into_iter().map(Address).map(Ok).collect(),
    ))
}

impl Platform {
    /// The thread, and after it the virtual one whose frames are on its stack.
    pub fn describe(&self, unwinder: &mut Unwinder, registers: &[Registers]) -> Vec<Thread> {
        // By stack, since the ids of a process in a container depend on who looks.
        let registers = registers.iter().find(|thread| self.stack.contains(&Address(thread.sp)));
        let unknown = StackColours::default();
        let colours = self.colours.as_ref().unwrap_or(&unknown);
        let Platform { anchor, handles, is_in_java, .. } = *self;
        let thread = ThreadStack {
            bounds: self.stack.clone(),
            anchor,
            handles,
            is_in_java,
            registers,
            colours,
        };
        let (mut stack, mounted) = unwinder.thread_stacks(&thread, self.mounted.is_some());
        stack.is_guessed |= self.colours.is_none();
        for &reference in &self.internal {
            let cursor = &unwinder.cursor;
            let object =
                cursor.heap.references.on_stack(&cursor.reader, reference, colours.of_thread());
            unwinder.hold(&mut stack, object, LocalKind::Internal, false);
        }
        let cursor = &mut unwinder.cursor;
        let state = platform_state(cursor, self.object);
        let mut pair = vec![Thread::new(cursor, self.object, state, stack)];
        if let Some((object, stack)) = self.mounted.zip(mounted) {
            // While it runs, a virtual thread leaves it to its carrier to note that it blocks.
            let own = Some(virtual_state(cursor, object)).filter(|&own| own != "RUNNABLE");
            pair.push(Thread::new(cursor, object, own.unwrap_or(state), stack));
            pair[0].state = "WAITING";
        }
        if let Some(top) = pair.last_mut() {
            top.os_thread = registers.map(|registers| registers.thread).or(self.os_id);
        }
        pair
    }
}

/// Room for a filler object, and before JDK 27 also for what compiled code prefetches.
fn buffer_reserve(heap: &Heap) -> Result<u64> {
    let (tables, target) = (&heap.vm.tables, heap.vm.target);
    let prefetch = tables.address_of_any(&[
        "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch",
        "Abstract_VM_Version::_reserve_for_allocation_prefetch",
    ]);
    let Ok(prefetch) = prefetch else {
        let words = target.u32(tables.address("CollectedHeap::_lab_alignment_reserve")?)?;
        return Ok(8 * u64::from(words));
    };
    let empty_array =
        u64::from(heap.layout.header + 4).next_multiple_of(heap.layout.alignment.into());
    Ok(empty_array.max(8 * u64::from(target.u32(prefetch)?)))
}
