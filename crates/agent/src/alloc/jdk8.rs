//! JDK 8 has no sampler. We hook the function that handles an object which does not fit the TLAB,
//! and the one that reports an object outside any. No TLAB reaches past the next sampling point, so
//! the object that covers the point passes a hook.
//!
//! The hooks run inside the VM, where JNI and JVMTI must not be called.
#![allow(unsafe_code, reason = "redirects calls inside libjvm")]

use std::cell::Cell;

use tenure_recording::{Note, Sampler};
use tenure_vmstructs::Address;

use super::detour::Detour;
use super::hooks::Hooks;
use super::refill::{Refill, RefillRules};
use super::symbol_table::Libjvm;
use super::{ACTIVE, Sample, Sampling, points, record, threads};
use crate::Result;
use crate::jvm::{self, Event, JavaThread, JavaVm, Jni, Object, Vm};

const TLAB_OVERFLOW: &str = "_ZN13CollectedHeap23allocate_from_tlab_slowE11KlassHandleP6Threadm";
const OUTSIDE_TLAB: &str =
    "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread";
/// Each sample costs a new TLAB.
const MIN_INTERVAL: u32 = 2048;

/// With this flag, C1's code takes a new TLAB by itself and passes both hooks. G1 turns it off.
const FAST_REFILL: &str = "FastTLABRefill";
const UNSEEN: &str = "this JVM hides most of what code allocates until it is fully compiled; start it \
                      with -XX:-FastTLABRefill, or through tenure, to see that too";

/// Returns the first object of a new TLAB, or null if the object is to go outside.
type TlabOverflow = extern "C" fn(klass: u64, thread: u64, words: u64) -> u64;
type OutsideTlab = extern "C" fn(klass: u64, object: u64, size: u64, thread: u64);

struct HookState {
    tlab_overflow: TlabOverflow,
    outside_tlab: OutsideTlab,
    rules: RefillRules,
}

static HOOKS: Hooks<HookState> = Hooks::new();

thread_local! {
    /// Whether the object that is on its way outside the TLAB is sampled, if that is decided.
    static IS_SAMPLED: Cell<Option<bool>> = const { Cell::new(None) };
}

pub fn refill_through_the_vm(vm: JavaVm) {
    if let Some(flag) = jvm::layout(vm).ok().and_then(|(_, flags)| flags.address(FAST_REFILL)) {
        // SAFETY: a boolean that only the generator of C1's stubs reads, which has yet to run.
        unsafe { (flag.0 as *mut bool).write(false) };
    }
}

pub fn start(sampling: &Sampling, jni: Jni) -> Result<()> {
    let vm = sampling.vm;
    if c1_refills_unseen(vm) {
        sampling.journal().write(Note { message: UNSEEN.into() });
    }
    sampling.journal().write(Sampler { is_unbiased: !c1_refills_unseen(vm) });
    HOOKS.prepare_once(|| prepare(vm))?;
    vm.jvmti.notify(Event::ThreadStart, true)?;
    vm.jvmti.notify(Event::ThreadEnd, true)?;
    sampling.thread_names.add_running(vm, jni);
    HOOKS.switch_on()
}

pub fn stop(vm: &Vm) {
    HOOKS.switch_off();
    for event in [Event::ThreadStart, Event::ThreadEnd] {
        let _ = vm.jvmti.notify(event, false);
    }
}

pub fn thread_started(sampling: &Sampling, jni: Jni, thread: Object) {
    sampling.thread_names.started(sampling.vm, jni, thread);
}

fn c1_refills_unseen(vm: &Vm) -> bool {
    vm.is_on(FAST_REFILL) && vm.is_on("TieredCompilation")
}

fn prepare(vm: &Vm) -> Result<(HookState, Vec<Detour>)> {
    let libjvm = Libjvm::open(vm)
        .map_err(|error| format!("JDK 8 is recorded through its symbols: {error}"))?;
    let (Some(overflow), Some(outside)) =
        (libjvm.function(TLAB_OVERFLOW), libjvm.function(OUTSIDE_TLAB))
    else {
        return Err("this JDK 8 lacks the functions that tenure hooks; use 8u262 or later".into());
    };
    // SAFETY: libjvm is never unloaded, and the mangled names spell out these signatures.
    unsafe {
        let state = HookState {
            rules: RefillRules::read(vm, c1_refills_unseen(vm))?,
            tlab_overflow: std::mem::transmute::<usize, TlabOverflow>(overflow),
            outside_tlab: std::mem::transmute::<usize, OutsideTlab>(outside),
        };
        let detours = vec![
            Detour::prepare(libjvm.code(), outside, outside_tlab as OutsideTlab as usize)?,
            Detour::prepare(libjvm.code(), overflow, tlab_overflow as TlabOverflow as usize)?,
        ];
        Ok((state, detours))
    }
}

extern "C" fn tlab_overflow(klass: u64, thread: u64, words: u64) -> u64 {
    let Some(hooks) = HOOKS.get() else { return 0 };
    let (java_thread, size) = (JavaThread(Address(thread)), words * 8);
    let allocate = || (hooks.tlab_overflow)(klass, thread, words);
    let planned = ACTIVE.ask(|sampling| {
        let tlab = sampling.vm.tlabs.of(java_thread);
        let start = tlab.allocated_by_thread();
        let decision = points::decide(interval(sampling), start..start + size);
        Some((
            Refill::plan(&hooks.rules, tlab, size, interval(sampling), &decision),
            decision.is_sampled,
        ))
    });
    let Some((refill, is_sampled)) = planned else { return allocate() };
    // SAFETY: this is the thread that allocates, and `allocate` is the JVM's function for this case.
    let object = Address(unsafe { refill.run(allocate) });
    IS_SAMPLED.set(object.is_null().then_some(is_sampled));
    if is_sampled && !object.is_null() {
        ACTIVE.unless_ours(|sampling| {
            sample(sampling, java_thread, Address(klass), object, size, true);
        });
    }
    object.0
}

extern "C" fn outside_tlab(klass: u64, object: u64, size: u64, thread: u64) {
    let decided = IS_SAMPLED.take();
    ACTIVE.unless_ours(|sampling| {
        if let Some(arrays) = sampling.humongous() {
            arrays.forget_at(Address(object), size);
        }
        // With -XX:-UseTLAB, this is the only hook that objects pass.
        let is_sampled =
            decided.unwrap_or_else(|| points::decide(interval(sampling), 0..size).is_sampled);
        if is_sampled {
            let thread = JavaThread(Address(thread));
            sample(sampling, thread, Address(klass), Address(object), size, false);
        }
    });
    if let Some(hooks) = HOOKS.get() {
        (hooks.outside_tlab)(klass, object, size, thread);
    }
}

fn interval(sampling: &Sampling) -> u32 {
    sampling.settings.interval.max(MIN_INTERVAL)
}

fn sample(
    sampling: &Sampling,
    thread: JavaThread,
    klass: Address,
    object: Address,
    size: u64,
    in_tlab: bool,
) {
    record(sampling, |now| {
        let sample = Sample {
            signature: &sampling.stacks.class_signature(klass)?,
            thread: threads::identify(sampling, now, false, || sampling.thread_names.get(thread)),
            stack: sampling.stacks.inside_vm(sampling, thread)?,
            size,
            weight: points::weight(size, interval(sampling)),
            in_tlab: Some(in_tlab),
        }
        .define(sampling, now);
        let survivors = sampling.survivors.as_ref();
        survivors.is_none_or(|all| all.follow_address(&sample, object)).then_some(sample)
    });
}
