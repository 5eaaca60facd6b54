//! Follows G1's humongous arrays by their addresses.
//!
//! A young collection frees a humongous array that nothing refers to, and programs with large buffers
//! depend on that. Any reference prevents it, even a weak handle or a phantom reference. So we hold
//! none, and look after each pause whether the array is still in its regions.
#![allow(unsafe_code, reason = "writes an address into a field of one of our own Java objects")]

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tenure_recording::SampleId;
use tenure_vmstructs::{Address, Memory};

use crate::jvm::g1::Regions;
use crate::jvm::{Object, Probed, Vm, Weak};
use crate::lock;

/// What a carried sample has in its field for the address, until we write there. No object has it.
pub const NO_ADDRESS_YET: u64 = 1;
/// From this release on, the last full collection before an `OutOfMemoryError` moves humongous
/// objects (JDK-8191565). We then know them by their identity hashes.
const FIRST_TO_MOVE: u32 = 21;

pub struct HumongousArrays {
    vm: &'static Vm,
    regions: Regions,
    /// A pause takes this lock, so no object moves while it is held outside one.
    state: Mutex<State>,
    pause_ended: Condvar,
}

#[derive(Default)]
struct State {
    arrays: HashMap<SampleId, Array>,
    in_pause: bool,
}

struct Array {
    /// Null once it is freed.
    address: Address,
    size: u64,
    identity: Option<u64>,
    carried: Option<AddressField>,
}

/// The `long` field in which a sample in the Java heap tells a dump where its array is.
pub struct AddressField {
    pub sample: Weak,
    pub offset: u64,
}

impl HumongousArrays {
    /// None unless the collector is G1.
    pub fn new(vm: &'static Vm) -> Option<HumongousArrays> {
        let regions = (vm.collector == "G1").then(|| Regions::read(vm).ok()).flatten()?;
        Some(HumongousArrays { vm, regions, state: Mutex::default(), pause_ended: Condvar::new() })
    }

    pub fn is_humongous(&self, size: u64) -> bool {
        self.regions.is_humongous(size)
    }

    pub fn add(&self, id: SampleId, array: Object, size: u64) {
        if self.vm.java >= FIRST_TO_MOVE {
            self.vm.jvmti.assign_hash(array);
        }
        let mut state = self.outside_pause();
        let address = array.address();
        let identity = self.identity_at(address);
        state.arrays.insert(id, Array { address, size, identity, carried: None });
    }

    /// For an array that this thread is allocating inside JDK 8, so that no pause is under way.
    pub fn add_address(&self, id: SampleId, address: Address, size: u64) {
        lock(&self.state).arrays.insert(id, Array { address, size, identity: None, carried: None });
    }

    /// JDK 8 is allocating an object here. It frees regions in its Cleanup pause without telling us.
    pub fn forget_at(&self, address: Address, size: u64) {
        if self.is_humongous(size) {
            let mut state = lock(&self.state);
            let replaced = state.arrays.values_mut().filter(|array| array.address == address);
            replaced.for_each(|array| array.move_to(Address::default()));
        }
    }

    /// Keeps the array's address in a field from now on, which must hold [`NO_ADDRESS_YET`].
    /// Gives the field back if it cannot.
    pub fn carry(&self, id: SampleId, field: AddressField) -> Result<(), AddressField> {
        let mut state = self.outside_pause();
        let is_right_place = Probed::default().u64(field.place()) == Ok(NO_ADDRESS_YET);
        let Some(array) = state.arrays.get_mut(&id).filter(|_| is_right_place) else {
            return Err(field);
        };
        array.carried = Some(field);
        array.move_to(array.address);
        Ok(())
    }

    pub fn is_freed(&self, id: SampleId) -> bool {
        lock(&self.state).arrays.get(&id).is_none_or(|array| array.address.is_null())
    }

    /// Returns the handle that the caller must delete.
    pub fn remove(&self, id: SampleId) -> Option<Weak> {
        Some(lock(&self.state).arrays.remove(&id)?.carried?.sample)
    }

    pub fn pause_begins(&self) {
        lock(&self.state).in_pause = true;
    }

    /// The JVM still stands, and has not yet reused the regions that it freed.
    pub fn pause_ends(&self) {
        let mut state = lock(&self.state);
        state.in_pause = false;
        self.pause_ended.notify_all();
        if state.arrays.is_empty() {
            return;
        }
        let regions = self.regions.first_regions().into_iter();
        let present: HashMap<_, _> =
            regions.map(|it| (it.bottom, (it.used, self.identity_at(it.bottom)))).collect();
        let by_identity: HashMap<_, _> =
            present.iter().filter_map(|(&at, &(_, identity))| Some((identity?, at))).collect();
        for array in state.arrays.values_mut().filter(|array| !array.address.is_null()) {
            let has_stayed = present.get(&array.address).is_some_and(|&(used, identity)| {
                used.is_none_or(|used| used == array.size)
                    && identity.zip(array.identity).is_none_or(|(found, own)| found == own)
            });
            if !has_stayed {
                let moved_to = array.identity.and_then(|identity| by_identity.get(&identity));
                array.move_to(moved_to.copied().unwrap_or_default());
            }
        }
    }

    /// The part of an object's header that has its hash. None while it is locked, since the hash may
    /// then be elsewhere, and where humongous objects never move.
    fn identity_at(&self, object: Address) -> Option<u64> {
        const LOCK_BITS: u64 = 0b11;
        const UNLOCKED: u64 = 0b01;
        const AGE_AND_LOCK_WIDTH: u32 = 8;
        if self.vm.java < FIRST_TO_MOVE {
            return None;
        }
        let header = Probed::default().u64(object).ok()?;
        (header & LOCK_BITS == UNLOCKED).then_some(header >> AGE_AND_LOCK_WIDTH)
    }

    fn outside_pause(&self) -> MutexGuard<'_, State> {
        let waited = self.pause_ended.wait_while(lock(&self.state), |state| state.in_pause);
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Array {
    /// The caller holds the lock, at the end of a pause or outside one.
    fn move_to(&mut self, address: Address) {
        self.address = address;
        if let Some(field) = self.carried.as_ref().filter(|it| !it.sample.address().is_null()) {
            // SAFETY: `carry` has found our field at this offset, and the object does not move now.
            // A `long` needs no barrier.
            unsafe { (field.place().0 as *mut u64).write_volatile(address.0) };
        }
    }
}

impl AddressField {
    fn place(&self) -> Address {
        self.sample.address() + self.offset
    }
}
