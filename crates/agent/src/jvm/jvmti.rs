//! The few JVMTI functions that we use, as safe calls.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]

use std::ffi::CStr;
use std::ops::Deref;
use std::ptr::{null, null_mut};

use super::jvmti_table::{Failed, JavaFrame, Jvmti, LineNumber, Status, ThreadInfo};
use super::{JavaVm, Jni, Object};
use crate::Result;

const SOURCE_FILES: u128 = 1 << 11;
const LINE_NUMBERS: u128 = 1 << 12;
const PAUSE_EVENTS: u128 = 1 << 31;
const ALLOCATION_SAMPLES: u128 = 1 << 43;
const NOT_AVAILABLE: u32 = 98;

#[derive(Clone, Copy)]
pub enum Event {
    VmInit = 50,
    VmDeath = 51,
    ThreadStart = 52,
    ThreadEnd = 53,
    PauseStart = 81,
    PauseEnd = 82,
    SampledAllocation = 86,
}

impl JavaFrame {
    pub fn is_native(&self) -> bool {
        self.location < 0
    }
}

/// An array that JVMTI allocated for us.
pub struct Owned<T> {
    jvmti: Jvmti,
    items: *mut T,
    count: usize,
}

impl<T> Deref for Owned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.count == 0 {
            return &[];
        }
        // SAFETY: JVMTI filled that many items.
        unsafe { std::slice::from_raw_parts(self.items, self.count) }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: Deallocate.
        let _ = unsafe { self.jvmti.Deallocate(self.items.cast()) };
    }
}

/// Decodes the JVM's modified UTF-8.
pub fn text(bytes: &[u8]) -> String {
    cesu8::from_java_cesu8(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes)).into_owned()
}

/// HotSpot gives no environment between its first step and its live phase.
#[derive(Debug)]
pub struct NotLive;

impl std::fmt::Display for NotLive {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("the JVM is starting or ending")
    }
}

impl std::error::Error for NotLive {}

impl Jvmti {
    pub fn new(vm: JavaVm) -> Result<Jvmti> {
        const JVMTI_1_2: i32 = 0x3001_0200;
        const JNI_EDETACHED: i32 = -2;
        let mut jvmti = Jvmti(null());
        // SAFETY: GetEnv.
        match unsafe { jni!(vm, GetEnv, (&raw mut jvmti.0).cast(), JVMTI_1_2) } {
            0 => Ok(jvmti),
            JNI_EDETACHED => Err(NotLive.into()),
            _ => Err("this JVM was built without JVMTI".into()),
        }
    }

    /// # Safety
    /// Each function has the signature of its event.
    pub unsafe fn set_callbacks(self, callbacks: &[(Event, *const ())]) -> Result<()> {
        const FIRST: usize = Event::VmInit as usize;
        let mut table = [null(); Event::SampledAllocation as usize + 1 - FIRST];
        callbacks.iter().for_each(|&(event, function)| table[event as usize - FIRST] = function);
        let size = size_of_val(&table) as i32;
        // SAFETY: SetEventCallbacks, which copies as much as it knows.
        Ok(unsafe { self.SetEventCallbacks(table.as_ptr(), size) }?)
    }

    pub fn notify(self, event: Event, on: bool) -> Result<()> {
        // SAFETY: SetEventNotificationMode, for all threads.
        Ok(unsafe { self.SetEventNotificationMode(on.into(), event as i32, Object::NULL) }?)
    }

    pub fn add_basic_capabilities(self) -> Result<()> {
        let wanted = SOURCE_FILES | LINE_NUMBERS | PAUSE_EVENTS;
        // SAFETY: AddCapabilities.
        Ok(unsafe { self.AddCapabilities(&wanted) }?)
    }

    pub fn start_sampling(self, interval: u32) -> Result<()> {
        // SAFETY: AddCapabilities; and SetHeapSamplingInterval, which exists if that is granted.
        unsafe {
            match self.AddCapabilities(&ALLOCATION_SAMPLES) {
                Err(Failed { code: NOT_AVAILABLE, .. }) => Err(
                    "another profiler holds this JVM's allocation sampler, and there is only one; \
                     stop that profiler, or restart the JVM without it if it does not let go",
                )?,
                other => other?,
            }
            self.SetHeapSamplingInterval(interval as i32)?;
        }
        self.notify(Event::SampledAllocation, true)
    }

    /// Leaves the sampler to other profilers, with the interval that they expect.
    pub fn stop_sampling(self) {
        // SAFETY: SetHeapSamplingInterval, which fails without the capability; RelinquishCapabilities.
        unsafe {
            if self.SetHeapSamplingInterval(tenure_recording::DEFAULT_INTERVAL as i32).is_ok() {
                let _ = self.notify(Event::SampledAllocation, false);
                let _ = self.RelinquishCapabilities(&ALLOCATION_SAMPLES);
            }
        }
    }

    pub fn collect_garbage(self) -> Result<()> {
        // SAFETY: ForceGarbageCollection.
        Ok(unsafe { self.ForceGarbageCollection() }?)
    }

    /// Gives the object an identity hash, if it has none yet.
    pub fn assign_hash(self, object: Object) {
        let mut hash = 0;
        // SAFETY: GetObjectHashCode.
        let _ = unsafe { self.GetObjectHashCode(object, &mut hash) };
    }

    pub fn feature_release(self) -> u32 {
        let mut version = 0;
        // SAFETY: GetVersionNumber.
        let _ = unsafe { self.GetVersionNumber(&mut version) };
        // JVMTI was at 1.2 until it took the JDK's number, with 9.
        (version >> 16 & 0xfff).max(8)
    }

    pub fn property(self, name: &CStr) -> Option<String> {
        // SAFETY: GetSystemProperty.
        let get = |out| unsafe { self.GetSystemProperty(name.as_ptr(), out) };
        self.string(get).map(|value| text(&value))
    }

    pub fn current_thread(self) -> Option<Object> {
        let mut thread = Object::NULL;
        // SAFETY: GetCurrentThread.
        unsafe { self.GetCurrentThread(&mut thread) }.ok().map(|()| thread)
    }

    pub fn all_threads(self) -> Option<Owned<Object>> {
        // SAFETY: GetAllThreads.
        self.array(|count, out| unsafe { self.GetAllThreads(count, out) })
    }

    pub fn loaded_classes(self) -> Option<Owned<Object>> {
        // SAFETY: GetLoadedClasses.
        self.array(|count, out| unsafe { self.GetLoadedClasses(count, out) })
    }

    pub fn thread_name(self, jni: Jni, thread: Object) -> Option<String> {
        let name = self.string(|out| {
            let mut info = ThreadInfo {
                name: null_mut(),
                priority: 0,
                is_daemon: false,
                references: [Object::NULL; 2],
            };
            // SAFETY: GetThreadInfo.
            unsafe { self.GetThreadInfo(thread, &mut info) }?;
            info.references.into_iter().for_each(|reference| jni.delete_local(reference));
            // SAFETY: `string` passes a valid place.
            unsafe { out.write(info.name) };
            Ok(())
        });
        name.map(|name| text(&name))
    }

    pub fn class_signature(self, class: Object) -> Option<Owned<u8>> {
        // SAFETY: GetClassSignature.
        self.string(|out| unsafe { self.GetClassSignature(class, out, null_mut()) })
    }

    /// Replaces `frames` with the innermost `most` of the current thread.
    pub fn stack_trace(self, most: usize, frames: &mut Vec<JavaFrame>) {
        frames.clear();
        frames.reserve(most);
        let (buffer, mut count) = (frames.as_mut_ptr(), 0);
        // SAFETY: GetStackTrace, which fills `count` frames of the room reserved.
        unsafe {
            let traced = self.GetStackTrace(Object::NULL, 0, most as i32, buffer, &mut count);
            frames.set_len(traced.map_or(0, |()| count as usize));
        }
    }

    /// The frame's record, without an id.
    pub fn describe(self, jni: Jni, frame: JavaFrame) -> Option<tenure_recording::JavaFrame> {
        let mut class = Object::NULL;
        // SAFETY: GetMethodDeclaringClass.
        unsafe { self.GetMethodDeclaringClass(frame.method, &mut class) }.ok()?;
        let signature = self.class_signature(class);
        // SAFETY: GetSourceFileName.
        let file = self.string(|out| unsafe { self.GetSourceFileName(class, out) });
        jni.delete_local(class);
        // SAFETY: GetMethodName.
        let method = self.string(|out| unsafe {
            self.GetMethodName(frame.method, out, null_mut(), null_mut())
        })?;
        Some(tenure_recording::JavaFrame {
            id: Default::default(),
            class: text(signature?.strip_prefix(b"L")?.strip_suffix(b";")?),
            method: text(&method),
            file: file.map(|file| text(&file)),
            line: self.line(frame),
        })
    }

    fn line(self, frame: JavaFrame) -> Option<u32> {
        // SAFETY: GetLineNumberTable.
        let table = self.array::<LineNumber>(|count, out| unsafe {
            self.GetLineNumberTable(frame.method, count, out)
        })?;
        let begun = table.iter().filter(|entry| entry.start <= frame.location);
        begun.max_by_key(|entry| entry.start).map(|entry| entry.line)
    }

    fn string(self, get: impl FnOnce(*mut *mut u8) -> Status) -> Option<Owned<u8>> {
        let mut items = null_mut();
        get(&mut items).ok().filter(|()| !items.is_null())?;
        // SAFETY: JVMTI's strings end with a NUL.
        Some(Owned { jvmti: self, items, count: unsafe { libc::strlen(items.cast()) } })
    }

    fn array<T>(self, get: impl FnOnce(*mut i32, *mut *mut T) -> Status) -> Option<Owned<T>> {
        let (mut count, mut items) = (0, null_mut());
        get(&mut count, &mut items).ok()?;
        Some(Owned { jvmti: self, items, count: count as usize })
    }
}
