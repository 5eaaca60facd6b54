//! Whether attaching to a JVM is safe, as far as can be seen from outside.
//!
//! The first attach takes a signal, and each thread that we add takes a slot under the JVM's limits
//! and a few objects in its heap. Each of these can end a JVM that is already in trouble.

mod agent_cost;
mod heap_room;
mod options;
mod view;

use std::time::Duration;

use tenure_process::{Jvm, KnownThread};

pub use self::agent_cost::{AgentCost, agent_cost};
use self::heap_room::HeapRoom;
use self::view::View;
use crate::{Error, Result};

/// Left free for the threads that the application and tenure start meanwhile.
const SPARE_THREADS: u64 = 4;
/// Rust's default, which the agent's threads have.
const AGENT_STACK_BYTES: u64 = 2 << 20;
/// A JVM that shows neither counters nor names of threads counts as started at this age.
const ASSUMED_START_TIME: Duration = Duration::from_secs(10);

/// What we attach for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Commands that the attach listener runs itself, such as a heap dump.
    Command,
    Snapshot,
    Recording,
}

/// What the JVM would have to add for us.
struct Demand {
    listener: bool,
    /// Threads and processes, the listener included.
    threads: u64,
    /// A thread that joins the JVM allocates a `Thread` object.
    allocates: bool,
}

impl Demand {
    fn of(jvm: &Jvm, purpose: Purpose) -> Demand {
        let has_agent = jvm.has_thread(KnownThread::Agent);
        let listener = !jvm.has_listener() && (purpose == Purpose::Command || !has_agent);
        // The agent has a thread that listens, and one for each request.
        let of_agent = u64::from(!has_agent) + 1;
        let (threads, allocates) = match purpose {
            Purpose::Command => (0, false),
            Purpose::Recording => (of_agent, true),
            Purpose::Snapshot => {
                let is_first = !jvm.has_thread(KnownThread::AgentSafepoint);
                let copy = 1;
                (of_agent + u64::from(is_first) + copy, is_first)
            }
        };
        Demand {
            listener,
            threads: threads + u64::from(listener),
            allocates: allocates || listener,
        }
    }

    const LISTENER: Demand = Demand { listener: true, threads: 1, allocates: true };
}

/// Fails where attaching is known to be useless or harmful. Nothing is sent to the process.
pub fn check(jvm: &Jvm, purpose: Purpose) -> Result<()> {
    check_demand(jvm, &Demand::of(jvm, purpose))
}

/// Fails where harm cannot be ruled out. Nothing is sent to the process.
pub fn check_unknown_risks(jvm: &Jvm, purpose: Purpose) -> Result<()> {
    let is_at_risk = |view: &View| {
        view.acts_on_out_of_memory() != Some(false) && heap_room::watch(view) != HeapRoom::Enough
    };
    if Demand::of(jvm, purpose).allocates && View::with(jvm, is_at_risk) {
        let reason = "its heap may be full, and a new thread could then set off \
                      -XX:+ExitOnOutOfMemoryError or a flag like it";
        return Err(unsafe_to_attach(jvm, reason));
    }
    Ok(())
}

/// Starts the attach listener unless it runs, and makes sure that it answers.
pub fn connect(jvm: &Jvm, wanted: &dyn Fn() -> bool) -> Result<()> {
    match jvm.greet(wanted) {
        Err(tenure_process::Error::NoListener(_)) => {}
        greeted => return Ok(greeted?),
    }
    check_demand(jvm, &Demand::LISTENER)?;
    jvm.start_listener(wanted)?;
    Ok(jvm.greet(wanted)?)
}

/// Whether the JVM has been created whole. Before that it drops SIGQUIT and refuses agents.
pub fn has_started(jvm: &Jvm) -> bool {
    View::with(jvm, |view| match view.counters().number("sun.rt.createVmEndTime") {
        Some(end) => end != 0,
        None => {
            jvm.has_thread(KnownThread::Service)
                || jvm.age().is_none_or(|age| age > ASSUMED_START_TIME)
        }
    })
}

/// Whether the agent can start a thread for a brief request.
pub fn has_room_for_request(jvm: &Jvm) -> bool {
    matches!(jvm.obstacle_to_threads(1 + SPARE_THREADS, AGENT_STACK_BYTES), Ok(None))
}

fn check_demand(jvm: &Jvm, demand: &Demand) -> Result<()> {
    View::with(jvm, |view| {
        if let Some(reason) = demand.listener.then(|| obstacle_to_signal(jvm, view)).flatten() {
            return Err(tenure_process::Error::NoAnswer { pid: jvm.pid(), reason }.into());
        }
        if demand.threads > 0 {
            let stack_bytes = view.stack_bytes().unwrap_or(0).max(AGENT_STACK_BYTES);
            if let Some(limit) =
                jvm.obstacle_to_threads(demand.threads + SPARE_THREADS, stack_bytes)?
            {
                return Err(unsafe_to_attach(
                    jvm,
                    &format!("it has no room for a thread: {limit}"),
                ));
            }
        }
        // Even without a flag that acts on it, the error costs a full collection, and JDK 8 exits.
        if demand.allocates && heap_room::watch(view) == HeapRoom::Full {
            let reason = "its heap is full, and a new thread would cause an OutOfMemoryError";
            return Err(unsafe_to_attach(jvm, reason));
        }
        Ok(())
    })
}

/// `None` only if HotSpot is known to take SIGQUIT for a request to start its listener.
fn obstacle_to_signal(jvm: &Jvm, view: &View) -> Option<&'static str> {
    // The dispatcher thread is there exactly when HotSpot handles signals.
    let ignores_signals = (jvm.is_running_thread(KnownThread::SignalDispatcher).map(|runs| !runs))
        .or_else(|| view.is_on("ReduceSignalUsage"));
    // Another command may be starting the listener, or may have started it since we looked.
    let has_lost_socket = || {
        jvm.has_thread(KnownThread::AttachListener) && !view.restarts_listener() && {
            std::thread::sleep(Duration::from_secs(1));
            !jvm.has_listener()
        }
    };
    match (view.forbids_attach(), ignores_signals) {
        (Some(true), _) => Some("it runs with -XX:+DisableAttachMechanism"),
        _ if !has_started(jvm) => Some("it has not finished starting"),
        (_, Some(true)) => Some("it has no socket, and under -Xrs no signal can ask for one"),
        (None, _) | (_, None) => Some(
            "it has no socket, and without its counters or the right to read its memory, \
             tenure cannot tell whether SIGQUIT would start one",
        ),
        _ if has_lost_socket() => Some("its socket was removed from /tmp, and it makes no other"),
        _ => None,
    }
}

fn unsafe_to_attach(jvm: &Jvm, reason: &str) -> Error {
    Error::UnsafeToAttach { pid: jvm.pid().0, reason: reason.to_owned() }
}
