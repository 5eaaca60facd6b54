//! Tells which samples a concurrent collector has judged, which its pauses do not show.
//!
//! A canary is garbage from the start. Once its weak reference is cleared, a cycle that clears such
//! references has begun after it was made, and so no earlier than the first pause since then.

use tenure_recording::SampleId;

use crate::join::Room;
use crate::jvm::{Jni, Weak};
use crate::session::Session;

/// If more than this wait for a collection, every other one goes.
const MOST_WAITING: usize = 256;
/// At most, with any header.
const OBJECT_BYTES: u64 = 16;

#[derive(Default)]
pub struct Canaries {
    room: Option<Room>,
    /// No pause has begun since it was made.
    newest: Option<Weak>,
    /// Each with the last sample before the pause that followed it.
    waiting: Vec<(Weak, SampleId)>,
}

impl Canaries {
    pub fn tend(&mut self, session: &Session, jni: Jni) {
        if let Some(through) = session.pauses.take_earliest() {
            self.waiting.extend(self.newest.take().map(|canary| (canary, through)));
        }
        if self.newest.is_none() {
            self.newest = self.hatch(session, jni);
        }
        for (canary, through) in self.waiting.extract_if(.., |it| jni.is_cleared(&it.0)) {
            session.pauses.mark_judged(through);
            jni.delete_weak(canary);
        }
        if self.waiting.len() > MOST_WAITING {
            let mut goes = [false, true].into_iter().cycle();
            let thinned = self.waiting.extract_if(.., |_| goes.next() == Some(true));
            thinned.for_each(|(canary, _)| jni.delete_weak(canary));
        }
    }

    pub fn release(self, jni: Jni) {
        let all = self.waiting.into_iter().map(|(canary, _)| canary).chain(self.newest);
        all.for_each(|canary| jni.delete_weak(canary));
    }

    /// None while the heap is tight.
    fn hatch(&mut self, session: &Session, jni: Jni) -> Option<Weak> {
        self.room = self.room.take().or_else(|| Room::new(session.vm, jni));
        let (room, mut canary) = (self.room.as_mut()?, None);
        room.spend(jni, OBJECT_BYTES, || {
            let garbage = || jni.allocate(jni.find_class(c"java/lang/Object")?);
            canary = jni.with_local_frame(|| jni.new_weak(garbage()?));
            canary.as_ref().map(drop)
        })?;
        room.give_back(OBJECT_BYTES);
        canary
    }
}
