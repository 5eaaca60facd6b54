//! Threads that are alike: the same stack and state, and names that differ only in their numbers.

use std::cmp::Reverse;
use std::hash::Hash;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::facts::ThreadState;
use tenure_heap::{Frame, Id, Object};

use super::Thread;
use super::shared::SharedLocals;
use crate::{HeapText, Inspector, Window};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ThreadGroup {
    pub count: u64,
    /// `#` stands for each part in which the names differ.
    pub name: String,
    pub state: Option<String>,
    /// What the threads retain one by one. It is known only from a heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<u64>,
    /// What their local variables hold together with other threads', so that no one thread retains it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<u64>,
    pub frames: Vec<Frame>,
    /// The thread of the group that retains most.
    pub example: Thread,
}

impl ThreadGroup {
    fn new(count: usize, name: Option<&str>, retained: Option<u64>, example: Thread) -> Self {
        ThreadGroup {
            count: count as u64,
            name: name.filter(|_| count > 1).unwrap_or(&example.name).to_owned(),
            state: example.state.clone(),
            retained,
            shared: None,
            frames: example.frames.iter().map(|it| it.frame.clone()).collect(),
            example,
        }
    }
}

/// The name with `#` for each number, also a long one in hex.
fn pattern(name: &str) -> String {
    const MIN_HEX_DIGITS: usize = 4;
    let mut pattern = String::new();
    for piece in name.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_hex = word.len() >= MIN_HEX_DIGITS
            && word.chars().all(|c| c.is_ascii_hexdigit())
            && word.contains(|c: char| c.is_ascii_digit());
        for (place, c) in piece.char_indices() {
            let c = if c.is_ascii_digit() || (is_hex && place < word.len()) { '#' } else { c };
            pattern.extend((c != '#' || !pattern.ends_with('#')).then_some(c));
        }
    }
    pattern
}

/// In the order of their first members.
fn grouped<Key: Hash + Eq, T>(members: impl Iterator<Item = (Key, T)>) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (FxHashMap::default(), Vec::new());
    for (key, member) in members {
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(member);
    }
    groups
}

/// The thread that holds the lock which this one waits for.
fn blocker(state: &ThreadState) -> Option<Id> {
    state.waiting_for.as_ref()?.owner
}

/// The largest first, and their number.
pub(super) fn of_stacks(
    states: &[ThreadState],
    stacks: &[Vec<Frame>],
    window: Window,
) -> (Vec<ThreadGroup>, u64) {
    let keyed = states.iter().zip(stacks).map(|(state, frames)| {
        ((pattern(&state.name), &state.state, blocker(state), frames), (state, frames))
    });
    let mut groups = grouped(keyed);
    groups.sort_by_key(|group| Reverse(group.len()));
    let group = |members: &Vec<(&ThreadState, &Vec<Frame>)>| {
        let (state, frames) = members[0];
        let example = Thread::of_stack(state, states, frames);
        ThreadGroup::new(members.len(), Some(&pattern(&state.name)), None, example)
    };
    (window.of(&groups).map(group).collect(), groups.len() as u64)
}

impl Inspector<'_> {
    /// Each thread of the heap with the pattern of its name, which is `#` if it has none.
    pub fn name_patterns(&self) -> Vec<(Object, HeapText)> {
        let named = |thread: &tenure_heap::Thread| {
            let object = self.heap.find(thread.id)?;
            Some((object, self.guarded(pattern(&self.unfiltered_thread_name(object)))))
        };
        self.heap.threads().par_iter().filter_map(named).collect()
    }

    /// Those that retain and share most first, and their number.
    pub(super) fn thread_groups(&self, window: Window) -> (Vec<ThreadGroup>, u64) {
        let (heap, patterns) = (self.heap, self.name_patterns());
        let live: FxHashMap<_, _> = self.thread_states().iter().map(|it| (it.id, it)).collect();
        let keyed = patterns.par_iter().filter_map(|(object, pattern)| {
            let thread = self.thread(*object)?;
            let live = live.get(&thread.id);
            let state = live.map(|it| it.state.as_str()).or_else(|| self.dumped_state(*object));
            let frames: Vec<_> = heap.frames(thread).collect();
            Some(((pattern, state, live.and_then(|it| blocker(it)), frames), (*object, pattern)))
        });
        let groups = grouped(keyed.collect::<Vec<_>>().into_iter()).into_iter();
        let shared = SharedLocals::new(self, patterns.iter().map(|&(thread, _)| thread).collect());
        let sized = groups.map(|group| {
            let threads = || group.iter().map(|&(thread, _)| thread);
            (threads().map(|it| heap.retained(it)).sum::<u64>(), shared.bytes_of(threads()), group)
        });
        let mut groups: Vec<_> = sized.collect();
        groups.sort_by_key(|(retained, shared, _)| Reverse(retained + shared));
        let group = |(retained, shared, members): &(u64, u64, Vec<(Object, &HeapText)>)| {
            let largest = heap.largest(members.iter().map(|&(object, _)| object), 1)[0];
            let (name, example) = (members[0].1.shown(), self.describe_thread(largest)?);
            Some(ThreadGroup {
                shared: Some(*shared),
                ..ThreadGroup::new(members.len(), name, Some(*retained), example)
            })
        };
        (window.of(&groups).filter_map(group).collect(), groups.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_leave_the_name() {
        for (name, pattern) in [
            ("pool-12-thread-3", "pool-#-thread-#"),
            ("worker7", "worker#"),
            ("#41", "#"),
            ("job 3fa85f64-5717-4562 added", "job #-#-# added"),
        ] {
            assert_eq!(super::pattern(name), pattern);
        }
    }
}
