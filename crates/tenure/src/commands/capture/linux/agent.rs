//! Brings the agent to a dump.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use tenure_capture::{AgentLink, Fork};
use tenure_process::{Jvm, Pid};
use tenure_recorder::{Agent, Connection, Error, Snapshot};

use super::super::source::SourceArgs;
use super::signals::ENDING;
use crate::output;

/// A JVM that takes longer is dumped with what it published last.
const PUBLISH_PATIENCE: Duration = Duration::from_secs(5);

pub struct Link {
    jvm: Jvm,
    agent: Agent,
    has_loaded: AtomicBool,
}

impl Link {
    pub fn new(pid: u32, args: &SourceArgs) -> Result<Link> {
        let agent = args.agent.as_deref().map_or(Ok(Agent::embedded()), Agent::from_file)?;
        Ok(Link { jvm: Jvm::find(Pid(pid))?, agent, has_loaded: AtomicBool::new(false) })
    }

    pub fn has_loaded(&self) -> bool {
        self.has_loaded.load(Relaxed)
    }

    fn connect(&self) -> tenure_recorder::Result<Connection> {
        if let Some(connection) = Connection::existing(&self.jvm) {
            return Ok(connection);
        }
        let pid = self.jvm.pid();
        let connection = ENDING.hold_during(|_| tenure_recorder::attach(pid, &self.agent))?;
        self.has_loaded.store(true, Relaxed);
        output::tell(&format!(
            "Loaded the agent into JVM {pid}. It stays, idle, until the JVM ends."
        ));
        Ok(connection)
    }
}

impl AgentLink for Link {
    fn is_loaded(&self) -> bool {
        Connection::existing(&self.jvm).is_some()
    }

    fn publish(&self) {
        let _ = Connection::existing(&self.jvm).map(|agent| agent.publish(PUBLISH_PATIENCE));
    }

    fn fork(&self, patience: Duration) -> Result<Box<dyn Fork>, String> {
        let attempt = || self.connect().and_then(|agent| agent.snapshot(patience));
        let mut outcome = attempt();
        // No other method is better: each would stop the JVM, and a collection swell the other copy.
        if matches!(outcome, Err(Error::Busy)) {
            output::tell(&format!(
                "Waiting for another snapshot of JVM {} to end.",
                self.jvm.pid()
            ));
        }
        while matches!(outcome, Err(Error::Busy)) {
            outcome = attempt();
        }
        match outcome {
            Ok(snapshot) => Ok(Box::new(Forked(snapshot))),
            Err(Error::CannotLoad { reason }) => Err(reason),
            Err(error) => Err(format!("{:#}", anyhow::Error::from(error))),
        }
    }
}

struct Forked(Snapshot);

impl Fork for Forked {
    fn maps(&self) -> &File {
        &self.0.maps
    }

    fn memory(&self) -> &File {
        &self.0.memory
    }

    fn pause(&self) -> Duration {
        self.0.pause
    }

    fn keep_for(&self, time: Duration) {
        self.0.keep_for(time);
    }

    fn discard(&self, range: Range<u64>) {
        self.0.discard(range);
    }

    fn end(&self) -> Option<String> {
        self.0.end()
    }
}
