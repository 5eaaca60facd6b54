//! A thread's allocation buffer (TLAB), and the values that steer it. Every size here is in bytes.
#![allow(unsafe_code, reason = "writes tuning values of the JVM")]

use tenure_vmstructs::{Address, Memory, Result, Tables};

use super::{JavaThread, STRUCTURES};

const WORD: u64 = 8;

/// Offsets in a thread.
pub struct TlabLayout {
    start: u64,
    top: u64,
    end: u64,
    desired_words: u64,
    waste_limit_words: u64,
    allocated_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Tlab<'a> {
    layout: &'a TlabLayout,
    thread: Address,
}

impl TlabLayout {
    pub fn read(tables: &Tables) -> Result<TlabLayout> {
        let tlab = tables.offset("Thread::_tlab")?;
        let field = |name| tables.offset(name).map(|offset| tlab + offset);
        Ok(TlabLayout {
            start: field("ThreadLocalAllocBuffer::_start")?,
            top: field("ThreadLocalAllocBuffer::_top")?,
            end: field("ThreadLocalAllocBuffer::_end")?,
            desired_words: field("ThreadLocalAllocBuffer::_desired_size")?,
            waste_limit_words: field("ThreadLocalAllocBuffer::_refill_waste_limit")?,
            allocated_bytes: tables.offset("Thread::_allocated_bytes")?,
        })
    }

    pub fn of(&self, thread: JavaThread) -> Tlab<'_> {
        Tlab { layout: self, thread: thread.0 }
    }
}

impl Tlab<'_> {
    /// Whether the object that the thread has just allocated is in its TLAB.
    pub fn holds(self, object: Address, size: u64) -> Option<bool> {
        let start = || self.get(self.layout.start);
        if (start()..self.get(self.layout.top)).contains(&object.0) && start() != 0 {
            Some(true)
        } else {
            // A collection takes the TLAB away, and with it the answer for an object that fits one.
            (start() != 0 || size > self.desired_size()).then_some(false)
        }
    }

    /// All that the thread has allocated so far, in TLABs and outside.
    pub fn allocated_by_thread(self) -> u64 {
        let used = self.get(self.layout.top).saturating_sub(self.get(self.layout.start));
        self.get(self.layout.allocated_bytes) + used
    }

    /// What the thread can allocate before it has to call into the JVM.
    pub fn free(self) -> u64 {
        self.get(self.layout.end).saturating_sub(self.get(self.layout.top))
    }

    /// How much larger the next TLAB will be than its first object.
    pub fn desired_size(self) -> u64 {
        self.get(self.layout.desired_words) * WORD
    }

    /// # Safety
    /// The thread is the current one, and inside the JVM. `size` is a multiple of the alignment of
    /// objects, and no more than the JVM desired itself.
    pub unsafe fn set_desired_size(self, size: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.set(self.layout.desired_words, size / WORD) }
    }

    /// If an object does not fit, the JVM replaces a TLAB that has at most this much free.
    ///
    /// # Safety
    /// The thread is the current one, and inside the JVM. When it leaves, the limit must be less
    /// than a new TLAB has free, or C1's code would take one TLAB after another.
    pub unsafe fn set_waste_limit(self, size: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.set(self.layout.waste_limit_words, size / WORD) }
    }

    /// Makes the thread call into the JVM for the object that goes past `free` more bytes.
    ///
    /// # Safety
    /// The thread is the current one, and inside the JVM. This is JDK 11 or later, which keeps the
    /// true end of a TLAB in another field.
    pub unsafe fn limit_free(self, free: u64) {
        if free < self.free() {
            // SAFETY: the JVM's own sampler lowers the end in the same way.
            unsafe { self.set(self.layout.end, self.get(self.layout.top) + free / WORD * WORD) }
        }
    }

    fn get(self, offset: u64) -> u64 {
        STRUCTURES.u64(self.thread + offset).unwrap_or_default()
    }

    unsafe fn set(self, offset: u64, value: u64) {
        // SAFETY: no collection runs while the thread is inside the JVM, so the field is ours.
        unsafe { ((self.thread + offset).0 as *mut u64).write(value) }
    }
}
