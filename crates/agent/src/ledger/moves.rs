//! Follows the addresses of a few objects that global references hold.

use std::sync::{Arc, Mutex};

use tenure_recording::{Moves, StackId, WatchId};
use tenure_vmstructs::Address;

use crate::context::Context;
use crate::jvm::{Jni, Object, Vm, Weak};
use crate::lock;

const MAX_AT_ONCE: usize = 128;
const MAX_OF_A_STACK: usize = 2;
/// In a whole recording.
const MAX_TOLD: usize = 1024;

pub struct Watchlist {
    vm: &'static Vm,
    /// A pause takes this lock.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watched: Vec<Watched>,
    last_id: u64,
    told: usize,
    closed: bool,
}

struct Watched {
    /// The application's reference, until it is deleted.
    handle: Option<u64>,
    /// Ours, which only the recording's thread deletes.
    weak: Arc<Weak>,
    address: Address,
    first_collection: u64,
    record: Moves,
    collections_told: u64,
}

impl Watchlist {
    pub fn new(vm: &'static Vm) -> Watchlist {
        Watchlist { vm, state: Mutex::default() }
    }

    /// `object` is a local reference to what `handle` holds.
    pub fn offer(&self, context: &Context, jni: Jni, handle: u64, object: Object, record: Moves) {
        if !lock(&self.state).wants(record.stack) {
            return;
        }
        let Some(weak) = jni.new_weak(object) else { return };
        let mut state = lock(&self.state);
        if !state.wants(record.stack) {
            drop(state);
            return jni.delete_weak(weak);
        }
        state.last_id += 1;
        let record = Moves { id: WatchId(state.last_id), ..record };
        state.watched.push(Watched {
            handle: Some(handle),
            // The count first: a collection that moves the object between the two still counts.
            first_collection: context.collections(),
            address: self.place(object),
            weak: Arc::new(weak),
            record,
            collections_told: 0,
        });
    }

    pub fn end(&self, handle: u64) {
        let mut state = lock(&self.state);
        let watched = state.watched.iter_mut().find(|watched| watched.handle == Some(handle));
        watched.into_iter().for_each(|watched| watched.handle = None);
    }

    /// Sees every move of a collector that moves only in its pauses.
    pub fn after_pause(&self, context: &Context) {
        if !self.vm.collects_concurrently() {
            for watched in &mut lock(&self.state).watched {
                watched.see(watched.weak.address(), context.collections());
            }
        }
    }

    pub fn tend(&self, context: &Context, jni: Jni, last: bool) {
        if self.vm.collects_concurrently() {
            self.look(context, jni);
        }
        let mut state = lock(&self.state);
        let (mut records, mut first_told) = (Vec::new(), 0);
        for watched in &mut state.watched {
            // At each doubling, and at the end.
            let (now, told) = (watched.record.collections, watched.collections_told);
            if now > told && (now >= 2 * told || last || watched.handle.is_none()) {
                first_told += usize::from(told == 0);
                watched.collections_told = now;
                records.push(watched.record.clone());
            }
        }
        state.told += first_told;
        let ended: Vec<_> = state.watched.extract_if(.., |it| it.handle.is_none()).collect();
        drop(state);
        records.into_iter().for_each(|record| context.journal().write(record));
        release(jni, ended);
    }

    pub fn close(&self, jni: Jni) {
        let mut state = lock(&self.state);
        state.closed = true;
        let watched = std::mem::take(&mut state.watched);
        drop(state);
        release(jni, watched);
    }

    /// Only a local reference has been through a concurrent collector's barriers.
    fn look(&self, context: &Context, jni: Jni) {
        let weaks: Vec<_> =
            lock(&self.state).watched.iter().map(|it| Arc::clone(&it.weak)).collect();
        for (index, weak) in weaks.iter().enumerate() {
            let Some(object) = jni.strengthen(weak) else { continue };
            let address = self.place(object);
            jni.delete_local(object);
            // Other threads only add to the end.
            lock(&self.state).watched[index].see(address, context.collections());
        }
    }

    fn place(&self, object: Object) -> Address {
        let address = object.address();
        match address.0.checked_ilog2() {
            // The highest bit tells which of ZGC's views of the heap this is.
            Some(view) if self.vm.collector == "ZGC" => Address(address.0 & !(1 << view)),
            _ => address,
        }
    }
}

impl State {
    fn wants(&self, stack: StackId) -> bool {
        let alike = self.watched.iter().filter(|watched| watched.record.stack == stack);
        let has_room = self.watched.len() < MAX_AT_ONCE && self.told < MAX_TOLD;
        !self.closed && has_room && alike.count() < MAX_OF_A_STACK
    }
}

impl Watched {
    fn see(&mut self, address: Address, collections: u64) {
        if self.handle.is_some() && !address.is_null() {
            self.record.moves +=
                u64::from(std::mem::replace(&mut self.address, address) != address);
            // It may have begun its life in the midst of the collection that moved it.
            let begun = collections.saturating_sub(self.first_collection);
            self.record.collections = begun.max(self.record.moves);
        }
    }
}

fn release(jni: Jni, watched: Vec<Watched>) {
    let weaks = watched.into_iter().filter_map(|watched| Arc::into_inner(watched.weak));
    weaks.for_each(|weak| jni.delete_weak(weak));
}
