//! On JDK 8, steers the JVM's choice of a new TLAB so that none reaches past the next sampling point.
//!
//! Only two tuning values of the thread are changed, and the JVM does all the rest. A TLAB is never
//! made larger than the JVM wanted it.
#![allow(unsafe_code, reason = "sets tuning values of the JVM")]

use std::cell::Cell;

use tenure_vmstructs::Memory;

use super::points::Decision;
use crate::Result;
use crate::jvm::{Probed, Tlab, Vm};

/// An object larger than this may leave much of a TLAB free, and that is wasted if the next point
/// then falls inside. So after such an object, TLABs start at this size and double with each refill.
const LARGE_OBJECT: u64 = 32 << 10;

thread_local! {
    static MAX_FREE: Cell<u64> = const { Cell::new(u64::MAX) };
}

pub struct RefillRules {
    alignment: u64,
    /// The bytes at the end of a TLAB that the JVM never allocates.
    reserve: u64,
    /// Our TLABs end often, and each one that C1's code then takes unseen should hide little. So a
    /// refill leaves a desired size of one interval behind, until a collection works it out anew.
    limits_later_size: bool,
}

pub struct Refill {
    tlab: Tlab<'static>,
    /// Whether the present TLAB must go, however much it has free.
    is_forced: bool,
    desired_size: u64,
    /// What the thread is left with if it gets a new TLAB.
    later_desired_size: u64,
}

impl RefillRules {
    pub fn read(vm: &Vm, c1_refills_unseen: bool) -> Result<RefillRules> {
        let prefetch =
            vm.tables.address("Abstract_VM_Version::_reserve_for_allocation_prefetch")?;
        let alignment = vm.number("ObjectAlignmentInBytes").map_or(8, u64::from);
        // The JVM keeps room for the header of the `int[]` that fills the rest of a TLAB.
        let filler_header = if vm.is_on("UseCompressedClassPointers") { 16 } else { 24 };
        let reserve = (u64::from(Probed::default().u32(prefetch)?) * 8).max(filler_header);
        Ok(RefillRules {
            alignment,
            reserve: reserve.next_multiple_of(alignment),
            limits_later_size: c1_refills_unseen && vm.is_on("ResizeTLAB"),
        })
    }

    fn align_down(&self, size: u64) -> u64 {
        size - size % self.alignment
    }
}

impl Refill {
    /// For an object of `size` bytes that does not fit the TLAB.
    pub fn plan(
        rules: &RefillRules,
        tlab: Tlab<'static>,
        size: u64,
        interval: u32,
        decision: &Decision,
    ) -> Refill {
        let max_free =
            if size > LARGE_OBJECT { LARGE_OBJECT } else { MAX_FREE.get().saturating_mul(2) };
        MAX_FREE.set(max_free);
        let own_size = tlab.desired_size();
        let free = rules.align_down(decision.to_next_point.min(max_free));
        // A small object does not fit only because we ended the TLAB there, so it gets the next one.
        let is_small = size <= LARGE_OBJECT.min(own_size / 16);
        Refill {
            tlab,
            is_forced: tlab.free() > decision.to_next_point || decision.is_sampled && is_small,
            desired_size: own_size.min(free + rules.reserve),
            later_desired_size: match rules.limits_later_size {
                true => own_size.min(rules.align_down(interval.into())),
                false => own_size,
            },
        }
    }

    /// Returns what `allocate` does: the first object of a new TLAB, or null.
    ///
    /// # Safety
    /// The TLAB is the current thread's, and `allocate` is the JVM's function for its overflow.
    pub unsafe fn run(self, allocate: impl FnOnce() -> u64) -> u64 {
        let (tlab, own_size) = (self.tlab, self.tlab.desired_size());
        // SAFETY: the caller's promise. The sizes are aligned, and at most the JVM's own. A new TLAB
        // comes with a new waste limit, and otherwise we lower it here.
        unsafe {
            tlab.set_desired_size(self.desired_size);
            if self.is_forced {
                tlab.set_waste_limit(u64::MAX);
            }
            let object = allocate();
            if self.is_forced && object == 0 {
                tlab.set_waste_limit(0);
            }
            // G1 may have collected meanwhile, and chosen a new size.
            if tlab.desired_size() == self.desired_size {
                tlab.set_desired_size(if object == 0 { own_size } else { self.later_desired_size });
            }
            object
        }
    }
}
