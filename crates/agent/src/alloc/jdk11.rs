//! Up to JDK 24, the JVM's sampler loses count when an object goes outside the TLAB, and then picks
//! the wrong objects (JDK-8356372). In a program of mixed sizes, a site can be off by half.
//!
//! We hook the function in which it decides, and decide in its place. It still reports the samples.
#![allow(unsafe_code, reason = "redirects a call inside libjvm, and sets the sampler's countdown")]

use super::detour::Detour;
use super::hooks::Hooks;
use super::points::{self, Decision};
use super::symbol_table::Libjvm;
use crate::Result;
use crate::jvm::{self, Vm};

/// `ThreadHeapSampler::check_for_sampling`. The JVM calls it for each object that did not fit before
/// the end of the TLAB, and then moves that end to where its countdown runs out.
const CHECK: &str = "_ZN17ThreadHeapSampler18check_for_samplingEP7oopDescmm";

/// The first field of the sampler is its countdown, in bytes.
type Check = extern "C" fn(countdown: *mut u64, object: u64, size: u64, bytes_before: u64);

/// It has the original function.
static HOOK: Hooks<Check> = Hooks::new();

pub fn start(vm: &Vm) -> Result<()> {
    HOOK.prepare_once(|| prepare(vm))?;
    HOOK.switch_on()
}

pub fn stop() {
    HOOK.switch_off();
}

fn prepare(vm: &Vm) -> Result<(Check, Vec<Detour>)> {
    let libjvm = Libjvm::open(vm)?;
    let function = libjvm.function(CHECK).ok_or("this JVM's sampler is of an unknown kind")?;
    // SAFETY: libjvm is never unloaded, and the mangled name spells out this signature.
    unsafe {
        let detour = Detour::prepare(libjvm.code(), function, check as Check as usize)?;
        Ok((std::mem::transmute::<usize, Check>(function), vec![detour]))
    }
}

extern "C" fn check(countdown: *mut u64, object: u64, size: u64, bytes_before: u64) {
    let Some(original) = HOOK.get() else { return };
    let Some(decision) = decide(size) else {
        return original(countdown, object, size, bytes_before);
    };
    // SAFETY: the sampler is the current thread's, and any countdown is valid.
    let set_countdown = |bytes| unsafe { countdown.write(bytes) };
    if decision.is_sampled {
        set_countdown(0);
        original(countdown, object, size, 0);
    }
    set_countdown(decision.to_next_point);
}

/// None if the recording has just ended.
fn decide(size: u64) -> Option<Decision> {
    super::ACTIVE.ask(|session| {
        let tlab = session.vm.tlabs.of(session.vm.threads.thread_of(jvm::current_jni()?));
        let end = tlab.allocated_by_thread();
        let decision = points::decide(session.settings.interval, end.checked_sub(size)?..end);
        // JDK 11 does not move the end after an object that went outside the TLAB.
        // SAFETY: this thread is inside the JVM's allocator.
        unsafe { tlab.limit_free(decision.to_next_point) };
        Some(decision)
    })
}
