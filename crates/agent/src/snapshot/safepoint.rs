//! The thread that asks for the safepoint.
//!
//! It stays attached. Attaching allocates, which on a full heap brings a full collection and even
//! `-XX:+ExitOnOutOfMemoryError`; and a full heap is where a leak that is being watched ends.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::{Duration, Instant};

use super::fork::{Child, Terms};
use crate::jvm::roots::{Filter, Tags, Visit};
use crate::jvm::{self, Jni};
use crate::{Result, guarded, lock};

/// With how long the JVM stood still.
type Forked = Result<(Child, Duration)>;

struct Order {
    terms: Terms,
    /// Has room for the outcome, so that the VM's thread never waits.
    outcome: SyncSender<Forked>,
}

static ORDERS: Mutex<Option<Sender<Order>>> = Mutex::new(None);

/// Returns as soon as the child exists, however long the attached thread is held after that.
pub fn fork(terms: Terms) -> Forked {
    let running = lock(&ORDERS).take();
    let orders = running.map_or_else(start, Ok)?;
    let (outcome, forked) = mpsc::sync_channel(1);
    let _ = orders.send(Order { terms, outcome });
    let forked = forked.recv().map_err(|_| "the agent stopped on an internal error")?;
    *lock(&ORDERS) = Some(orders);
    forked
}

fn start() -> Result<Sender<Order>> {
    let ((orders, inbox), (failure, attached)) = (mpsc::channel(), mpsc::channel());
    let work = move || match jvm::attach_this_thread().and_then(|it| Ok((it, Tags::new()?))) {
        Ok((thread, tags)) => {
            drop(failure);
            run_orders(&inbox, thread.jni(), tags);
        }
        Err(error) => drop(failure.send(error)),
    };
    // The command line knows by this name that the next snapshot allocates nothing.
    std::thread::Builder::new().name("tenure-attached".to_owned()).spawn(|| guarded(work))?;
    attached.recv().map_or(Ok(orders), Err)
}

fn run_orders(inbox: &Receiver<Order>, jni: Jni, tags: Tags) {
    for Order { terms, outcome } in inbox {
        if let Err(error) = fork_at_safepoint(jni, &tags, terms, &outcome) {
            let _ = outcome.try_send(Err(error));
        }
    }
}

fn fork_at_safepoint(
    jni: Jni,
    tags: &Tags,
    terms: Terms,
    outcome: &SyncSender<Forked>,
) -> Result<()> {
    // The first root is then one that we hear of, whichever thread the JVM starts with. In a
    // frame, or the references would be roots in the dump.
    jni.with_local_frame(|| {
        tags.jvmti().all_threads()?.iter().try_for_each(|&thread| tags.set(thread, 1).ok())
    })
    .ok_or("the JVM does not list its threads")?;
    let (mut terms, asked) = (Some(terms), Instant::now());
    tags.visit_roots(Filter::Tagged, |_| {
        if let Some(terms) = terms.take() {
            let _ = outcome.try_send(Child::fork(&terms).map(|child| (child, asked.elapsed())));
        }
        Visit::Abort
    })
}
