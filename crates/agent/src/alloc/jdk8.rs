//! JDK 8 has no sampler. We hook the two functions that report a new TLAB, and an object outside any.
//!
//! The hooks run inside the VM, where JNI and JVMTI must not be called.
#![allow(unsafe_code, reason = "redirects calls inside libjvm")]

use std::cell::Cell;
use std::sync::OnceLock;

use tenure_recording::{DEFAULT_INTERVAL, Note};
use tenure_vmstructs::Address;

use super::{Sample, record, symbol_table, threads};
use crate::Result;
use crate::jvm::{self, Event, JavaThread, JavaVm, Jni, Object, Vm};
use crate::session::{self, Session};
use crate::stack::Libraries;
use crate::x86_64::Detour;

const IN_NEW_TLAB: &str =
    "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread";
const OUTSIDE_TLAB: &str =
    "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread";
/// Well above the room that the JVM reserves at the end of a TLAB.
const SMALLEST_TLAB: u64 = 8 * 1024;

/// With this flag, C1's code takes a new TLAB by itself and passes both hooks. G1 turns it off.
const FAST_REFILL: &str = "FastTLABRefill";
const UNSEEN: &str = "this JVM hides most of what code allocates until it is fully compiled; start it \
                      with -XX:-FastTLABRefill, or through tenure, to see that too";

type InNewTlab = extern "C" fn(klass: u64, object: u64, tlab_size: u64, size: u64, thread: u64);
type OutsideTlab = extern "C" fn(klass: u64, object: u64, size: u64, thread: u64);

struct Hooks {
    in_new_tlab: InNewTlab,
    outside_tlab: OutsideTlab,
    detours: [Detour; 2],
}

/// Set before the first call is redirected.
static HOOKS: OnceLock<Hooks> = OnceLock::new();

pub fn refill_through_the_vm(vm: JavaVm) {
    if let Some(flag) = jvm::layout(vm).ok().and_then(|(_, flags)| flags.address(FAST_REFILL)) {
        // SAFETY: a boolean that only the generator of C1's stubs reads, which has yet to run.
        unsafe { (flag.0 as *mut bool).write(false) };
    }
}

pub fn start(session: &Session, jni: Jni) -> Result<()> {
    let vm = session.vm;
    if vm.is_on(FAST_REFILL) && vm.is_on("TieredCompilation") {
        session.journal().write(Note { message: UNSEEN.into() });
    }
    let hooks = match HOOKS.get() {
        Some(hooks) => hooks,
        None => prepare(vm).map(|hooks| HOOKS.get_or_init(|| hooks))?,
    };
    vm.jvmti.notify(Event::ThreadStart, true)?;
    vm.jvmti.notify(Event::ThreadEnd, true)?;
    session.thread_names.add_running(vm, jni);
    hooks.detours.iter().try_for_each(|detour| detour.switch(true)).map_err(|error| {
        format!(
            "cannot hook libjvm.so ({error}); a security policy such as SELinux must allow execmod"
        )
        .into()
    })
}

pub fn stop(vm: &Vm) {
    for detour in HOOKS.get().iter().flat_map(|hooks| &hooks.detours) {
        let _ = detour.switch(false);
    }
    for event in [Event::ThreadStart, Event::ThreadEnd] {
        let _ = vm.jvmti.notify(event, false);
    }
}

pub fn thread_started(session: &Session, jni: Jni, thread: Object) {
    session.thread_names.started(session.vm, jni, thread);
    shrink_tlab(session, session.vm.threads.thread_of(jni));
}

fn prepare(vm: &Vm) -> Result<Hooks> {
    let libraries = Libraries::scan();
    let libjvm = libraries.at(Address(vm.landmark)).ok_or("libjvm.so is not loaded")?;
    let [first, second] = symbol_table::find(libjvm, [IN_NEW_TLAB, OUTSIDE_TLAB])?
        .map(|address| address.wrapping_add(libjvm.bias) as usize);
    let code = libjvm.code.start as usize..libjvm.code.end as usize;
    // SAFETY: libjvm is never unloaded, and the mangled names spell out these signatures.
    unsafe {
        Ok(Hooks {
            detours: [
                Detour::prepare(code.clone(), first, in_new_tlab as InNewTlab as usize)?,
                Detour::prepare(code, second, outside_tlab as OutsideTlab as usize)?,
            ],
            in_new_tlab: std::mem::transmute::<usize, InNewTlab>(first),
            outside_tlab: std::mem::transmute::<usize, OutsideTlab>(second),
        })
    }
}

extern "C" fn in_new_tlab(klass: u64, object: u64, tlab_size: u64, size: u64, thread: u64) {
    session::for_the_program(|session| {
        let thread = JavaThread(Address(thread));
        shrink_tlab(session, thread);
        offer(session, thread, Address(klass), Address(object), size, Some(tlab_size));
    });
    if let Some(hooks) = HOOKS.get() {
        (hooks.in_new_tlab)(klass, object, tlab_size, size, thread);
    }
}

extern "C" fn outside_tlab(klass: u64, object: u64, size: u64, thread: u64) {
    session::for_the_program(|session| {
        offer(session, JavaThread(Address(thread)), Address(klass), Address(object), size, None);
    });
    if let Some(hooks) = HOOKS.get() {
        (hooks.outside_tlab)(klass, object, size, thread);
    }
}

/// A TLAB gives one sample at most, so a fine interval needs small ones. Their sizes vary, or a loop
/// would always end them at the same object.
fn shrink_tlab(session: &Session, thread: JavaThread) {
    let (vm, interval) = (session.vm, session.settings.interval);
    let least = (u64::from(interval) / 2).max(SMALLEST_TLAB);
    // Without ResizeTLAB, no collection would undo the change.
    if interval < DEFAULT_INTERVAL
        && vm.resizes_tlabs
        && vm.threads.desired_tlab_bytes(thread) >= least
    {
        // SAFETY: this is the current thread, and no collector limits a TLAB below 512 KiB.
        unsafe { vm.threads.set_desired_tlab_bytes(thread, least + random() % least) };
    }
}

/// The object stands for its whole TLAB, or for itself. Events smaller than the interval are thinned.
fn offer(
    session: &Session,
    thread: JavaThread,
    klass: Address,
    object: Address,
    size: u64,
    tlab_size: Option<u64>,
) {
    let (bytes, interval) = (tlab_size.unwrap_or(size), u64::from(session.settings.interval));
    if bytes < interval && random() % interval >= bytes {
        return;
    }
    record(session, |now| {
        let sample = Sample {
            signature: &session.stacks.class_signature(klass)?,
            thread: threads::identify(session, now, false, || session.thread_names.get(thread)),
            stack: session.stacks.inside_vm(session, thread)?,
            size,
            weight: bytes.max(interval),
            in_tlab: Some(tlab_size.is_some()),
        }
        .define(session, now);
        let survivors = session.survivors.as_ref();
        survivors.is_none_or(|all| all.follow_address(&sample, object)).then_some(sample)
    });
}

fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    thread_local!(static COUNTER: (RandomState, Cell<u64>) = Default::default());
    COUNTER.with(|(keys, counter)| keys.hash_one(counter.replace(counter.get() + 1)))
}
