//! What is asked of a dump, and what came of it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tenure_hprof::facts::Facts;

use crate::{AgentLink, Error, Result};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Unreachable objects too.
    pub all: bool,
    pub redact: bool,
    /// The level of compression.
    pub gzip: Option<u32>,
    /// Takes a phase's name, the work done and the total.
    pub progress: &'a (dyn Fn(&str, u64, u64) + Sync),
    /// Stops the JVM's own dumper from being waited for, and removes its file.
    pub cancel: Option<&'a AtomicBool>,
    /// A snapshot needs it.
    pub agent: Option<&'a dyn AgentLink>,
    /// A copy of the JVM goes to this folder if it does not fit in memory, or in `max_memory`.
    pub scratch: Option<&'a Path>,
    pub max_memory: Option<u64>,
    /// A copy that stops the JVM for longer is given up.
    pub max_copy_pause: std::time::Duration,
}

impl<'a> Job<'a> {
    /// A plain dump of the reachable objects.
    pub fn new(progress: &'a (dyn Fn(&str, u64, u64) + Sync)) -> Self {
        Job {
            all: false,
            redact: false,
            gzip: None,
            progress,
            cancel: None,
            agent: None,
            scratch: None,
            max_memory: None,
            max_copy_pause: std::time::Duration::MAX,
        }
    }

    pub(crate) fn check_cancel(&self) -> Result<()> {
        match self.cancel {
            Some(cancel) if cancel.load(Ordering::Relaxed) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Instances and arrays.
    pub objects: u64,
    /// How long the JVM stood still.
    pub pause: Duration,
    pub cost: Option<SnapshotCost>,
    pub facts: Facts,
    /// What `facts` does not say.
    pub warnings: Vec<String>,
    /// A core needed files that are not here, so a later try may give more.
    pub lacked_files: bool,
}

/// What a snapshot cost the service after the fork.
#[derive(Clone, Copy, Debug, Default)]
pub struct SnapshotCost {
    /// How long the copy was read.
    pub reading: Duration,
    /// The sum of the times that the JVM's threads waited for a processor meanwhile, for any cause.
    pub processor_wait: Duration,
    /// The JVM's own pauses meanwhile, which page faults lengthen. It is `None` without its counters.
    pub later_pauses: Option<Duration>,
    /// The longest of them.
    pub longest_later_pause: Option<Duration>,
    /// The huge pages that were split and could not be joined again.
    pub huge_page_bytes_lost: u64,
}
