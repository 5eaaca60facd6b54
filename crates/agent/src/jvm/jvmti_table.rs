//! The JVMTI functions that we use, each with its number and its signature as in `jvmti.h`.
//!
//! No crate has these without a build step. A test checks the numbers against the header of each JDK.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]
#![allow(non_snake_case, reason = "the names are the specification's")]

use std::ffi::{c_char, c_void};

use super::Object;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jvmti(pub(super) *const *const usize);

// SAFETY: a JVMTI environment works across threads.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

#[derive(Debug)]
pub(super) struct Failed {
    pub function: &'static str,
    pub code: u32,
}

impl std::fmt::Display for Failed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "JVMTI's {} failed with error {}", self.function, self.code)
    }
}

impl std::error::Error for Failed {}

pub(super) type Status = Result<(), Failed>;

/// A frame of the current thread, which keeps its method loaded.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct JavaFrame {
    pub(super) method: MethodId,
    pub(super) location: i64,
}

#[repr(C)]
pub(super) struct ThreadInfo {
    pub name: *mut u8,
    pub priority: i32,
    pub is_daemon: bool,
    /// Local references to its group and its context class loader.
    pub references: [Object; 2],
}

#[repr(C)]
pub(super) struct LineNumber {
    pub start: i64,
    pub line: u32,
}

type MethodId = usize;
type Capabilities = *const u128;
/// Where the JVM puts a string that it has allocated.
type OutString = *mut *mut u8;
/// An array of pointers to functions.
type Functions = *const *const ();

macro_rules! functions {
    ($($number:literal $name:ident($($argument:ident: $type:ty),*);)*) => {
        impl Jvmti {$(
            pub(super) unsafe fn $name(self $(, $argument: $type)*) -> Status {
                // SAFETY: the table has this function at this number, counted from 1.
                let code = unsafe {
                    type Function = unsafe extern "C" fn(Jvmti $(, $type)*) -> u32;
                    (*(*self.0).add($number - 1).cast::<Function>())(self $(, $argument)*)
                };
                if code == 0 { Ok(()) } else { Err(Failed { function: stringify!($name), code }) }
            }
        )*}
    };
}

functions! {
    2 SetEventNotificationMode(mode: i32, event: i32, thread: Object);
    4 GetAllThreads(count: *mut i32, threads: *mut *mut Object);
    9 GetThreadInfo(thread: Object, info: *mut ThreadInfo);
    18 GetCurrentThread(thread: *mut Object);
    47 Deallocate(memory: *mut usize);
    48 GetClassSignature(class: Object, signature: OutString, generic: OutString);
    50 GetSourceFileName(class: Object, name: OutString);
    58 GetObjectHashCode(object: Object, hash: *mut i32);
    64 GetMethodName(method: MethodId, name: OutString, signature: OutString, generic: OutString);
    65 GetMethodDeclaringClass(method: MethodId, class: *mut Object);
    70 GetLineNumberTable(method: MethodId, count: *mut i32, table: *mut *mut LineNumber);
    78 GetLoadedClasses(count: *mut i32, classes: *mut *mut Object);
    88 GetVersionNumber(version: *mut u32);
    104 GetStackTrace(thread: Object, start: i32, max: i32, frames: *mut JavaFrame, count: *mut u32);
    107 SetTag(object: Object, tag: i64);
    108 ForceGarbageCollection();
    115 FollowReferences(filter: i32, class: Object, start: Object, callbacks: Functions, data: *mut c_void);
    120 SetJNIFunctionTable(table: *const usize);
    121 GetJNIFunctionTable(table: *mut *mut usize);
    122 SetEventCallbacks(callbacks: Functions, size: i32);
    127 DisposeEnvironment();
    131 GetSystemProperty(name: *const c_char, value: OutString);
    142 AddCapabilities(capabilities: Capabilities);
    143 RelinquishCapabilities(capabilities: Capabilities);
    156 SetHeapSamplingInterval(interval: i32);
}
