//! The few JNI functions that we use, by their slots in the JNI specification.
//!
//! Values of these types come only from the JVM, and stay on the thread and in the call that got them.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use tenure_vmstructs::{Address, Memory};

use super::{JavaThread, Own};
use crate::Result;

const JNI_1_8: i32 = 0x1_0008;

/// A local reference, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(pub(super) *mut c_void);

impl Object {
    pub const NULL: Object = Object(null_mut());

    /// The reference itself, as a number.
    pub fn handle(self) -> u64 {
        self.0 as u64
    }

    /// Where the object is right now. Only compare it: a collection may move the object.
    pub fn address(self) -> Address {
        Own.pointer(Address(self.0 as u64)).unwrap_or_default()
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
        Own.pointer(self.slot()).unwrap_or_default()
    }

    /// On JDK 8, whether the object is gone.
    pub fn is_empty(&self) -> bool {
        Own.u64(self.slot()).is_ok_and(|object| object == 0)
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
pub struct JavaVm(pub(super) *const *const usize);

// SAFETY: JNI lets any thread use the JavaVM.
unsafe impl Send for JavaVm {}
// SAFETY: as above.
unsafe impl Sync for JavaVm {}

/// Detaches the thread when dropped.
pub struct Attached(JavaVm, Jni);

impl JavaVm {
    /// An address in libjvm's code.
    pub fn landmark(self) -> u64 {
        // SAFETY: the slot of GetEnv.
        unsafe { *(*self.0).add(6) as u64 }
    }

    pub fn current(self) -> Option<Jni> {
        let mut jni = Jni(null());
        // SAFETY: GetEnv, which only looks at the thread's own data.
        (unsafe { call!(self.0, 6, &mut jni => *mut Jni, JNI_1_8 => i32; i32) } == 0).then_some(jni)
    }

    pub fn attach(self) -> Result<Attached> {
        #[repr(C)]
        struct Arguments(i32, *const c_char, Object);
        let arguments = Arguments(JNI_1_8, c"tenure".as_ptr(), Object::NULL);
        let mut jni = Jni(null());
        // SAFETY: AttachCurrentThreadAsDaemon.
        match unsafe { call!(self.0, 7, &mut jni => *mut Jni, &arguments => *const Arguments; i32) }
        {
            0 => Ok(Attached(self, jni)),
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
        unsafe { call!(self.0.0, 5; i32) };
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jni(pub(super) *const *const usize);

impl Jni {
    pub fn address(self) -> Address {
        Address(self.0 as u64)
    }

    /// Keeps `-Xcheck:jni` from blaming our next call for a check that our caller still owes.
    pub fn check_exception(self) {
        // SAFETY: ExceptionCheck.
        unsafe { call!(self.0, 228; u8) };
    }

    pub(super) fn clear_exception(self) {
        // SAFETY: ExceptionClear.
        unsafe { call!(self.0, 17; ()) }
    }

    pub fn delete_local(self, object: Object) {
        if !object.0.is_null() {
            // SAFETY: DeleteLocalRef.
            unsafe { call!(self.0, 23, object => Object; ()) }
        }
    }

    /// Runs `work`, then deletes the local references that it made.
    pub fn with_local_frame<T>(self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        // Enough that `-Xcheck:jni` is silent about a reference per thread.
        const CAPACITY: i32 = 65_000;
        // SAFETY: PushLocalFrame and PopLocalFrame, in a pair.
        unsafe {
            if call!(self.0, 19, CAPACITY => i32; i32) != 0 {
                self.clear_exception();
                return None;
            }
            let result = work();
            call!(self.0, 20, Object::NULL => Object; Object);
            result
        }
    }

    pub fn new_weak(self, object: Object) -> Option<Weak> {
        // SAFETY: NewWeakGlobalRef.
        match unsafe { call!(self.0, 226, object => Object; usize) } {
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
        Some(unsafe { call!(self.0, 25, reference => Object; Object) }).filter(|it| !it.0.is_null())
    }

    pub fn strengthen(self, weak: &Weak) -> Option<Object> {
        self.new_local(Object(weak.0 as _))
    }

    /// `object` is not null. A pending exception, which is the application's, stays.
    pub fn local_class(self, object: Object) -> Object {
        // SAFETY: GetObjectClass.
        unsafe { call!(self.0, 31, object => Object; Object) }
    }

    pub fn array_length(self, array: Object) -> u64 {
        // SAFETY: GetArrayLength.
        unsafe { call!(self.0, 171, array => Object; u32) }.into()
    }

    pub fn string_length(self, string: Object) -> u64 {
        // SAFETY: GetStringLength.
        unsafe { call!(self.0, 164, string => Object; u32) }.into()
    }

    pub fn is_cleared(self, weak: &Weak) -> bool {
        // SAFETY: IsSameObject.
        unsafe { call!(self.0, 24, weak.0 => usize, Object::NULL => Object; u8) != 0 }
    }

    pub fn delete_weak(self, weak: Weak) {
        // SAFETY: DeleteWeakGlobalRef.
        unsafe { call!(self.0, 227, weak.0 => usize; ()) }
    }

    pub fn is_virtual_thread(self, java: u32, thread: Object) -> bool {
        // SAFETY: IsVirtualThread, which the table has since 19.
        java >= 19 && unsafe { call!(self.0, 234, thread => Object; u8) != 0 }
    }

    /// None for a thread that has ended.
    pub fn java_thread_of(self, thread: Object) -> Option<JavaThread> {
        let (class, name, long) = (self.thread_class()?, c"eetop".as_ptr(), c"J".as_ptr());
        // SAFETY: GetFieldID, and GetLongField with that field.
        unsafe {
            let field = call!(self.0, 94, class => Object, name => *const c_char, long => *const c_char; usize);
            self.clear_exception();
            self.delete_local(class);
            let address =
                (field != 0).then(|| call!(self.0, 101, thread => Object, field => usize; u64));
            Address(address?).non_null().map(JavaThread)
        }
    }

    fn thread_class(self) -> Option<Object> {
        // SAFETY: FindClass.
        let class =
            unsafe { call!(self.0, 6, c"java/lang/Thread".as_ptr() => *const c_char; Object) };
        self.clear_exception();
        (!class.0.is_null()).then_some(class)
    }
}
