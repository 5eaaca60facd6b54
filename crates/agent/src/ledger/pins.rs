//! Critical sections, in which nothing may wait for a collection. So the only JNI calls in one are
//! those that make or delete a reference, which take nothing from the heap.
//!
//! One can be over in 30 ns, and a stack costs a hundred times that. So stacks are rationed, and a
//! section that began without one gets the stack of its release if it turns out long.

use std::collections::HashMap;
use std::time::Duration;

use tenure_recording::{BriefPins, Pin, StackId, ThreadId};
use tenure_vmstructs::Address;

use crate::jvm::{Jni, Object, Weak};
use crate::session::Session;
use crate::sharded::Sharded;
use crate::task::Task;

/// From here on, a section has a record of its own.
const LONG: Duration = Duration::from_millis(1);
/// A thread earns a stack this often, and can save up a thousand.
const STACK_PRICE: Duration = Duration::from_micros(500);
const SAVINGS: Duration = Duration::from_millis(500);
/// In a shard. Only code that never releases gets there.
const MAX_OPEN: usize = 256;

#[derive(Default)]
pub struct Pins(Sharded<Shard>);

#[derive(Default)]
struct Shard {
    open: Vec<Open>,
    brief: HashMap<Origin, BriefPins>,
    /// The time up to which stacks have been paid for, plus [`SAVINGS`].
    paid_until: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Stack(StackId),
    ReturnAddress(Address),
}

pub struct Open {
    jni: Address,
    /// The array, for a section that got a stack. Older JVMs ignore the reference that a release
    /// names, so the caller's may be stale.
    pub array: Option<Weak>,
    data: u64,
    /// A record says that it is held.
    told: bool,
    since: Duration,
    origin: Origin,
    task: Option<Task>,
    first_collection: u64,
}

impl Pins {
    /// Comes before the section, which a stack would lengthen.
    pub fn prepare(
        &self,
        session: &Session,
        jni: Jni,
        caller: Address,
        array: Option<Object>,
    ) -> Open {
        let now = session.now();
        let affordable = {
            let mut shard = self.0.of(jni.address().0);
            let affordable = shard.paid_until < now + SAVINGS;
            if affordable {
                shard.paid_until = shard.paid_until.max(now) + STACK_PRICE;
            }
            affordable
        };
        let origin = match affordable {
            true => Origin::Stack(session.stacks.anywhere(session, Some(jni))),
            false => Origin::ReturnAddress(caller),
        };
        let task = affordable.then(Task::current);
        Open {
            jni: jni.address(),
            array: array.filter(|_| affordable).and_then(|array| jni.new_weak(array)),
            data: 0,
            told: false,
            since: now,
            origin,
            task,
            first_collection: 0,
        }
    }

    /// Gives the section back if there is no room.
    pub fn begin(&self, session: &Session, prepared: Open, data: u64) -> Option<Open> {
        let (since, first_collection) = (session.now(), session.collections());
        let mut shard = self.0.of(prepared.jni.0);
        if shard.open.len() >= MAX_OPEN {
            return Some(prepared);
        }
        shard.open.push(Open { data, since, first_collection, ..prepared });
        None
    }

    /// Comes before the release. A long section has a record, to be finished after it.
    pub fn end(&self, session: &Session, jni: Jni, data: u64) -> Option<(Open, Option<Pin>)> {
        let mut shard = self.0.of(jni.address().0);
        let at = shard.open.iter().rposition(|it| it.jni == jni.address() && it.data == data)?;
        let open = shard.open.remove(at);
        let length = session.now().saturating_sub(open.since);
        if length >= LONG {
            let pin = open.record(session);
            return Some((open, Some(pin)));
        }
        let brief = shard.brief.entry(open.origin).or_default();
        add(brief, &BriefPins { count: 1, total: length, longest: length, ..Default::default() });
        Some((open, None))
    }

    pub fn finish(&self, session: &Session, jni: Jni, open: &Open, pin: Pin) {
        let release = Some(session.now().saturating_sub(pin.at + pin.length));
        let stack = match open.origin {
            Origin::Stack(stack) => stack,
            Origin::ReturnAddress(_) => session.stacks.anywhere(session, Some(jni)),
        };
        let thread = open.task.unwrap_or_else(Task::current).define(session);
        let mut journal = session.journal();
        match open.told || journal.has_room() {
            true => journal.write(Pin { stack, thread, release, ..pin }),
            false => journal.count_dropped(),
        }
    }

    /// Writes the sections that are still held, and the sums of brief ones.
    pub fn tend(&self, session: &Session) {
        let (mut held, mut sums) = (Vec::new(), HashMap::<Origin, BriefPins>::new());
        for mut shard in self.0.each() {
            for open in &mut shard.open {
                let pin = open.record(session);
                open.told |= pin.length >= LONG;
                held.extend(open.told.then_some((open.origin, open.task, pin)));
            }
            shard
                .brief
                .drain()
                .for_each(|(origin, part)| add(sums.entry(origin).or_default(), &part));
        }
        for (origin, task, pin) in held {
            let thread = task.unwrap_or_default().define(session);
            let pin = Pin { stack: origin.stack(session), thread, ..pin };
            session.journal().write(pin);
        }
        for (origin, sum) in sums {
            let sum = BriefPins { stack: origin.stack(session), ..sum };
            session.journal().write(sum);
        }
    }

    pub fn close(&self, jni: Jni) {
        let still_held: Vec<_> =
            self.0.each().flat_map(|mut it| std::mem::take(&mut it.open)).collect();
        still_held.into_iter().for_each(|open| open.discard(jni));
    }
}

impl Origin {
    fn stack(self, session: &Session) -> StackId {
        match self {
            Origin::Stack(stack) => stack,
            Origin::ReturnAddress(address) => session.stacks.call_site(session, address),
        }
    }
}

impl Open {
    pub fn discard(self, jni: Jni) {
        self.array.into_iter().for_each(|array| jni.delete_weak(array));
    }

    /// As of now, without its stack and thread.
    fn record(&self, session: &Session) -> Pin {
        Pin {
            at: self.since,
            holder: self.jni.0,
            thread: ThreadId::default(),
            stack: StackId::default(),
            length: session.now().saturating_sub(self.since),
            release: None,
            collections: session.collections().saturating_sub(self.first_collection),
            moved: None,
        }
    }
}

fn add(sum: &mut BriefPins, part: &BriefPins) {
    sum.count += part.count;
    sum.total += part.total;
    sum.longest = sum.longest.max(part.longest);
}
