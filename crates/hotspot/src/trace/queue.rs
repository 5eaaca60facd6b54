//! The blocks that wait to be traced.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};

use super::BlockIndex;

struct State {
    waiting: VecDeque<BlockIndex>,
    idle: usize,
}

/// First in, first out, so that a block gathers many offers before it is read.
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    workers: usize,
}

impl Queue {
    pub fn new(blocks: Vec<BlockIndex>, workers: usize) -> Queue {
        let state = Mutex::new(State { waiting: blocks.into(), idle: 0 });
        Queue { state, changed: Condvar::new(), workers }
    }

    /// Trades the blocks that a worker woke for its next one; `None` once all are out of work.
    pub fn exchange(&self, woken: &mut Vec<BlockIndex>) -> Option<BlockIndex> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.waiting.extend(woken.drain(..));
        loop {
            if let Some(next) = state.waiting.pop_front() {
                if state.idle > 0 && !state.waiting.is_empty() {
                    self.changed.notify_one();
                }
                return Some(next);
            }
            state.idle += 1;
            if state.idle >= self.workers {
                self.changed.notify_all();
                return None;
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.idle -= 1;
        }
    }
}

/// Ends the wait of the other workers, should one of them panic.
pub(super) struct Membership<'a>(pub &'a Queue);

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.state.lock().unwrap_or_else(PoisonError::into_inner).idle += 1;
            self.0.changed.notify_all();
        }
    }
}
