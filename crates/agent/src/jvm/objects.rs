//! The JNI functions that make and change Java objects. None leaves an exception pending.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]

use std::ffi::{CStr, CString, c_char};

use super::{Jni, Object, Weak};

/// A `jfieldID`. Its class is the boot loader's, so it never goes stale.
#[derive(Clone, Copy)]
pub struct Field(usize);

impl Field {
    /// Where a field of an instance lies in it. HotSpot keeps two bits of flags below the offset.
    pub fn offset(self) -> u64 {
        self.0 as u64 >> 2
    }
}

/// A `jmethodID`, likewise.
#[derive(Clone, Copy)]
pub struct Method(usize);

type Text = *const c_char;

/// Callers pair each id with an object of its class, and with the accessor of its type.
impl Jni {
    fn made(self, object: Object) -> Option<Object> {
        self.clear_exception();
        (!object.0.is_null()).then_some(object)
    }

    /// Whether the call before it threw nothing.
    fn went_well(self) -> bool {
        // SAFETY: ExceptionCheck.
        let threw = unsafe { call!(self.0, 228; u8) != 0 };
        self.clear_exception();
        !threw
    }

    pub fn find_class(self, name: &CStr) -> Option<Object> {
        // SAFETY: FindClass.
        self.made(unsafe { call!(self.0, 6, name.as_ptr() => Text; Object) })
    }

    pub fn define_boot_class(self, file: &[u8]) -> Option<Object> {
        // SAFETY: DefineClass, which takes the name from the file.
        self.made(unsafe {
            call!(self.0, 5, std::ptr::null() => Text, Object::NULL => Object,
                file.as_ptr() => *const u8, file.len() as i32 => i32; Object)
        })
    }

    fn member(self, slot: usize, class: Object, name: &str, signature: &str) -> Option<usize> {
        let (name, signature) = (CString::new(name).ok()?, CString::new(signature).ok()?);
        // SAFETY: the four functions that look up a member have one signature.
        let id = unsafe {
            call!(self.0, slot, class => Object, name.as_ptr() => Text, signature.as_ptr() => Text; usize)
        };
        self.went_well().then_some(id)
    }

    pub fn field(self, class: Object, name: &str, signature: &str) -> Option<Field> {
        self.member(94, class, name, signature).map(Field)
    }

    pub fn static_field(self, class: Object, name: &str, signature: &str) -> Option<Field> {
        self.member(144, class, name, signature).map(Field)
    }

    pub fn method(self, class: Object, name: &str, signature: &str) -> Option<Method> {
        self.member(33, class, name, signature).map(Method)
    }

    /// Calls a static method without arguments, which returns an object.
    pub fn call_static(self, class: Object, name: &str, signature: &str) -> Option<Object> {
        let method = self.member(113, class, name, signature)?;
        // SAFETY: CallStaticObjectMethodA.
        let result =
            unsafe { call!(self.0, 116, class => Object, method => usize, 0 => usize; Object) };
        self.went_well().then_some(result)
    }

    /// Calls a method without arguments, which returns a `long`.
    pub fn call_long(self, object: Object, method: Method) -> Option<u64> {
        // SAFETY: CallLongMethodA.
        let result =
            unsafe { call!(self.0, 54, object => Object, method.0 => usize, 0 => usize; u64) };
        self.went_well().then_some(result)
    }

    /// An instance on which no constructor has run.
    pub fn allocate(self, class: Object) -> Option<Object> {
        // SAFETY: AllocObject.
        self.made(unsafe { call!(self.0, 27, class => Object; Object) })
    }

    /// Runs a constructor of `class` that takes two objects, with two nulls.
    pub fn construct(self, object: Object, class: Object, constructor: Method) -> Option<()> {
        let nulls = [Object::NULL; 2];
        // SAFETY: CallNonvirtualVoidMethodA.
        unsafe {
            call!(self.0, 93, object => Object, class => Object, constructor.0 => usize,
                nulls.as_ptr() => *const Object; ());
        }
        self.went_well().then_some(())
    }

    pub fn new_array(self, element: Object, length: usize) -> Option<Object> {
        // SAFETY: NewObjectArray.
        self.made(unsafe {
            call!(self.0, 172, length as i32 => i32, element => Object, Object::NULL => Object; Object)
        })
    }

    pub fn element(self, array: Object, index: usize) -> Option<Object> {
        // SAFETY: GetObjectArrayElement, which checks the index.
        self.made(unsafe { call!(self.0, 173, array => Object, index as i32 => i32; Object) })
    }

    pub fn set_element(self, array: Object, index: usize, value: Object) {
        // SAFETY: SetObjectArrayElement, which checks the index and the type.
        unsafe { call!(self.0, 174, array => Object, index as i32 => i32, value => Object; ()) };
        self.clear_exception();
    }

    pub fn set_long(self, object: Object, field: Field, value: u64) {
        // SAFETY: SetLongField.
        unsafe { call!(self.0, 110, object => Object, field.0 => usize, value => u64; ()) }
    }

    /// No local reference is made, so the object is never a root of ours.
    pub fn set_from_weak(self, object: Object, field: Field, value: &Weak) {
        // SAFETY: SetObjectField, which takes a reference of any kind.
        unsafe { call!(self.0, 104, object => Object, field.0 => usize, value.0 => usize; ()) }
    }

    pub fn static_object(self, class: Object, field: Field) -> Option<Object> {
        // SAFETY: GetStaticObjectField.
        self.made(unsafe { call!(self.0, 145, class => Object, field.0 => usize; Object) })
    }

    pub fn set_static_object(self, class: Object, field: Field, value: Object) {
        // SAFETY: SetStaticObjectField.
        unsafe { call!(self.0, 154, class => Object, field.0 => usize, value => Object; ()) }
    }

    pub fn set_static_long(self, class: Object, field: Field, value: u64) {
        // SAFETY: SetStaticLongField.
        unsafe { call!(self.0, 160, class => Object, field.0 => usize, value => u64; ()) }
    }
}
