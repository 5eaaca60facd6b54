//! What threads wait for, and who holds it.

use rustc_hash::FxHashMap;
use tenure_vmstructs::{Address, Memory};

use super::{Thread, Threads};
use crate::{Cursor, LocalKind};

/// A waiter names its monitor within this many words.
const WAITER_WORDS: i64 = 6;

/// A monitor or a `java.util.concurrent` lock that a thread waits for.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub object: Address,
    /// It waits to enter a monitor, and not to be notified.
    is_entering: bool,
    /// As the lock itself tells.
    owner: Option<Address>,
}

impl Wait {
    /// Whether another thread must let go of something for the waiter to go on.
    pub fn needs_owner(&self) -> bool {
        self.is_entering || self.owner.is_some()
    }
}

/// Who holds each monitor, as their frames tell. A monitor itself does not always know.
#[derive(Default)]
pub struct LockOwners(FxHashMap<Address, Address>);

impl LockOwners {
    pub fn note(&mut self, thread: &Thread) {
        // A frame lists a monitor from before it is entered, and while `wait` has released it.
        let wanted = thread.waits_for.map(|wait| wait.object);
        let held = thread
            .locals
            .iter()
            .filter(|local| local.kind == LocalKind::Monitor && Some(local.object) != wanted);
        self.0.extend(held.map(|local| (local.object, thread.object)));
    }

    /// The thread without which the waiter cannot go on, once all threads are noted.
    pub fn of(&self, wait: &Wait) -> Option<Address> {
        wait.owner.or_else(|| self.0.get(&wait.object).copied().filter(|_| wait.is_entering))
    }
}

impl Threads {
    pub(super) fn wait(
        &self,
        cursor: &mut Cursor,
        thread: &Thread,
        monitor: Address,
    ) -> Option<Wait> {
        if let Some(object) = self.monitors.object(cursor, monitor) {
            let is_entering = thread.state == "BLOCKED";
            let owner =
                self.monitors.owner(cursor, monitor).filter(|_| is_entering).and_then(|id| {
                    let mut threads = self.platform.iter();
                    let owner = threads
                        .find(|owner| owner.owner_id == id || owner.stack.contains(&Address(id)))?;
                    Some(owner.mounted.unwrap_or(owner.object))
                });
            // It may have been stopped just as it got the monitor.
            return (owner != Some(thread.object)).then_some(Wait { object, is_entering, owner });
        }
        let object = cursor
            .follow(thread.object, "parkBlocker")
            .filter(|_| thread.state.ends_with("WAITING"))?;
        let is_ownable =
            cursor.is_instance(object, "java/util/concurrent/locks/AbstractOwnableSynchronizer");
        let owner = cursor.follow(object, "exclusiveOwnerThread").filter(|_| is_ownable);
        Some(Wait { object, is_entering: false, owner })
    }

    /// The monitor that an unmounted virtual thread is queued on, or null.
    pub(super) fn monitor_of_virtual(&self, cursor: &mut Cursor, thread: Address) -> Address {
        let waiter = cursor.follow(thread, "objectWaiter");
        let words = waiter
            .into_iter()
            .flat_map(|waiter| (0..WAITER_WORDS).map(move |word| waiter.words(word)));
        let mut pointers = words.filter_map(|word| cursor.reader.pointer(word).ok());
        pointers.find(|pointer| self.inflated.contains(pointer)).unwrap_or_default()
    }
}
