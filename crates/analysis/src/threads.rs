//! Threads, their stacks, and what each frame holds.

use serde::Serialize;
use tenure_heap::facts::{Lock, ThreadState};
use tenure_heap::{self as heap, Id, Object};

use crate::{Brief, Inspector};

const MOST_LOCALS: usize = 20;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Threads {
    /// How many there are; `threads` has those that retain most.
    pub total: u64,
    pub reachable_total: u64,
    pub threads: Vec<Thread>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Thread {
    pub id: Id,
    pub name: String,
    pub class: String,
    pub retained: u64,
    /// The part of `retained` that is in its `ThreadLocal`s.
    pub thread_locals: u64,
    /// As in `Thread.State`.
    pub state: Option<String>,
    pub waiting_for: Option<Lock>,
    /// The JVM dumped the heap because this thread ran out of memory.
    pub out_of_memory: bool,
    pub frames: Vec<Frame>,
    /// What its stack holds outside any known frame.
    pub locals: Vec<Brief>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Frame {
    #[serde(flatten)]
    pub frame: heap::Frame,
    /// What its locals retain that only this thread holds. Two frames may share a local.
    pub retained: u64,
    /// The largest first.
    pub locals: Vec<Brief>,
}

impl Inspector<'_> {
    /// `states` are from the live process, where there was one.
    pub fn threads(&self, states: &[ThreadState], limit: usize) -> Threads {
        let objects = self.heap.threads().iter().filter_map(|thread| self.heap.find(thread.id));
        let threads = self
            .heap
            .largest(objects, limit)
            .into_iter()
            .filter_map(|object| self.describe_thread(object, states));
        Threads {
            total: self.heap.threads().len() as u64,
            reachable_total: self.heap.reachable_total(),
            threads: threads.collect(),
        }
    }

    /// The thread whose `OutOfMemoryError` made the JVM write this dump.
    pub(crate) fn out_of_memory_thread(&self) -> Option<Thread> {
        let thread =
            self.heap.threads().iter().find(|thread| self.heap.is_out_of_memory(thread))?;
        self.describe_thread(self.heap.find(thread.id)?, &[])
    }

    fn describe_thread(&self, object: Object, states: &[ThreadState]) -> Option<Thread> {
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
            heap.largest(locals.into_iter(), MOST_LOCALS)
                .into_iter()
                .map(|local| self.brief(local))
                .collect()
        };
        let frames = heap.frames(thread).zip(&by_frame[1..]);
        let frames = frames.map(|(frame, locals)| Frame {
            frame: frame.clone(),
            retained: own(locals.clone()),
            locals: briefs(locals),
        });
        // Read just after the dump, a thread may have moved; its name tells it only if no other has it.
        let mut namesakes = states.iter().filter(|state| state.name == name);
        let live = states
            .iter()
            .find(|state| state.id == thread.id && state.name == name)
            .or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()));
        Some(Thread {
            id: thread.id,
            class: self.label(object),
            retained: heap.retained(object),
            thread_locals: own(["threadLocals", "inheritableThreadLocals"]
                .iter()
                .filter_map(|name| self.field(object, name))
                .collect()),
            state: live
                .map(|live| live.state.clone())
                .or_else(|| self.dumped_state(object).map(str::to_owned)),
            waiting_for: live.and_then(|live| live.waiting_for.clone()),
            out_of_memory: heap.is_out_of_memory(thread),
            frames: frames.collect(),
            locals: briefs(&by_frame[0]),
            name: self.thread_name(object),
        })
    }

    /// From the JVM TI state bits that the thread object keeps.
    fn dumped_state(&self, thread: Object) -> Option<&'static str> {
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
}
