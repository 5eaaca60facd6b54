//! Visits the roots of the heap, at a safepoint.
#![allow(unsafe_code, reason = "calls the JVM through its function tables, and is called back")]

use std::ffi::c_void;
use std::ptr::null;

use super::{Jvmti, Object, interfaces};
use crate::{Result, guarded};

const TAG_OBJECTS: u128 = 1;

/// A `jvmtiHeapReferenceKind`. HotSpot reports threads and their stacks, then JNI's global
/// references, then the system classes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kind(i32);

impl Kind {
    pub const JNI_GLOBAL: Kind = Kind(21);
    pub const SYSTEM_CLASS: Kind = Kind(22);
}

pub struct Reference {
    pub kind: Kind,
    pub class_tag: i64,
}

/// End a walk with `Abort` while it is among the roots. Up to JDK 17, one that gets past them
/// holds the JVM for a pass over the whole heap.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Visit {
    /// On to the next root, without following this one.
    Next = 0,
    Abort = 0x8000,
}

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Filter {
    /// From JDK 16 on, this deoptimizes the frames that hold scalar-replaced objects.
    Everything = 0,
    Tagged = 0x8,
}

type Visitor<'a> = &'a mut (dyn FnMut(Reference) -> Visit + Send);

/// A JVMTI environment of its own, whose tags go with it. Only attached threads may use or drop it.
pub struct Tags(Jvmti);

impl Tags {
    pub fn new() -> Result<Tags> {
        let tags = Tags(Jvmti::new(interfaces()?.0)?);
        // SAFETY: AddCapabilities.
        unsafe { tags.0.AddCapabilities(&TAG_OBJECTS) }?;
        Ok(tags)
    }

    pub fn jvmti(&self) -> Jvmti {
        self.0
    }

    pub fn set(&self, object: Object, tag: i64) -> Result<()> {
        // SAFETY: SetTag.
        Ok(unsafe { self.0.SetTag(object, tag) }?)
    }

    /// `visit` runs on the VM's thread while all Java threads stand still, and may not call the JVM.
    pub fn visit_roots(
        &self,
        filter: Filter,
        mut visit: impl FnMut(Reference) -> Visit + Send,
    ) -> Result<()> {
        let mut callbacks = [null::<()>(); 16];
        callbacks[1] = on_reference as *const ();
        let mut visitor: Visitor = &mut visit;
        // SAFETY: FollowReferences, which calls back only until it returns.
        Ok(unsafe {
            self.0.FollowReferences(
                filter as i32,
                Object::NULL,
                Object::NULL,
                callbacks.as_ptr(),
                (&raw mut visitor).cast(),
            )
        }?)
    }
}

impl Drop for Tags {
    fn drop(&mut self) {
        // SAFETY: DisposeEnvironment, of one that has no events.
        let _ = unsafe { self.0.DisposeEnvironment() };
    }
}

extern "C" fn on_reference(
    kind: Kind,
    _info: *const c_void,
    class_tag: i64,
    _referrer_class_tag: i64,
    _size: i64,
    _tag: *mut i64,
    _referrer_tag: *mut i64,
    _length: i32,
    visitor: &mut Visitor,
) -> Visit {
    guarded(|| visitor(Reference { kind, class_tag })).unwrap_or(Visit::Abort)
}
