//! Which thread a sample is from.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenure_recording::{Thread, ThreadId};

use crate::context::Context;
use crate::journal::Fingerprint;
use crate::jvm::{JavaThread, Jni, Object, Vm};
use crate::{lock, task};

/// Pools rename their threads, so a name is asked for again after this long.
const NAME_LIFE: Duration = Duration::from_millis(100);

thread_local! {
    static KNOWN: Cell<Option<(ThreadId, Instant)>> = const { Cell::new(None) };
}

/// The id of the current thread.
pub fn identify(
    context: &Context,
    at: Duration,
    is_virtual: bool,
    name: impl FnOnce() -> Option<String>,
) -> ThreadId {
    let now = context.started + at;
    if let Some((id, asked)) = KNOWN.get()
        && !is_virtual
        && asked > context.started
        && now - asked < NAME_LIFE
    {
        return id;
    }
    let (name, tid) = (name().unwrap_or_default(), (!is_virtual).then(task::id));
    let fingerprint = Fingerprint::of(("thread", &name, tid));
    let id = ThreadId(context.journal().define(fingerprint, |id| Thread {
        id: ThreadId(id),
        name,
        tid,
    }));
    if !is_virtual {
        KNOWN.set(Some((id, now)));
    }
    id
}

/// The names of running threads, for JDK 8, whose hook may not ask for them.
#[derive(Default)]
pub struct ThreadNames(Mutex<HashMap<JavaThread, String>>);

impl ThreadNames {
    pub fn add_running(&self, vm: &Vm, jni: Jni) {
        jni.with_local_frame(|| {
            vm.jvmti.all_threads()?.iter().for_each(|&thread| self.started(vm, jni, thread));
            Some(())
        });
    }

    pub fn started(&self, vm: &Vm, jni: Jni, thread: Object) {
        if let Some((key, name)) = jni.java_thread_of(thread).zip(vm.jvmti.thread_name(jni, thread))
        {
            lock(&self.0).insert(key, name);
        }
    }

    pub fn ended(&self, vm: &Vm, jni: Jni) {
        lock(&self.0).remove(&vm.threads.thread_of(jni));
    }

    pub fn get(&self, thread: JavaThread) -> Option<String> {
        lock(&self.0).get(&thread).cloned()
    }
}
