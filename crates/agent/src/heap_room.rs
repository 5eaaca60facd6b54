//! Whether we may allocate: never in a heap that is nearly full, and never more than a small part.

use std::time::{Duration, Instant};

use tenure_vmstructs::{Address, Memory};

use crate::jvm::{Jni, Probed, Vm};

/// We take at most this part of the largest heap.
const OUR_PART: u64 = 64;
/// We stop when only this part is free. It exceeds a survivor space, which counts as free and is not.
const RESERVE_PART: u64 = 8;
const MIN_RESERVE: u64 = 2 << 20;
/// The heap is looked at again after so many of our bytes, or so much time.
const CREDIT: u64 = 16 << 10;
const CREDIT_LIFE: Duration = Duration::from_millis(2);

pub struct HeapRoom {
    vm: &'static Vm,
    largest_heap: u64,
    taken: u64,
    credit: u64,
    looked: Instant,
    failed: bool,
}

impl HeapRoom {
    pub fn new(vm: &'static Vm, jni: Jni) -> Option<HeapRoom> {
        let [largest_heap] = ask_runtime(jni, ["maxMemory"])?;
        Some(HeapRoom {
            vm,
            largest_heap,
            taken: 0,
            credit: 0,
            looked: Instant::now() - CREDIT_LIFE,
            failed: false,
        })
    }

    /// The last bytes of the heap, which the application allocates while we may not.
    pub fn reserve(&self) -> u64 {
        self.largest_heap / RESERVE_PART + MIN_RESERVE
    }

    pub fn budget(&self) -> u64 {
        self.largest_heap / OUR_PART
    }

    pub fn is_tight(&mut self, jni: Jni) -> bool {
        if self.looked.elapsed() >= CREDIT_LIFE {
            let free = self.used(jni).map_or(0, |used| self.largest_heap.saturating_sub(used));
            self.credit = if free > self.reserve() { CREDIT } else { 0 };
            self.looked = Instant::now();
        }
        self.credit == 0
    }

    /// Runs an allocation if there is room. After one has failed, there never is.
    pub fn spend(
        &mut self,
        jni: Jni,
        bytes: u64,
        allocate: impl FnOnce() -> Option<()>,
    ) -> Option<()> {
        if self.failed || self.taken + bytes > self.budget() || self.is_tight(jni) {
            return None;
        }
        self.failed = allocate().is_none();
        self.taken += bytes;
        self.credit = self.credit.saturating_sub(bytes);
        if self.credit == 0 {
            self.looked -= CREDIT_LIFE;
        }
        (!self.failed).then_some(())
    }

    /// What is left of the budget.
    pub fn left(&self) -> u64 {
        self.budget() - self.taken
    }

    pub fn give_back(&mut self, bytes: u64) {
        self.taken -= bytes;
    }

    pub fn used(&self, jni: Jni) -> Option<u64> {
        let [total, free] = ask_runtime(jni, ["totalMemory", "freeMemory"])?;
        let regions = (self.vm.collector == "G1").then(|| old_regions(self.vm).ok()).flatten();
        Some(total.saturating_sub(free).max(regions.unwrap_or(0)))
    }
}

fn ask_runtime<const N: usize>(jni: Jni, methods: [&str; N]) -> Option<[u64; N]> {
    jni.with_local_frame(|| {
        let class = jni.find_class(c"java/lang/Runtime")?;
        let runtime = jni.call_static(class, "getRuntime", "()Ljava/lang/Runtime;")?;
        let answers =
            methods.iter().map(|name| jni.call_long(runtime, jni.method(class, name, "()J")?));
        answers.collect::<Option<Vec<_>>>()?.try_into().ok()
    })
}

/// The bytes of G1's old and humongous regions. `Runtime` counts their unusable tails as free, and
/// those can be half of a full heap.
fn old_regions(vm: &Vm) -> tenure_vmstructs::Result<u64> {
    let tables = &vm.tables;
    let heap = Probed::default().pointer(tables.address("Universe::_collectedHeap")?)?;
    let length = tables
        .offset_of_any(&["G1HeapRegionSetBase::_length", "HeapRegionSetBase::_length"])
        .or_else(|_| {
            let count = tables.offset("HeapRegionSetBase::_count")?;
            tables.offset("HeapRegionSetCount::_length").map(|length| count + length)
        })?;
    let regions = |set: Address| Probed::default().u32(set + length).map(u64::from);
    let old = regions(heap + tables.offset("G1CollectedHeap::_old_set")?)?;
    let humongous = regions(heap + tables.offset("G1CollectedHeap::_humongous_set")?)?;
    let size = tables.address_of_any(&["G1HeapRegion::GrainBytes", "HeapRegion::GrainBytes"])?;
    Ok((old + humongous) * Probed::default().u64(size)?)
}
