//! Tells which samples a concurrent collector has judged, which its pauses do not show.
//!
//! A canary is garbage from the start. Once its weak reference is cleared, a cycle that clears such
//! references has begun after it was made, and so no earlier than the first pause since then.

use tenure_recording::SampleId;

use crate::Result;
use crate::context::Context;
use crate::heap_room::HeapRoom;
use crate::jvm::{Jni, Weak};

/// If more than this wait for a collection, every other one goes.
const MAX_WAITING: usize = 256;
/// A forced collection is requested at most so many times.
const MAX_REQUESTS: usize = 3;
/// At most, with any header.
const OBJECT_BYTES: u64 = 16;

#[derive(Default)]
pub struct Canaries {
    room: Option<HeapRoom>,
    /// No pause has begun since it was made.
    newest: Option<Weak>,
    /// Each with the last sample before the pause that followed it.
    waiting: Vec<(Weak, SampleId)>,
}

impl Canaries {
    pub fn tend(&mut self, context: &Context, jni: Jni) {
        if let Some(through) = context.pauses.take_earliest() {
            self.waiting.extend(self.newest.take().map(|canary| (canary, through)));
        }
        if self.newest.is_none() {
            self.newest = self.allocate(context, jni);
        }
        for (canary, through) in self.waiting.extract_if(.., |it| jni.is_cleared(&it.0)) {
            context.pauses.mark_judged(through);
            jni.delete_weak(canary);
        }
        if self.waiting.len() > MAX_WAITING {
            let mut goes = [false, true].into_iter().cycle();
            let thinned = self.waiting.extract_if(.., |_| goes.next() == Some(true));
            thinned.for_each(|(canary, _)| jni.delete_weak(canary));
        }
    }

    /// Generational Shenandoah can answer a request when the cycle that was under way ends, and that
    /// cycle has not seen the latest garbage. So the request is repeated until a new canary is gone.
    pub fn collect_garbage(&mut self, context: &Context, jni: Jni) -> Result<()> {
        let canary = self.allocate(context, jni);
        let mut outcome = context.vm.jvmti.collect_garbage();
        for _ in 1..MAX_REQUESTS {
            if canary.as_ref().is_some_and(|it| !jni.is_cleared(it)) {
                outcome = outcome.and_then(|()| context.vm.jvmti.collect_garbage());
            }
        }
        canary.into_iter().for_each(|it| jni.delete_weak(it));
        outcome
    }

    pub fn release(self, jni: Jni) {
        let all = self.waiting.into_iter().map(|(canary, _)| canary).chain(self.newest);
        all.for_each(|canary| jni.delete_weak(canary));
    }

    /// None while the heap is tight.
    fn allocate(&mut self, context: &Context, jni: Jni) -> Option<Weak> {
        self.room = self.room.take().or_else(|| HeapRoom::new(context.vm, jni));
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
