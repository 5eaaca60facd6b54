//! Java threads: their names, states and stacks.

mod locks;
mod platform;

use std::ops::Range;

pub use locks::{LockOwners, Wait};
use platform::{Platform, PlatformLayout};
use rustc_hash::FxHashSet;
use tenure_vmstructs::{Address, Result};

use crate::roots::monitors::Monitors;
use crate::stack::{Stack, StackLayout, Unwinder};
use crate::{Cursor, Heap, JavaFrame, Local};

pub struct Thread {
    /// The `java.lang.Thread`.
    pub object: Address,
    pub name: String,
    /// As in `Thread.State`.
    pub state: &'static str,
    /// The kernel's id of the thread that runs it, if one does.
    pub os_thread: Option<u32>,
    /// The innermost first.
    pub frames: Vec<JavaFrame>,
    pub locals: Vec<Local>,
    pub waits_for: Option<Wait>,
    /// It was not at a safepoint, so it may hold fewer objects than `locals` has.
    pub is_guessed: bool,
}

impl Thread {
    fn new(cursor: &mut Cursor, object: Address, state: &'static str, mut stack: Stack) -> Thread {
        let name =
            cursor.follow(object, "name").and_then(|name| cursor.text(name)).unwrap_or_default();
        // Of two entries for the same thing, the certain one stays.
        stack
            .locals
            .sort_by_key(|local| (local.frame, local.object, local.kind, !local.is_certain));
        stack.locals.dedup_by_key(|local| (local.frame, local.object, local.kind));
        Thread {
            object,
            name,
            state,
            os_thread: None,
            frames: stack.frames,
            locals: stack.locals,
            waits_for: None,
            is_guessed: stack.is_guessed,
        }
    }
}

/// The threads that the JVM lists: platform threads, and the virtual ones that they carry.
pub struct Threads {
    pub list: Vec<Thread>,
    /// Why something is missing or doubtful.
    pub partial: Vec<String>,
    /// The unused ends of their allocation buffers, sorted.
    pub(crate) gaps: Vec<Range<Address>>,
    pub(crate) stacks: StackLayout,
    pub(crate) monitors: Monitors,
    pub(crate) inflated: FxHashSet<Address>,
    platform: Vec<Platform>,
}

impl Threads {
    /// Reads what `read` needs of the tables, and no thread.
    pub(crate) fn check_layout(heap: &Heap) -> Result<()> {
        PlatformLayout::read(heap)?;
        Monitors::read(&heap.vm.tables)?;
        StackLayout::read(heap).map(drop)
    }

    pub fn read(heap: &Heap) -> Result<Threads> {
        let layout = PlatformLayout::read(heap)?;
        let mut cursor = heap.cursor();
        let found = layout.all(&mut cursor);
        let monitors = Monitors::read(&heap.vm.tables)?;
        let lost = found.iter().any(Result::is_err).then_some("some threads could not be read");
        let mut threads = Threads {
            list: Vec::new(),
            partial: heap.doubts().chain(lost).map(str::to_owned).collect(),
            gaps: found.iter().flatten().filter_map(|thread| thread.gap.clone()).collect(),
            stacks: StackLayout::read(heap)?,
            inflated: monitors.all(&cursor).into_iter().collect(),
            monitors,
            // One that is still attaching has no object, and has run no Java code of its own.
            platform: found
                .into_iter()
                .flatten()
                .filter(|thread| !thread.object.is_null())
                .collect(),
        };
        threads.gaps.sort_by_key(|gap| gap.start);
        let registers = heap.vm.target.registers();
        let mut unwinder = Unwinder::new(heap, &threads.stacks);
        let described = threads.platform.iter().flat_map(|platform| {
            let mut pair = platform.describe(&mut unwinder, &registers);
            // What the VM's thread waits for, the topmost Java thread waits for.
            if let Some(top) = pair.last_mut() {
                top.waits_for = threads.wait(&mut unwinder.cursor, top, platform.monitor);
            }
            pair
        });
        let list = described.collect();
        Ok(Threads { list, ..threads })
    }

    /// `None` unless `object` is a virtual thread that has frames in the heap.
    pub(crate) fn unmounted(&self, unwinder: &mut Unwinder, object: Address) -> Option<Thread> {
        let state = virtual_state(&mut unwinder.cursor, object);
        if matches!(state, "NEW" | "TERMINATED") {
            return None;
        }
        // `Thread` has another field of this name.
        let field = unwinder
            .cursor
            .object(object)?
            .class
            .fields
            .iter()
            .find(|field| *field.name == *b"cont")?;
        let continuation = Address(unwinder.cursor.value(object, field)?);
        let stack = unwinder.continuation_stack(continuation);
        let cursor = &mut unwinder.cursor;
        let mut thread = Thread::new(cursor, object, state, stack);
        let monitor = self.monitor_of_virtual(cursor, object);
        thread.waits_for = self.wait(cursor, &thread, monitor);
        Some(thread)
    }
}

/// From the bits of JVMTI's thread state.
fn platform_state(cursor: &mut Cursor, thread: Address) -> &'static str {
    let holder = if cursor.get(thread, "threadStatus").is_some() {
        Some(thread)
    } else {
        cursor.follow(thread, "holder")
    };
    let status = holder.and_then(|holder| cursor.get(holder, "threadStatus")).unwrap_or(0);
    let states = [
        (0x4, "RUNNABLE"),
        (0x400, "BLOCKED"),
        (0x10, "WAITING"),
        (0x20, "TIMED_WAITING"),
        (0x2, "TERMINATED"),
    ];
    states.into_iter().find(|(bit, _)| status & bit != 0).map_or("NEW", |(_, state)| state)
}

/// The numbers of a virtual thread's states change between updates; the constants' names do not.
fn virtual_state(cursor: &mut Cursor, thread: Address) -> &'static str {
    const SUSPENDED: u64 = 1 << 8;
    let states = [
        ("PARKED", "WAITING"),
        ("PINNED", "WAITING"),
        ("WAIT", "WAITING"),
        ("TIMED_PARKED", "TIMED_WAITING"),
        ("TIMED_PINNED", "TIMED_WAITING"),
        ("TIMED_WAIT", "TIMED_WAITING"),
        ("BLOCKED", "BLOCKED"),
        ("NEW", "NEW"),
        ("TERMINATED", "TERMINATED"),
    ];
    let Some(class) = cursor.object(thread).map(|thread| thread.class) else { return "NEW" };
    let number = cursor.get(thread, "state").map(|state| state & !SUSPENDED);
    let mut is_current = |name: &str| {
        let constant =
            class.fields.iter().find(|field| field.is_static && *field.name == *name.as_bytes());
        constant.is_some_and(|constant| cursor.value(class.mirror, constant) == number)
    };
    states.into_iter().find(|(name, _)| is_current(name)).map_or("RUNNABLE", |(_, state)| state)
}
