//! Deadlocks, as JSON and as text.

use std::fmt::Write;

use serde::Serialize;
use tenure_hprof::facts::ThreadState;

use crate::text::{ALERT, printable};

#[derive(Serialize)]
pub struct Deadlock {
    /// Each waits for a lock that the next holds, and the last for one of the first.
    threads: Vec<String>,
}

impl Deadlock {
    pub fn all(threads: &[ThreadState]) -> Vec<Deadlock> {
        let named = |cycle: Vec<usize>| Deadlock {
            threads: cycle.into_iter().map(|index| threads[index].name.clone()).collect(),
        };
        tenure_capture::deadlocks(threads).into_iter().map(named).collect()
    }
}

/// A paragraph for each deadlock.
pub fn deadlock_text(threads: &[ThreadState]) -> String {
    let mut text = String::new();
    for cycle in tenure_capture::deadlocks(threads) {
        let _ = writeln!(text, "{ALERT}Deadlock{ALERT:#} of {} threads:", cycle.len());
        for (&waiter, &owner) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let (waiter, owner) = (&threads[waiter], &threads[owner]);
            let Some(lock) = &waiter.waiting_for else { continue };
            let line = format!(
                "\"{}\" waits for {} {}, held by \"{}\"",
                waiter.name, lock.class, lock.id, owner.name
            );
            let _ = writeln!(text, "  {}", printable(&line));
        }
        text.push('\n');
    }
    text
}
