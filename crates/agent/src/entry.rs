//! The functions that the JVM calls.
#![allow(unsafe_code, reason = "exported symbols, and the strings that the JVM passes to them")]

use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::sync::{Once, OnceLock};
use std::time::Duration;

use crate::jvm::{self, Event, JavaVm, Jni, Jvmti, NotLive, Object};
use crate::options::Options;
use crate::{Result, alloc, control, forks, guarded, recorder};

/// The longest that we hold up the JVM's exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
/// `-XX:+ExitOnOutOfMemoryError` can call `exit` from inside the JVM, which then reaches no safepoint
/// again. The recording's thread may be waiting for one.
const SHORT_EXIT_TIMEOUT: Duration = Duration::from_millis(200);

/// From `-agentpath`, kept until the JVM has started.
static LAUNCH_OPTIONS: OnceLock<Options> = OnceLock::new();

/// # Safety
/// `options` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn Agent_OnLoad(vm: JavaVm, options: *const c_char, _: *mut c_void) -> i32 {
    status(|| {
        // SAFETY: the caller's promise.
        let options = unsafe { parse(options) }?;
        LAUNCH_OPTIONS.get_or_init(|| options);
        let jvmti = connect(vm)?;
        alloc::before_start(vm, jvmti);
        jvmti.notify(Event::VmInit, true)
    })
}

/// # Safety
/// `options` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn Agent_OnAttach(vm: JavaVm, options: *const c_char, _: *mut c_void) -> i32 {
    // The command line tries again, so this is nothing for the application's log.
    if guarded(|| jvm::connect(vm).is_err_and(|error| error.is::<NotLive>())) == Some(true) {
        return tenure_recording::TOO_EARLY_TO_ATTACH;
    }
    status(|| {
        // SAFETY: the caller's promise.
        let options = unsafe { parse(options) }?;
        connect(vm)?;
        control::open(&options)
    })
}

unsafe fn parse(options: *const c_char) -> Result<Options> {
    // SAFETY: not null, so a C string.
    let text = (!options.is_null()).then(|| unsafe { CStr::from_ptr(options) });
    text.unwrap_or_default().to_str()?.parse()
}

fn status(work: impl FnOnce() -> Result<()>) -> i32 {
    if guarded(|| work().inspect_err(complain).is_ok()) == Some(true) { 0 } else { 1 }
}

/// For errors that no command line is there to hear.
pub fn complain(error: &impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "tenure: {error}");
}

fn connect(vm: JavaVm) -> Result<Jvmti> {
    let jvmti = jvm::connect(vm)?;
    let callbacks = [
        (Event::VmInit, on_vm_init as *const ()),
        (Event::VmDeath, on_vm_death as _),
        (Event::ThreadStart, on_thread_start as _),
        (Event::ThreadEnd, on_thread_end as _),
        (Event::PauseStart, on_pause_start as _),
        (Event::PauseEnd, on_pause_end as _),
        (Event::SampledAllocation, on_sampled_allocation as _),
    ];
    // SAFETY: each function has the signature that JVMTI gives its event.
    unsafe { jvmti.set_callbacks(&callbacks) }?;
    jvmti.notify(Event::VmDeath, true)?;
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        forks::watch();
        // SAFETY: this library is never unloaded.
        unsafe { libc::atexit(on_exit) };
    });
    Ok(jvmti)
}

extern "C" fn on_vm_init(_: Jvmti, _: Jni, _thread: Object) {
    status(|| LAUNCH_OPTIONS.get().map_or(Ok(()), control::open));
}

extern "C" fn on_vm_death(_: Jvmti, _: Jni) {
    finish(|| EXIT_TIMEOUT);
}

/// A JVM whose `main` has thrown on a full heap cannot attach the thread that would announce its end.
extern "C" fn on_exit() {
    finish(|| if jvm::current_jni().is_some() { SHORT_EXIT_TIMEOUT } else { EXIT_TIMEOUT });
}

fn finish(timeout: impl FnOnce() -> Duration) {
    static FINISH: Once = Once::new();
    if !forks::is_child() {
        FINISH.call_once(|| {
            guarded(|| {
                control::close();
                recorder::finish_before_exit(timeout());
            });
        });
    }
}

extern "C" fn on_thread_start(_: Jvmti, jni: Jni, thread: Object) {
    alloc::ACTIVE.with(|session| alloc::thread_started(session, jni, thread));
}

extern "C" fn on_thread_end(_: Jvmti, jni: Jni, _thread: Object) {
    alloc::ACTIVE.with(|session| session.thread_names.ended(session.vm, jni));
}

extern "C" fn on_pause_start(_: Jvmti) {
    recorder::ACTIVE.with(recorder::Recorder::pause_begins);
}

extern "C" fn on_pause_end(_: Jvmti) {
    recorder::ACTIVE.with(recorder::Recorder::pause_ends);
}

extern "C" fn on_sampled_allocation(
    _: Jvmti,
    jni: Jni,
    thread: Object,
    object: Object,
    class: Object,
    size: u64,
) {
    alloc::ACTIVE.unless_ours(|session| alloc::sampled(session, jni, thread, object, class, size));
}
