//! Threads that wait for each other.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::facts::ThreadState;

use crate::threads::AwaitedLock;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deadlock {
    /// Each waits for a lock that the next holds, and the last for one of the first.
    pub threads: Vec<String>,
    /// What each of them waits for.
    pub locks: Vec<AwaitedLock>,
}

impl Deadlock {
    pub fn all(threads: &[ThreadState]) -> Vec<Deadlock> {
        let deadlock = |cycle: Vec<usize>| Deadlock {
            threads: cycle.iter().map(|&index| threads[index].name.clone()).collect(),
            locks: cycle.iter().filter_map(|&it| AwaitedLock::of(&threads[it], threads)).collect(),
        };
        cycles(threads).into_iter().map(deadlock).collect()
    }
}

/// Each cycle as indexes into `threads`: every one waits for a lock that the next one holds.
fn cycles(threads: &[ThreadState]) -> Vec<Vec<usize>> {
    let by_id: FxHashMap<_, _> = threads.iter().map(|thread| thread.id).zip(0..).collect();
    let owner = |waiter: usize| by_id.get(&threads[waiter].waiting_for.as_ref()?.owner?).copied();
    let mut seen = vec![false; threads.len()];
    let mut cycles = Vec::new();
    for first in 0..threads.len() {
        let (mut chain, mut next) = (Vec::new(), Some(first));
        while let Some(thread) = next.filter(|&thread| !seen[thread]) {
            seen[thread] = true;
            chain.push(thread);
            next = owner(thread);
        }
        if let Some(start) = chain.iter().position(|&thread| Some(thread) == next) {
            cycles.push(chain.split_off(start));
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use tenure_heap::Id;
    use tenure_heap::facts::Lock;

    use super::*;

    #[test]
    fn a_thread_that_waits_behind_a_cycle_is_not_part_of_it() {
        let owners =
            [Some(1), Some(2), Some(1), None, Some(3), Some(6), Some(7), Some(5), Some(99)];
        let thread = |(owner, id): (Option<u64>, u64)| ThreadState {
            id: Id(id),
            waiting_for: Some(Lock { owner: owner.map(Id), ..Lock::default() }),
            ..ThreadState::default()
        };
        let threads: Vec<_> = owners.into_iter().zip(0..).map(thread).collect();
        assert_eq!(cycles(&threads), [vec![1, 2], vec![5, 6, 7]]);
    }
}
