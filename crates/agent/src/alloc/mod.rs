//! Samples of allocations on the Java heap.

mod jdk11;
mod jdk8;
mod points;
mod refill;
mod symbol_table;
mod threads;

use std::time::Duration;

use tenure_recording::{Allocation, Note, Sampler, StackId, ThreadId};

pub use jdk8::thread_started;
pub use threads::ThreadNames;

use crate::Result;
use crate::jvm::{JavaVm, Jni, Jvmti, Object, Vm};
use crate::session::Session;
use crate::x86_64::Detour;

/// The JVM has read its options, and has generated no code yet.
pub fn before_start(vm: JavaVm, jvmti: Jvmti) {
    if jvmti.feature_release() == 8 {
        jdk8::refill_through_the_vm(vm);
    }
}

pub fn start(session: &Session, jni: Jni) -> Result<()> {
    match session.vm.java {
        8 => jdk8::start(session, jni),
        9 | 10 => Err("JDK 9 and 10 cannot be recorded; 8, and 11 or later can".into()),
        _ => start_sampler(session),
    }
}

fn start_sampler(session: &Session) -> Result<()> {
    let vm = session.vm;
    // This comes first, since it fails if the sampler is another profiler's.
    vm.jvmti.start_sampling(session.settings.interval)?;
    let corrected = if vm.java < 25 { jdk11::start(vm) } else { Ok(()) };
    let mut journal = session.journal();
    journal.write(Sampler { is_unbiased: corrected.is_ok() });
    if let Err(error) = corrected {
        let message = format!(
            "sizes are approximate: the sampler of JDK {} can be off by half for a site, and \
             could not be corrected: {error}",
            vm.java
        );
        journal.write(Note { message });
    }
    Ok(())
}

fn switch_on(detour: &Detour) -> Result<()> {
    Ok(detour.switch(true).map_err(|error| {
        format!(
            "cannot hook libjvm.so ({error}); a security policy such as SELinux must allow execmod"
        )
    })?)
}

/// Does nothing when sampling is not on.
pub fn stop(vm: &Vm) {
    match vm.java {
        8..=10 => jdk8::stop(vm),
        _ => {
            jdk11::stop();
            vm.jvmti.stop_sampling();
        }
    }
}

/// The JVM's own sampler has chosen an object.
pub fn sampled(
    session: &Session,
    jni: Jni,
    thread: Object,
    object: Object,
    class: Object,
    size: u64,
) {
    let vm = session.vm;
    let java_thread = vm.threads.thread_of(jni);
    // First, before a collection can take the TLAB away.
    let in_tlab = vm.tlabs.of(java_thread).holds(object.address(), size);
    record(session, |now| {
        if vm.checks_jni {
            jni.check_exception();
        }
        let is_virtual = jni.is_virtual_thread(vm.java, thread);
        let sample = Sample {
            signature: &vm.jvmti.class_signature(class)?,
            thread: threads::identify(session, now, is_virtual, || {
                vm.jvmti.thread_name(jni, thread)
            }),
            stack: session.stacks.with_jvmti(session, jni, is_virtual)?,
            size,
            weight: points::weight(size, session.settings.interval),
            in_tlab,
        }
        .define(session, now);
        let followed =
            session.survivors.as_ref().is_none_or(|all| all.follow(&sample, jni, object));
        followed.then_some(sample)
    });
}

/// Writes the sample that `take` makes, or counts it as dropped.
fn record(session: &Session, take: impl FnOnce(Duration) -> Option<Allocation>) {
    let has_room = session.journal().has_room();
    match has_room.then(|| take(session.now())).flatten() {
        Some(allocation) => session.journal().write(allocation),
        None => session.journal().count_dropped(),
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
    fn define(self, session: &Session, at: Duration) -> Allocation {
        let Sample { signature, thread, stack, size, weight, in_tlab } = self;
        let class = session.class(signature);
        let id = session.next_sample();
        Allocation { id, at, thread, class, stack, size, weight, in_tlab }
    }
}
