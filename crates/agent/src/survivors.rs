//! Follows sampled objects through weak references, which keep nothing alive.
//!
//! Under G1 they would keep humongous arrays, which `humongous` follows in another way. Under
//! generational ZGC they would keep everything, and there is no other way.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenure_recording::{Allocation, Freed, SampleId, StackId, Swept};
use tenure_vmstructs::Address;

use crate::canaries::Canaries;
use crate::context::Context;
use crate::humongous::HumongousArrays;
use crate::jvm::{Jni, Object, Vm, Weak};
use crate::{Result, lock};

/// A carried object's place in its pool.
#[derive(Clone, Copy)]
pub struct Slot(pub u32);

/// At the default interval, these stand for 100 GB.
const MAX_FOLLOWED: usize = 200_000;
/// JDK 8 drops a sample that finds no spare handle, so there are enough for this much allocation in a tick.
const BYTES_PER_TICK: usize = 256 << 20;
const SPARES: std::ops::RangeInclusive<usize> = 4096..=65_536;
/// A concurrent collector clears references between its pauses.
const CONCURRENT_SWEEP: Duration = Duration::from_millis(500);

/// The young collections of generational ZGC treat every weak handle and reference as strong. Samples
/// would hold all that they reach until a major collection, and the program would stall meanwhile.
const GENERATIONAL_ZGC: &str = "--live cannot follow objects under generational ZGC, whose young \
    collections would keep every sample and all that it refers to, and stall the program; record \
    without --live to see who allocates, and compare two heap dumps with `tenure diff` to see what stays";

pub struct Survivors {
    vm: &'static Vm,
    humongous: Option<HumongousArrays>,
    state: Mutex<State>,
}

pub struct Followed {
    pub id: SampleId,
    pub at: Duration,
    pub stack: StackId,
    pub weight: u64,
    /// None for a humongous array.
    pub object: Option<Weak>,
    /// Where the Java heap carries it.
    pub slot: Option<Slot>,
}

struct State {
    /// The oldest first.
    followed: Vec<Followed>,
    /// Those that are lent out of `followed`.
    lent: usize,
    /// The slots of those that were freed.
    vacated: Vec<Slot>,
    /// Made in advance on JDK 8, whose hook may not call JNI.
    spares: Vec<Weak>,
    /// Taken out while they are tended.
    canaries: Canaries,
    swept: Instant,
    released: bool,
}

impl Survivors {
    pub fn new(vm: &'static Vm) -> Result<Survivors> {
        if vm.has_generational_zgc() {
            return Err(GENERATIONAL_ZGC.into());
        }
        let (followed, vacated, spares, canaries) = Default::default();
        let state = State {
            followed,
            lent: 0,
            vacated,
            spares,
            canaries,
            swept: Instant::now(),
            released: false,
        };
        Ok(Survivors { vm, humongous: HumongousArrays::new(vm), state: Mutex::new(state) })
    }

    pub fn humongous(&self) -> Option<&HumongousArrays> {
        self.humongous.as_ref()
    }

    /// False if the object cannot be followed.
    pub fn follow(&self, sample: &Allocation, jni: Jni, object: Object) -> bool {
        if let Some(arrays) = self.humongous().filter(|it| it.is_humongous(sample.size)) {
            arrays.add(sample.id, object, sample.size);
            return self.follow_humongous(sample, arrays);
        }
        let Some(weak) = jni.new_weak(object) else { return false };
        let mut state = lock(&self.state);
        if state.has_room() {
            state.add(sample, Some(weak));
            return true;
        }
        drop(state);
        jni.delete_weak(weak);
        false
    }

    /// As [`Self::follow`], for an object that this thread is allocating inside JDK 8.
    #[allow(unsafe_code, reason = "points a weak handle of ours at the object")]
    pub fn follow_address(&self, sample: &Allocation, object: Address) -> bool {
        if let Some(arrays) = self.humongous().filter(|it| it.is_humongous(sample.size)) {
            arrays.add_address(sample.id, object, sample.size);
            return self.follow_humongous(sample, arrays);
        }
        let mut state = lock(&self.state);
        let Some(weak) = state.has_room().then(|| state.spares.pop()).flatten() else {
            return false;
        };
        // SAFETY: spares exist on JDK 8 only, and no collection starts before this thread leaves the VM.
        unsafe { weak.aim_at(object) };
        state.add(sample, Some(weak));
        true
    }

    fn follow_humongous(&self, sample: &Allocation, arrays: &HumongousArrays) -> bool {
        let mut state = lock(&self.state);
        let has_room = state.has_room();
        if has_room {
            state.add(sample, None);
        } else {
            arrays.remove(sample.id);
        }
        has_room
    }

    /// The periodic work of the recording's thread.
    pub fn tend(&self, context: &Context, jni: Jni, after_pause: bool) {
        if self.vm.collects_concurrently() {
            let mut canaries = std::mem::take(&mut lock(&self.state).canaries);
            canaries.tend(context, jni);
            lock(&self.state).canaries = canaries;
        }
        let overdue = lock(&self.state).swept.elapsed() > CONCURRENT_SWEEP;
        if after_pause || overdue && self.vm.collects_concurrently() {
            self.sweep(context, jni);
        }
        if self.vm.java == 8 {
            let samples = BYTES_PER_TICK / context.settings.interval.max(1) as usize;
            let missing =
                samples.clamp(*SPARES.start(), *SPARES.end()) - lock(&self.state).spares.len();
            let fresh = jni.new_spare_weaks(missing);
            lock(&self.state).spares.extend(fresh);
        }
    }

    /// Lets the recording's thread work on the samples, with no lock held.
    pub fn lend<T>(&self, work: impl FnOnce(&mut Vec<Followed>) -> T) -> T {
        let mut state = lock(&self.state);
        let mut lent = std::mem::take(&mut state.followed);
        state.lent = lent.len();
        drop(state);
        let result = work(&mut lent);
        let mut state = lock(&self.state);
        lent.append(&mut state.followed);
        (state.followed, state.lent) = (lent, 0);
        result
    }

    pub fn take_vacated(&self) -> Vec<Slot> {
        std::mem::take(&mut lock(&self.state).vacated)
    }

    fn sweep(&self, context: &Context, jni: Jni) {
        let judged = context.pauses.judged();
        let is_gone = |sample: &Followed| match &sample.object {
            // On JDK 8, asking JNI during G1's marking would keep the object alive.
            Some(weak) if self.vm.java == 8 => weak.is_empty(),
            Some(weak) => jni.is_cleared(weak),
            None => self.humongous().is_none_or(|arrays| arrays.is_freed(sample.id)),
        };
        let (mut freed, mut vacated) = (Vec::new(), Vec::new());
        self.lend(|followed| {
            for sample in followed.extract_if(.., |sample| is_gone(sample)) {
                freed.push(sample.id);
                vacated.extend(sample.slot);
                self.delete_handle(jni, sample);
            }
        });
        let mut state = lock(&self.state);
        state.vacated.append(&mut vacated);
        state.swept = Instant::now();
        drop(state);
        // A collection that took one sample has seen the older ones too.
        let through = freed.iter().copied().fold(judged, SampleId::max);
        let mut journal = context.journal();
        freed.into_iter().for_each(|sample| journal.write(Freed { sample }));
        journal.write(Swept { through });
    }

    pub fn release(&self, jni: Jni) {
        let mut state = lock(&self.state);
        state.released = true;
        let (followed, spares) =
            (std::mem::take(&mut state.followed), std::mem::take(&mut state.spares));
        let canaries = std::mem::take(&mut state.canaries);
        drop(state);
        canaries.release(jni);
        followed.into_iter().for_each(|sample| self.delete_handle(jni, sample));
        spares.into_iter().for_each(|weak| jni.delete_weak(weak));
    }

    fn delete_handle(&self, jni: Jni, sample: Followed) {
        if let Some(weak) = sample.object.or_else(|| self.humongous()?.remove(sample.id)) {
            jni.delete_weak(weak);
        }
    }
}

impl State {
    fn add(&mut self, sample: &Allocation, object: Option<Weak>) {
        let &Allocation { id, at, stack, weight, .. } = sample;
        self.followed.push(Followed { id, at, stack, weight, object, slot: None });
    }

    fn has_room(&self) -> bool {
        !self.released && self.followed.len() + self.lent < MAX_FOLLOWED
    }
}
