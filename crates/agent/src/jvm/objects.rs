//! The JNI functions that make and change Java objects. None leaves an exception pending.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};

use jni_sys::{JNIEnv, jclass, jobject, jvalue};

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

/// The functions that look up a field or a method.
type Lookup<Id> =
    unsafe extern "system" fn(*mut JNIEnv, jclass, *const c_char, *const c_char) -> *mut Id;

/// Callers pair each id with an object of its class, and with the accessor of its type.
impl Jni {
    fn made(self, object: jobject) -> Option<Object> {
        self.clear_exception();
        (!object.is_null()).then_some(Object(object))
    }

    /// Whether the call before it threw nothing.
    fn went_well(self) -> bool {
        // SAFETY: ExceptionCheck.
        let threw = unsafe { jni!(self, ExceptionCheck) };
        self.clear_exception();
        !threw
    }

    pub fn find_class(self, name: &CStr) -> Option<Object> {
        // SAFETY: FindClass.
        self.made(unsafe { jni!(self, FindClass, name.as_ptr()) })
    }

    pub fn define_boot_class(self, file: &[u8]) -> Option<Object> {
        // SAFETY: DefineClass, which takes the name from the file.
        self.made(unsafe {
            jni!(self, DefineClass, null(), null_mut(), file.as_ptr().cast(), file.len() as i32)
        })
    }

    fn member<Id>(
        self,
        look_up: fn(&jni_sys::JNINativeInterface__1_4) -> Lookup<Id>,
        class: Object,
        name: &str,
        signature: &str,
    ) -> Option<usize> {
        let (name, signature) = (CString::new(name).ok()?, CString::new(signature).ok()?);
        // SAFETY: the table is the JVM's, and both strings outlive the call.
        let id = unsafe {
            look_up(&(**self.0).v1_4)(self.0, class.0, name.as_ptr(), signature.as_ptr()) as usize
        };
        self.went_well().then_some(id)
    }

    pub fn field(self, class: Object, name: &str, signature: &str) -> Option<Field> {
        self.member(|table| table.GetFieldID, class, name, signature).map(Field)
    }

    pub fn static_field(self, class: Object, name: &str, signature: &str) -> Option<Field> {
        self.member(|table| table.GetStaticFieldID, class, name, signature).map(Field)
    }

    pub fn method(self, class: Object, name: &str, signature: &str) -> Option<Method> {
        self.member(|table| table.GetMethodID, class, name, signature).map(Method)
    }

    /// Calls a static method without arguments, which returns an object.
    pub fn call_static(self, class: Object, name: &str, signature: &str) -> Option<Object> {
        let method = self.member(|table| table.GetStaticMethodID, class, name, signature)?;
        // SAFETY: CallStaticObjectMethodA.
        let result =
            unsafe { Object(jni!(self, CallStaticObjectMethodA, class.0, method as _, null())) };
        self.went_well().then_some(result)
    }

    /// Calls a method without arguments, which returns a `long`.
    pub fn call_long(self, object: Object, method: Method) -> Option<u64> {
        // SAFETY: CallLongMethodA.
        let result = unsafe { jni!(self, CallLongMethodA, object.0, method.0 as _, null()) as u64 };
        self.went_well().then_some(result)
    }

    /// An instance on which no constructor has run.
    pub fn allocate(self, class: Object) -> Option<Object> {
        // SAFETY: AllocObject.
        self.made(unsafe { jni!(self, AllocObject, class.0) })
    }

    /// Runs a constructor of `class` that takes two objects, with two nulls.
    pub fn construct(self, object: Object, class: Object, constructor: Method) -> Option<()> {
        let nulls = [jvalue { l: null_mut() }; 2];
        // SAFETY: CallNonvirtualVoidMethodA.
        unsafe {
            jni!(
                self,
                CallNonvirtualVoidMethodA,
                object.0,
                class.0,
                constructor.0 as _,
                nulls.as_ptr()
            );
        }
        self.went_well().then_some(())
    }

    pub fn new_array(self, element: Object, length: usize) -> Option<Object> {
        // SAFETY: NewObjectArray.
        self.made(unsafe { jni!(self, NewObjectArray, length as i32, element.0, null_mut()) })
    }

    pub fn element(self, array: Object, index: usize) -> Option<Object> {
        // SAFETY: GetObjectArrayElement, which checks the index.
        self.made(unsafe { jni!(self, GetObjectArrayElement, array.0, index as i32) })
    }

    pub fn set_element(self, array: Object, index: usize, value: Object) {
        // SAFETY: SetObjectArrayElement, which checks the index and the type.
        unsafe { jni!(self, SetObjectArrayElement, array.0, index as i32, value.0) };
        self.clear_exception();
    }

    pub fn set_long(self, object: Object, field: Field, value: u64) {
        // SAFETY: SetLongField.
        unsafe { jni!(self, SetLongField, object.0, field.0 as _, value as i64) }
    }

    /// No local reference is made, so the object is never a root of ours.
    pub fn set_from_weak(self, object: Object, field: Field, value: &Weak) {
        // SAFETY: SetObjectField, which takes a reference of any kind.
        unsafe { jni!(self, SetObjectField, object.0, field.0 as _, value.0 as jobject) }
    }

    pub fn static_object(self, class: Object, field: Field) -> Option<Object> {
        // SAFETY: GetStaticObjectField.
        self.made(unsafe { jni!(self, GetStaticObjectField, class.0, field.0 as _) })
    }

    pub fn set_static_object(self, class: Object, field: Field, value: Object) {
        // SAFETY: SetStaticObjectField.
        unsafe { jni!(self, SetStaticObjectField, class.0, field.0 as _, value.0) }
    }

    pub fn set_static_long(self, class: Object, field: Field, value: u64) {
        // SAFETY: SetStaticLongField.
        unsafe { jni!(self, SetStaticLongField, class.0, field.0 as _, value as i64) }
    }
}
