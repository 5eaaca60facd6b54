//! The few JNI functions that we use.
//!
//! Values of these types come only from the JVM, and stay on the thread and in the call that got them.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]

use std::ptr::null_mut;

use jni_sys::{JNI_OK, JNI_VERSION_1_8, JNIEnv, JavaVMAttachArgs, jobject};
use tenure_vmstructs::{Address, Memory};

use super::{JavaThread, STRUCTURES};
use crate::Result;

/// A local reference, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(pub(super) jobject);

impl Object {
    pub const NULL: Object = Object(null_mut());

    /// The reference itself, as a number.
    pub fn handle(self) -> u64 {
        self.0 as u64
    }

    /// Where the object is right now. Only compare it: a collection may move the object.
    pub fn address(self) -> Address {
        STRUCTURES.pointer(Address(self.0 as u64)).unwrap_or_default()
    }
}

/// A weak global reference that has not been deleted.
pub struct Weak(pub(super) usize);

impl Weak {
    /// Later updates of JDK 8 mark a weak handle in its lowest bit.
    fn slot(&self) -> Address {
        Address(self.0 as u64 & !1)
    }

    /// Where the object is, under a collector that moves objects only in its pauses.
    pub fn address(&self) -> Address {
        STRUCTURES.pointer(self.slot()).unwrap_or_default()
    }

    /// On JDK 8, whether the object is gone.
    pub fn is_empty(&self) -> bool {
        STRUCTURES.u64(self.slot()).is_ok_and(|object| object == 0)
    }

    /// # Safety
    /// This is JDK 8, and `object` will be a whole object before the next safepoint.
    pub unsafe fn aim_at(&self, object: Address) {
        // SAFETY: there a handle is a plain pointer to the object, which has no barrier.
        unsafe { (self.slot().0 as *mut u64).write(object.0) };
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct JavaVm(pub(super) *mut jni_sys::JavaVM);

// SAFETY: JNI lets any thread use the JavaVM.
unsafe impl Send for JavaVm {}
// SAFETY: as above.
unsafe impl Sync for JavaVm {}

/// Detaches the thread when dropped.
pub struct Attached(JavaVm, Jni);

impl JavaVm {
    /// An address in libjvm's code.
    pub fn landmark(self) -> u64 {
        // SAFETY: the table is the JVM's.
        unsafe { (**self.0).v1_4.GetEnv as usize as u64 }
    }

    pub fn current(self) -> Option<Jni> {
        let mut jni = Jni(null_mut());
        // SAFETY: GetEnv, which only looks at the thread's own data.
        let status = unsafe { jni!(self, GetEnv, (&raw mut jni.0).cast(), JNI_VERSION_1_8) };
        (status == JNI_OK).then_some(jni)
    }

    pub fn attach(self) -> Result<Attached> {
        let name = c"tenure".as_ptr().cast_mut();
        let mut arguments = JavaVMAttachArgs { version: JNI_VERSION_1_8, name, group: null_mut() };
        let mut jni = Jni(null_mut());
        let (place, arguments) = ((&raw mut jni.0).cast(), (&raw mut arguments).cast());
        // SAFETY: both places outlive the call, and the name is only read.
        match unsafe { jni!(self, AttachCurrentThreadAsDaemon, place, arguments) } {
            JNI_OK => Ok(Attached(self, jni)),
            _ => Err("the JVM accepts no new thread: it is exiting, or its heap is full".into()),
        }
    }
}

impl Attached {
    pub fn jni(&self) -> Jni {
        self.1
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        // SAFETY: DetachCurrentThread, on the thread that attached.
        unsafe { jni!(self.0, DetachCurrentThread) };
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jni(pub(super) *mut JNIEnv);

impl Jni {
    pub fn address(self) -> Address {
        Address(self.0 as u64)
    }

    /// Keeps `-Xcheck:jni` from blaming our next call for a check that our caller still owes.
    pub fn check_exception(self) {
        // SAFETY: ExceptionCheck.
        unsafe { jni!(self, ExceptionCheck) };
    }

    pub(super) fn clear_exception(self) {
        // SAFETY: ExceptionClear.
        unsafe { jni!(self, ExceptionClear) }
    }

    pub fn delete_local(self, object: Object) {
        if !object.0.is_null() {
            // SAFETY: DeleteLocalRef.
            unsafe { jni!(self, DeleteLocalRef, object.0) }
        }
    }

    /// Runs `work`, then deletes the local references that it made.
    pub fn with_local_frame<T>(self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        // Enough that `-Xcheck:jni` is silent about a reference per thread.
        const CAPACITY: i32 = 65_000;
        // SAFETY: PushLocalFrame and PopLocalFrame, in a pair.
        unsafe {
            if jni!(self, PushLocalFrame, CAPACITY) != JNI_OK {
                self.clear_exception();
                return None;
            }
            let result = work();
            jni!(self, PopLocalFrame, null_mut());
            result
        }
    }

    pub fn new_weak(self, object: Object) -> Option<Weak> {
        // SAFETY: NewWeakGlobalRef.
        match unsafe { jni!(self, NewWeakGlobalRef, object.0) as usize } {
            0 => {
                self.clear_exception();
                None
            }
            handle => Some(Weak(handle)),
        }
    }

    /// Weak references to an object that never dies.
    pub fn new_spare_weaks(self, count: usize) -> Vec<Weak> {
        let Some(class) = self.thread_class() else { return Vec::new() };
        let weaks = (0..count).filter_map(|_| self.new_weak(class)).collect();
        self.delete_local(class);
        weaks
    }

    /// A local reference to what any kind of reference holds. None once that is collected.
    pub fn new_local(self, reference: Object) -> Option<Object> {
        // SAFETY: NewLocalRef.
        Some(unsafe { Object(jni!(self, NewLocalRef, reference.0)) }).filter(|it| !it.0.is_null())
    }

    pub fn strengthen(self, weak: &Weak) -> Option<Object> {
        self.new_local(Object(weak.0 as _))
    }

    /// `object` is not null. A pending exception, which is the application's, stays.
    pub fn local_class(self, object: Object) -> Object {
        // SAFETY: GetObjectClass.
        unsafe { Object(jni!(self, GetObjectClass, object.0)) }
    }

    pub fn array_length(self, array: Object) -> u64 {
        // SAFETY: GetArrayLength.
        unsafe { jni!(self, GetArrayLength, array.0) as u64 }
    }

    pub fn string_length(self, string: Object) -> u64 {
        // SAFETY: GetStringLength.
        unsafe { jni!(self, GetStringLength, string.0) as u64 }
    }

    pub fn is_cleared(self, weak: &Weak) -> bool {
        // SAFETY: IsSameObject.
        unsafe { jni!(self, IsSameObject, weak.0 as jobject, null_mut()) }
    }

    pub fn delete_weak(self, weak: Weak) {
        // SAFETY: DeleteWeakGlobalRef.
        unsafe { jni!(self, DeleteWeakGlobalRef, weak.0 as jobject) }
    }

    pub fn is_virtual_thread(self, java: u32, thread: Object) -> bool {
        // SAFETY: IsVirtualThread, which the table has since 19.
        java >= 19 && unsafe { ((**self.0).v19.IsVirtualThread)(self.0, thread.0) }
    }

    /// None for a thread that has ended.
    pub fn java_thread_of(self, thread: Object) -> Option<JavaThread> {
        let (class, name, long) = (self.thread_class()?, c"eetop".as_ptr(), c"J".as_ptr());
        // SAFETY: GetFieldID, and GetLongField with that field.
        unsafe {
            let field = jni!(self, GetFieldID, class.0, name, long);
            self.clear_exception();
            self.delete_local(class);
            let address =
                (!field.is_null()).then(|| jni!(self, GetLongField, thread.0, field) as u64);
            Address(address?).non_null().map(JavaThread)
        }
    }

    fn thread_class(self) -> Option<Object> {
        // SAFETY: FindClass.
        let class = unsafe { Object(jni!(self, FindClass, c"java/lang/Thread".as_ptr())) };
        self.clear_exception();
        (!class.0.is_null()).then_some(class)
    }
}
