//! The one table through which all native code calls JNI.
#![allow(unsafe_code, reason = "calls the JVM through its function tables")]

use super::Jvmti;
use crate::Result;

/// The functions of JDK 8, which every later release keeps in their places.
const SLOTS: usize = 233;

impl Jvmti {
    /// Changes the table for all threads.
    ///
    /// # Safety
    /// `edit` leaves in each slot a function of that slot's signature, which stays loaded.
    pub unsafe fn edit_jni_table(self, edit: impl FnOnce(&mut [usize; SLOTS])) -> Result<()> {
        let mut copy = std::ptr::null_mut();
        // SAFETY: GetJNIFunctionTable, SetJNIFunctionTable and Deallocate, all on the JVM's own copy,
        // whose length varies.
        unsafe {
            self.GetJNIFunctionTable(&mut copy)?;
            edit(&mut *copy.cast());
            let set = self.SetJNIFunctionTable(copy);
            let _ = self.Deallocate(copy);
            Ok(set?)
        }
    }
}
