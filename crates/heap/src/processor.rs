//! What depends on the processor. Elsewhere these do nothing special.
#![allow(unsafe_code)]

/// Starts loading an item that will be needed soon. Any index will do.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let item = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(item.cast());
    }
    let _ = item;
}

/// Runs inlined work with the instruction that counts bits, which baseline x86-64 lacks.
#[inline(always)]
pub(crate) fn counting_bits<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "popcnt")]
        fn with_instruction<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has just said that it has the instruction.
        return unsafe { with_instruction(work) };
    }
    work()
}
