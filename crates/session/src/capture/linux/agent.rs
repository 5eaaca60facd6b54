//! Brings the agent to a dump or a recording, and says what it costs.

use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use tenure_capture::{AgentCost, AgentLink, Fork, ForkTerms, Running};
use tenure_process::{Jvm, Pid};
use tenure_recorder::{Agent, Connection, Error, Snapshot};

use super::method::find_running;
use super::signals::ENDING;
use crate::capture::CaptureOptions;
use crate::error::NoConsent;
use crate::{Session, User};

/// A JVM that takes longer is dumped with what it published last.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(5);
const COLLAPSE_TIMEOUT: Duration = Duration::from_secs(60);

/// The figures are in docs/performance.md.
const SLOWDOWN: &str = "each switch of a virtual thread take about twice as long (0.4 µs more)";

/// Why loading the agent needs consent.
pub fn slowdown_warning() -> String {
    format!(
        "the JVM uses virtual threads, and loading an agent makes {SLOWDOWN} until the JVM ends"
    )
}

/// Connects to the agent, and loads it first if that is safe and its cost is allowed.
pub fn connect_for_recording(
    session: &Session,
    pid: u32,
    agent: &Agent,
    allow_slowdown: bool,
) -> Result<Connection> {
    let refusal = |error: tenure_capture::Error| match error.rules_out_attach() {
        true => anyhow::Error::from(Error::CannotLoad { reason: error.to_string() }),
        false => error.into(),
    };
    let jvm = find_running(session, pid)?;
    jvm.check_recording().map_err(refusal)?;
    if let Some(connection) = Connection::existing(&Jvm::find(Pid(pid))?) {
        return Ok(connection);
    }
    let cost = jvm.prepare_for_agent().map_err(refusal)?;
    if matches!(cost, AgentCost::SlowsVirtualThreads { .. }) && !allow_slowdown {
        match session.user.consent(&slowdown_warning()) {
            Some(true) => {}
            Some(false) => bail!(NoConsent("nothing was recorded".into())),
            None => {
                bail!(NoConsent(slowdown_warning() + "; pass --allow-slowdown if it can bear that"))
            }
        }
    }
    let connection = tenure_recorder::attach(Pid(pid), agent)?;
    announce(session.user, Pid(pid), cost);
    Ok(connection)
}

fn announce(user: &dyn User, pid: Pid, cost: AgentCost) {
    let stay = match cost {
        AgentCost::Nothing => "It stays, idle, until the JVM ends.".to_owned(),
        AgentCost::SlowsFutureVirtualThreads => format!(
            "It stays until the JVM ends. If the JVM begins to use virtual threads, it makes {SLOWDOWN}."
        ),
        AgentCost::SlowsVirtualThreads { .. } => {
            format!("It stays until the JVM ends, and makes {SLOWDOWN}.")
        }
    };
    user.tell(&format!("Loaded the agent into JVM {pid}. {stay}"));
}

pub struct Link {
    user: &'static dyn User,
    jvm: Jvm,
    agent: Agent,
    has_loaded: AtomicBool,
    cost: OnceLock<AgentCost>,
}

impl Link {
    pub fn new(session: &Session, pid: u32, options: &CaptureOptions) -> Result<Link> {
        let agent = options.agent.as_deref().map_or(Ok(Agent::embedded()), Agent::from_file)?;
        let jvm = Jvm::find(Pid(pid))?;
        Ok(Link {
            user: session.user,
            jvm,
            agent,
            has_loaded: AtomicBool::new(false),
            cost: OnceLock::new(),
        })
    }

    /// Makes the JVM ready for the agent, and returns what a snapshot would cost it from then on.
    pub fn prepare(&self, jvm: &Running) -> tenure_capture::Result<AgentCost> {
        if !self.jvm.is_stopped() && self.is_loaded() {
            return Ok(AgentCost::Nothing);
        }
        let cost = jvm.prepare_for_agent()?;
        Ok(*self.cost.get_or_init(|| cost))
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
        announce(self.user, pid, self.cost.get().copied().unwrap_or(AgentCost::Nothing));
        Ok(connection)
    }
}

impl AgentLink for Link {
    fn is_loaded(&self) -> bool {
        Connection::existing(&self.jvm).is_some()
    }

    fn publish(&self) {
        let _ = Connection::existing(&self.jvm).map(|agent| agent.publish(PUBLISH_TIMEOUT));
    }

    fn collapse(&self, ranges: &[Range<u64>]) {
        let _ =
            Connection::existing(&self.jvm).map(|agent| agent.collapse(ranges, COLLAPSE_TIMEOUT));
    }

    fn fork(&self, terms: &ForkTerms) -> Result<Box<dyn Fork>, String> {
        let attempt =
            || self.connect()?.snapshot(terms.timeout, terms.is_killed_first, terms.obstacle);
        let mut outcome = attempt();
        // No other method is better: each would stop the JVM, and a collection swell the other copy.
        if matches!(outcome, Err(Error::Busy)) {
            self.user
                .tell(&format!("Waiting for another snapshot of JVM {} to end.", self.jvm.pid()));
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
