//! Keeps the samples and the JNI ledger in the Java heap, so that any heap dump carries them.
//!
//! Only the recording's thread touches the heap. `tenure_recording::carried` has the layout.

mod buffers;
mod carrier;
mod class_file;
mod classes;
mod metaspace;
mod pool;

use std::ops::Deref;
use std::sync::{Condvar, Mutex, Once};
use std::time::Duration;

use tenure_recording::{Note, Settings};

use crate::context::Context;
use crate::definitions::NO_ROOM;
use crate::jvm::Jni;
use crate::ledger::JniLedger;
use crate::lock;
use crate::survivors::Survivors;
use carrier::Carrier;

/// What is carried, as far as it is recorded.
pub struct Sources<'a> {
    pub context: &'a Context,
    pub survivors: Option<&'a Survivors>,
    pub ledger: Option<&'a JniLedger>,
}

impl Deref for Sources<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}

/// The longest that a dump waits for us.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Join {
    wanted: bool,
    /// Taken out while it works.
    carrier: Mutex<Option<Carrier>>,
    requests: Mutex<Requests>,
    served: Condvar,
    no_room: Once,
}

/// Counts the requests to publish.
#[derive(Default)]
struct Requests {
    made: u64,
    served: u64,
}

pub fn is_wanted(settings: &Settings) -> bool {
    settings.live && settings.alloc || settings.jni
}

impl Join {
    pub fn new(settings: &Settings) -> Join {
        let (carrier, requests, served) = Default::default();
        Join { wanted: is_wanted(settings), carrier, requests, served, no_room: Once::new() }
    }

    /// The periodic work of the recording's thread.
    pub fn tend(&self, sources: &Sources, jni: Jni) {
        if !self.wanted {
            return;
        }
        let Requests { made, served } = *lock(&self.requests);
        let carrier = lock(&self.carrier).take();
        let mut carrier = carrier.or_else(|| Carrier::new(sources, jni));
        match &mut carrier {
            Some(carrier) => carrier.tend(sources, jni, made > served),
            None => {
                self.no_room.call_once(|| sources.journal().write(Note { message: NO_ROOM.into() }))
            }
        }
        *lock(&self.carrier) = carrier;
        self.serve(made);
    }

    /// Returns once the heap has all that was recorded before this call.
    pub fn publish_and_wait(&self) {
        let mut requests = lock(&self.requests);
        requests.made += 1;
        let ours = requests.made;
        drop(
            self.served.wait_timeout_while(requests, PUBLISH_TIMEOUT, |it| {
                self.wanted && it.served < ours
            }),
        );
    }

    pub fn release(&self, jni: Jni) {
        let carrier = lock(&self.carrier).take();
        jni.with_local_frame(|| carrier.map(|carrier| carrier.release(jni)));
        self.serve(u64::MAX);
    }

    fn serve(&self, through: u64) {
        lock(&self.requests).served = through;
        self.served.notify_all();
    }
}
