//! Lets threads that work in parallel write in order.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

struct State<T> {
    resource: T,
    /// The number whose turn it is; `None` once a thread has given up.
    current: Option<usize>,
}

pub struct Turns<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

/// A place in the order. Dropped without [`Ticket::pass`], it cancels all turns.
pub struct Ticket<'a, T> {
    turns: &'a Turns<T>,
    number: usize,
    is_done: bool,
}

impl<T> Turns<T> {
    pub fn new(resource: T) -> Turns<T> {
        Turns { state: Mutex::new(State { resource, current: Some(0) }), changed: Condvar::new() }
    }

    /// Each number from zero up must be taken once.
    pub fn ticket(&self, number: usize) -> Ticket<'_, T> {
        Ticket { turns: self, number, is_done: false }
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Ticket<'_, T> {
    /// Waits for the turn, and keeps it afterwards. `None` if the turns were cancelled.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let is_early =
            |state: &mut State<T>| state.current.is_some_and(|current| current != self.number);
        let state = self.turns.changed.wait_while(self.turns.lock(), is_early);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.current.map(|_| work(&mut state.resource))
    }

    /// Hands on the turn, after at least one [`Ticket::with`].
    pub fn pass(mut self) {
        self.is_done = true;
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        let mut state = self.turns.lock();
        state.current = state.current.filter(|_| self.is_done).map(|current| current + 1);
        drop(state);
        self.turns.changed.notify_all();
    }
}
