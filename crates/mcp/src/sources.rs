//! What an agent may name as a source, and the heaps that stay open between its calls.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use tenure_analysis::histogram::Histogram;
use tenure_session::heap::{Dump, HeapOptions};
use tenure_session::{Progress, Session, SourceVersion, UsageError, User};

use crate::Permissions;

const MAX_OPEN_HEAPS: usize = 6;

/// Standard output belongs to the protocol, and nobody is there to be asked.
struct Unattended;

impl User for Unattended {
    fn tell(&self, message: &str) {
        eprintln!("{}", message.escape_debug());
    }

    fn warn(&self, message: &str) {
        self.tell(message);
    }

    fn consent(&self, _warning: &str) -> Option<bool> {
        None
    }

    fn first_look(&self, _: &Histogram) {}

    fn progress(&self) -> Progress {
        Box::new(|_, _, _| {})
    }
}

pub struct Sources {
    pub session: Session,
    pub permissions: Permissions,
    /// The most recently used come first.
    open: Mutex<VecDeque<(SourceVersion, Arc<Dump>)>>,
}

impl Sources {
    pub fn new(session: Session, permissions: Permissions) -> Sources {
        Sources {
            session: Session { user: &Unattended, ..session },
            permissions,
            open: Mutex::default(),
        }
    }

    /// Refuses a running JVM unless that is allowed, and a stream, since standard input is the protocol's.
    pub fn check(&self, source: &str) -> Result<SourceVersion> {
        let version = SourceVersion::of(Path::new(source))?;
        let message = "this server was started without --live, so it reads only files; ask the user for a \
                       heap dump (`tenure dump PID -o FILE`), or to add --live";
        ensure!(self.permissions.live || !version.is_process(), UsageError(message.into()));
        Ok(version)
    }

    pub fn is_recording(&self, source: &str) -> Result<bool> {
        self.check(source)?;
        self.session.is_recording(Path::new(source))
    }

    /// A JVM is dumped once, and later calls get the same dump, so that its ids hold.
    pub fn heap(&self, source: &str) -> Result<Arc<Dump>> {
        self.open(source, false)
    }

    /// As `heap`, but a JVM is dumped again.
    pub fn fresh_heap(&self, source: &str) -> Result<Arc<Dump>> {
        self.open(source, true)
    }

    fn open(&self, source: &str, is_fresh: bool) -> Result<Arc<Dump>> {
        let version = self.check(source)?;
        // The lock is held while a dump is taken, so that parallel calls pause a JVM once.
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            open.iter().position(|(other, _)| *other == version).and_then(|it| open.remove(it));
        let dump = match known.filter(|_| !(is_fresh && version.is_process())) {
            Some((_, dump)) => dump,
            None => {
                let options = HeapOptions {
                    hides_values: !self.permissions.values,
                    ..HeapOptions::default()
                };
                Arc::new(self.session.open_heap(source.as_ref(), &options)?)
            }
        };
        open.push_front((version, dump.clone()));
        open.truncate(MAX_OPEN_HEAPS);
        Ok(dump)
    }
}
