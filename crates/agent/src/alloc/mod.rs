//! Samples of allocations on the Java heap.

mod detour;
mod hooks;
mod jdk11;
mod jdk25;
mod jdk8;
mod points;
mod refill;
mod symbol_table;
mod threads;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tenure_recording::{Allocation, Note, Sampler, StackId, ThreadId};

pub use jdk8::thread_started;
use threads::ThreadNames;

use crate::Result;
use crate::active::Active;
use crate::humongous::HumongousArrays;
use crate::jvm::{JavaVm, Jni, Jvmti, Object, Vm};
use crate::processor::SAMPLES_JDK8;
use crate::session::Session;
use crate::survivors::Survivors;

pub static ACTIVE: Active<Sampling> = Active::new();

/// What the hooks on allocation record into.
pub struct Sampling {
    session: Arc<Session>,
    /// Only for a live recording.
    pub survivors: Option<Survivors>,
    pub thread_names: ThreadNames,
}

impl Sampling {
    pub fn new(session: Arc<Session>, survivors: Option<Survivors>) -> Sampling {
        Sampling { session, survivors, thread_names: ThreadNames::default() }
    }

    pub fn humongous(&self) -> Option<&HumongousArrays> {
        self.survivors.as_ref()?.humongous()
    }
}

impl Deref for Sampling {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

/// The JVM has read its options, and has generated no code yet.
pub fn before_start(vm: JavaVm, jvmti: Jvmti) {
    if jvmti.feature_release() == 8 && SAMPLES_JDK8 {
        jdk8::refill_through_the_vm(vm);
    }
}

pub fn start(sampling: &Sampling, jni: Jni) -> Result<()> {
    match sampling.vm.java {
                8 if !SAMPLES_JDK8 => Err("on this processor, allocations are recorded from JDK 11 on; -e nativemem and -e jni work on JDK 8".into()),
        8 => jdk8::start(sampling, jni),
        9 | 10 => Err("JDK 9 and 10 cannot be recorded; 8, and 11 or later can".into()),
        _ => start_sampler(sampling),
    }
}

fn start_sampler(sampling: &Sampling) -> Result<()> {
    let vm = sampling.vm;
    // This comes first, since it fails if the sampler is another profiler's.
    vm.jvmti.start_sampling(sampling.settings.interval)?;
    let (corrected, fault) = match vm.java {
        ..25 => (jdk11::start(vm), "can be off by half for a site"),
        _ => (jdk25::start(vm), "repeats its choices in short-lived threads"),
    };
    let mut journal = sampling.journal();
    journal.write(Sampler { is_unbiased: corrected.is_ok() });
    if let Err(error) = corrected {
        let message = format!(
            "sizes are approximate: the sampler of JDK {} {fault}, and could not be corrected: {error}",
            vm.java
        );
        journal.write(Note { message });
    }
    Ok(())
}

/// Does nothing when sampling is not on.
pub fn stop(vm: &Vm) {
    match vm.java {
        8..=10 => jdk8::stop(vm),
        _ => {
            jdk11::stop();
            jdk25::stop();
            vm.jvmti.stop_sampling();
        }
    }
}

/// The JVM's own sampler has chosen an object.
pub fn sampled(
    sampling: &Sampling,
    jni: Jni,
    thread: Object,
    object: Object,
    class: Object,
    size: u64,
) {
    let vm = sampling.vm;
    let java_thread = vm.threads.thread_of(jni);
    // First, before a collection can take the TLAB away.
    let in_tlab = vm.tlabs.of(java_thread).holds(object.address(), size);
    record(sampling, |now| {
        if vm.checks_jni {
            jni.check_exception();
        }
        let is_virtual = jni.is_virtual_thread(vm.java, thread);
        let sample = Sample {
            signature: &vm.jvmti.class_signature(class)?,
            thread: threads::identify(sampling, now, is_virtual, || {
                vm.jvmti.thread_name(jni, thread)
            }),
            stack: sampling.stacks.with_jvmti(sampling, jni, is_virtual)?,
            size,
            weight: points::weight(size, sampling.settings.interval),
            in_tlab,
        }
        .define(sampling, now);
        let followed =
            sampling.survivors.as_ref().is_none_or(|all| all.follow(&sample, jni, object));
        followed.then_some(sample)
    });
}

/// Writes the sample that `take` makes, or counts it as dropped.
fn record(sampling: &Sampling, take: impl FnOnce(Duration) -> Option<Allocation>) {
    let has_room = sampling.journal().has_room();
    match has_room.then(|| take(sampling.now())).flatten() {
        Some(allocation) => sampling.journal().write(allocation),
        None => sampling.journal().count_dropped(),
    }
}

struct Sample<'a> {
    signature: &'a [u8],
    thread: ThreadId,
    stack: StackId,
    size: u64,
    weight: u64,
    in_tlab: Option<bool>,
}

impl Sample<'_> {
    /// Defines the class, and gives the sample's record.
    fn define(self, sampling: &Sampling, at: Duration) -> Allocation {
        let Sample { signature, thread, stack, size, weight, in_tlab } = self;
        let class = sampling.class(signature);
        let id = sampling.next_sample();
        Allocation { id, at, thread, class, stack, size, weight, in_tlab }
    }
}
