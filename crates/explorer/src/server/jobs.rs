//! Work in progress: how far it is, and whether anyone still waits for it.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::lock;

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// Unwinds out of work that nobody waits for.
pub struct Cancelled;

#[derive(Clone, Serialize)]
pub struct Stage {
    phase: String,
    done: u64,
    total: u64,
}

#[derive(Default)]
pub struct Jobs {
    /// By the name that the page gave its request.
    stages: Mutex<HashMap<String, Stage>>,
    stopping: AtomicBool,
}

pub struct Job<'a> {
    jobs: &'a Jobs,
    name: &'a str,
    /// A page cancels by closing it.
    connection: Option<&'a TcpStream>,
    last_look: Mutex<Instant>,
    abandoned: AtomicBool,
}

impl Jobs {
    pub fn start<'a>(&'a self, name: &'a str, connection: Option<&'a TcpStream>) -> Job<'a> {
        let last_look = Mutex::new(Instant::now());
        Job { jobs: self, name, connection, last_look, abandoned: AtomicBool::new(false) }
    }

    pub fn stage(&self, name: &str) -> Option<Stage> {
        lock(&self.stages).get(name).cloned()
    }

    pub fn cancel_all(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }
}

impl Job<'_> {
    /// Unwinds with [`Cancelled`] if nobody waits any more.
    pub fn advance(&self, phase: &str, done: u64, total: u64) {
        if self.is_cancelled() {
            std::panic::resume_unwind(Box::new(Cancelled));
        }
        let stage = Stage { phase: phase.to_owned(), done, total };
        lock(&self.jobs.stages).insert(self.name.to_owned(), stage);
    }

    pub fn is_cancelled(&self) -> bool {
        let mut last_look = lock(&self.last_look);
        if last_look.elapsed() > BETWEEN_LOOKS {
            *last_look = Instant::now();
            self.abandoned.fetch_or(self.connection.is_some_and(is_closed), Ordering::Relaxed);
        }
        self.abandoned.load(Ordering::Relaxed) || self.jobs.stopping.load(Ordering::Relaxed)
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        lock(&self.jobs.stages).remove(self.name);
    }
}

fn is_closed(connection: &TcpStream) -> bool {
    let waiting = connection.set_nonblocking(true).and_then(|()| connection.peek(&mut [0]));
    let _ = connection.set_nonblocking(false);
    waiting.map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |length| length == 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Jobs;

    #[test]
    fn a_job_tells_its_last_stage_while_it_runs() {
        let jobs = Jobs::default();
        let job = jobs.start("a", None);
        (1..=2).for_each(|done| job.advance("Comparing", done, 5));
        assert_eq!(json!(jobs.stage("a")), json!({ "phase": "Comparing", "done": 2, "total": 5 }));
        assert!(jobs.stage("b").is_none());
        drop(job);
        assert!(jobs.stage("a").is_none());
    }
}
