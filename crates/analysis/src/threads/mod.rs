//! Threads, their stacks, and what each frame holds.

mod groups;
mod shared;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::facts::ThreadState;
use tenure_heap::{Frame, Id, Object};

pub use self::groups::ThreadGroup;
use crate::{Brief, Deadlock, Inspector, Question, TargetError, Window};

const MAX_LOCALS: usize = 20;

#[derive(Deserialize)]
pub struct ThreadsQuestion {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Threads {
    /// How many there are. Of a heap, `threads` has those that retain most.
    pub total: u64,
    /// Only of a heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reachable_total: Option<u64>,
    pub threads: Vec<Thread>,
    /// How many groups there are. Every thread is in one.
    pub total_groups: u64,
    /// Those that retain most first, or without a heap the largest.
    pub groups: Vec<ThreadGroup>,
    pub deadlocks: Vec<Deadlock>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Thread {
    pub id: Id,
    pub name: String,
    /// As in `Thread.State`.
    pub state: Option<String>,
    pub waiting_for: Option<AwaitedLock>,
    pub frames: Vec<ThreadFrame>,
    /// It is known only from a heap.
    #[serde(flatten)]
    pub memory: Option<ThreadMemory>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ThreadMemory {
    pub class: String,
    /// The part of `retained` that is in its `ThreadLocal`s.
    pub thread_locals: u64,
    /// The JVM dumped the heap because this thread ran out of memory.
    pub out_of_memory: bool,
    /// All that the thread retains, and the locals outside any known frame.
    #[serde(flatten)]
    pub held: Locals,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ThreadFrame {
    #[serde(flatten)]
    pub frame: Frame,
    #[serde(flatten)]
    pub held: Option<Locals>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Locals {
    /// What only this thread holds. Two frames may share a local.
    pub retained: u64,
    /// The largest first.
    pub locals: Vec<Brief>,
}

/// A monitor or a `java.util.concurrent` lock.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AwaitedLock {
    pub id: Id,
    pub class: String,
    /// The thread that holds it.
    pub owner: Option<Id>,
    pub owner_name: Option<String>,
}

impl AwaitedLock {
    pub(crate) fn of(waiter: &ThreadState, all: &[ThreadState]) -> Option<AwaitedLock> {
        let lock = waiter.waiting_for.as_ref()?;
        let owner = lock.owner.and_then(|owner| all.iter().find(|thread| thread.id == owner));
        let (class, owner_name) = (lock.class.clone(), owner.map(|owner| owner.name.clone()));
        Some(AwaitedLock { id: lock.id, class, owner: lock.owner, owner_name })
    }
}

impl Thread {
    fn of_stack(state: &ThreadState, all: &[ThreadState], frames: &[Frame]) -> Thread {
        Thread {
            id: state.id,
            name: state.name.clone(),
            state: Some(state.state.clone()),
            waiting_for: AwaitedLock::of(state, all),
            frames: frames.iter().map(|it| ThreadFrame { frame: it.clone(), held: None }).collect(),
            memory: None,
        }
    }
}

impl Threads {
    /// Of a process whose heap was not read. `stacks` has the frames of each of `states`.
    pub fn of_stacks(states: &[ThreadState], stacks: Vec<Vec<Frame>>, window: Window) -> Threads {
        let thread = |(state, frames): (_, &Vec<_>)| Thread::of_stack(state, states, frames);
        let (groups, total_groups) = groups::of_stacks(states, &stacks, window);
        Threads {
            total: states.len() as u64,
            reachable_total: None,
            threads: window.of(states.iter().zip(&stacks)).map(thread).collect(),
            total_groups,
            groups,
            deadlocks: Deadlock::all(states),
        }
    }
}

impl Question for ThreadsQuestion {
    type Answer = Threads;

    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Threads, TargetError> {
        let heap = inspector.heap;
        let objects = heap.threads().iter().filter_map(|thread| heap.find(thread.id));
        let threads = window.of(heap.largest(objects, window.end()));
        let (groups, total_groups) = inspector.thread_groups(window);
        Ok(Threads {
            total_groups,
            groups,
            total: heap.threads().len() as u64,
            reachable_total: Some(heap.reachable_total()),
            threads: threads.filter_map(|object| inspector.describe_thread(object)).collect(),
            deadlocks: match inspector.shows_values() {
                true => Deadlock::all(inspector.thread_states()),
                false => Vec::new(),
            },
        })
    }
}

impl Inspector<'_> {
    fn thread_states(&self) -> &[ThreadState] {
        self.settings.thread_states.as_deref().unwrap_or(&self.heap.census().facts.threads)
    }

    /// The thread whose `OutOfMemoryError` made the JVM write this dump.
    pub fn out_of_memory_thread(&self) -> Option<Thread> {
        let thread =
            self.heap.threads().iter().find(|thread| self.heap.is_out_of_memory(thread))?;
        self.describe_thread(self.heap.find(thread.id)?)
    }

    fn describe_thread(&self, object: Object) -> Option<Thread> {
        let states = self.thread_states();
        let (heap, thread, name) =
            (self.heap, self.thread(object)?, self.unfiltered_thread_name(object));
        let mut by_frame = vec![Vec::new(); heap.frames(thread).len() + 1];
        for &(_, id, frame) in &thread.locals {
            by_frame[frame.map_or(0, |frame| frame as usize + 1)].extend(heap.find(id));
        }
        let own = |held: Vec<Object>| {
            self.retained_by(
                &self.outermost(
                    held.into_iter()
                        .filter(|&held| held != object && heap.dominates(object, held))
                        .collect(),
                ),
            )
        };
        let briefs = |locals: &[Object]| {
            let mut locals = locals.to_vec();
            locals.sort_unstable();
            locals.dedup();
            heap.largest(locals.into_iter(), MAX_LOCALS)
                .into_iter()
                .map(|local| self.brief(local))
                .collect()
        };
        let frames = heap.frames(thread).zip(&by_frame[1..]);
        let frames = frames.map(|(frame, locals)| ThreadFrame {
            frame: frame.clone(),
            held: Some(Locals { retained: own(locals.clone()), locals: briefs(locals) }),
        });
        // Read just after the dump, a thread may have moved; its name tells it only if no other has it.
        let mut namesakes = states.iter().filter(|state| state.name == name);
        let live = states
            .iter()
            .find(|state| state.id == thread.id && state.name == name)
            .or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()));
        let maps = ["threadLocals", "inheritableThreadLocals"].map(|name| self.field(object, name));
        let lock = live.and_then(|live| AwaitedLock::of(live, states));
        Some(Thread {
            id: thread.id,
            name: self.thread_name(object),
            state: live
                .map(|live| live.state.clone())
                .or_else(|| self.dumped_state(object).map(str::to_owned)),
            waiting_for: lock.map(|lock| AwaitedLock {
                owner_name: lock.owner_name.filter(|_| self.shows_values()),
                ..lock
            }),
            frames: frames.collect(),
            memory: Some(ThreadMemory {
                class: self.label(object),
                thread_locals: own(maps.into_iter().flatten().collect()),
                out_of_memory: heap.is_out_of_memory(thread),
                held: Locals { retained: heap.retained(object), locals: briefs(&by_frame[0]) },
            }),
        })
    }

    /// From the JVM TI state bits that the thread object keeps.
    pub fn dumped_state(&self, thread: Object) -> Option<&'static str> {
        if let Some(state) = self.virtual_thread_state(thread) {
            return Some(state);
        }
        let status = self
            .heap
            .instance(self.field(thread, "holder").unwrap_or(thread))?
            .integer("threadStatus")?;
        let states = [
            (0x4, "RUNNABLE"),
            (0x400, "BLOCKED"),
            (0x10, "WAITING"),
            (0x20, "TIMED_WAITING"),
            (0x2, "TERMINATED"),
        ];
        states.into_iter().find(|(bit, _)| status & bit != 0).map(|(_, state)| state)
    }

    /// The numbers change from release to release, so they are looked up in the class's constants.
    fn virtual_thread_state(&self, thread: Object) -> Option<&'static str> {
        let class = Some(self.class(thread)).filter(|it| it.name == "java.lang.VirtualThread")?;
        let number = self.heap.instance(thread)?.integer("state")?;
        let states: [(&[&str], _); 4] = [
            (&["PARKED", "PINNED", "WAIT"], "WAITING"),
            (&["TIMED_PARKED", "TIMED_PINNED", "TIMED_WAIT"], "TIMED_WAITING"),
            (&["BLOCKED"], "BLOCKED"),
            (&["RUNNING", "RUNNABLE", "STARTED", "UNPARKED", "UNBLOCKED", "YIELDED"], "RUNNABLE"),
        ];
        let is_state =
            |name: &&str| class.static_value(name).and_then(|it| it.as_integer()) == Some(number);
        states.into_iter().find(|(names, _)| names.iter().any(is_state)).map(|(_, state)| state)
    }
}
