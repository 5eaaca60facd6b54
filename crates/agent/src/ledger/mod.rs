//! What native code holds through JNI: references, copies and critical sections.

mod hooks;
mod moves;
mod older;
mod outstanding;
mod pins;

use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tenure_recording::{ClassId, HoldKind, LedgerTotals, Moves, Note, StackId};

use crate::active::Active;
use crate::jvm::{Jni, Object, Vm};
use crate::session::Session;
use crate::{Result, lock};
use moves::Watchlist;
use outstanding::{Outstanding, Owner};
use pins::Pins;

pub static ACTIVE: Active<(Arc<Session>, Arc<JniLedger>)> = Active::new();

const MAX_REFERENCES: usize = 3_500_000;
const MAX_COPIES: usize = 800_000;

pub struct JniLedger {
    vm: &'static Vm,
    strong: Outstanding,
    weak: Outstanding,
    copies: Outstanding,
    pins: Pins,
    watchlist: Watchlist,
    older_deleted: AtomicU64,
    untracked: AtomicU64,
    changes: AtomicU64,
    told: Mutex<Told>,
}

#[derive(Default)]
struct Told {
    totals: LedgerTotals,
    /// When all that had changed was last written.
    second: u64,
}

impl JniLedger {
    pub fn new(vm: &'static Vm) -> JniLedger {
        JniLedger {
            vm,
            strong: Outstanding::new(HoldKind::GLOBAL_REF, MAX_REFERENCES),
            weak: Outstanding::new(HoldKind::WEAK_GLOBAL_REF, MAX_REFERENCES),
            copies: Outstanding::new(HoldKind::COPY, MAX_COPIES),
            pins: Pins::default(),
            watchlist: Watchlist::new(vm),
            older_deleted: AtomicU64::new(0),
            untracked: AtomicU64::new(0),
            changes: AtomicU64::new(0),
            told: Mutex::default(),
        }
    }

    pub fn start(&self, session: &Session, jni: Jni) -> Result<()> {
        session.stacks.check_unaided()?;
        if let Err(error) = older::count(session, jni) {
            let message =
                format!("the references older than the recording are not counted: {error}");
            session.journal().write(Note { message });
        }
        hooks::switch(self.vm.jvmti, true)
    }

    pub fn stop(&self, jni: Jni) {
        let _ = hooks::switch(self.vm.jvmti, false);
        self.watchlist.close(jni);
        self.pins.close(jni);
    }

    /// The periodic work of the recording's thread.
    pub fn tend(&self, session: &Session, jni: Jni, last: bool) {
        let told = std::mem::take(&mut *lock(&self.told));
        // What came and went can wait, which keeps a long recording small.
        let everything = last || session.seconds() != told.second;
        for outstanding in [&self.strong, &self.weak, &self.copies] {
            outstanding
                .take_changes(everything)
                .into_iter()
                .for_each(|held| session.journal().write(held));
        }
        if everything {
            self.pins.tend(session);
        }
        self.watchlist.tend(session, jni, last);
        let totals = LedgerTotals {
            older_deleted: self.older_deleted.load(Relaxed),
            untracked: self.untracked(),
        };
        if totals != told.totals {
            session.journal().write(totals.clone());
        }
        *lock(&self.told) = Told { totals, second: session.seconds() };
    }

    pub fn after_pause(&self, session: &Session) {
        self.watchlist.after_pause(session);
    }

    /// The global references that are not deleted, as JNI returned them.
    pub fn strong_references(&self) -> Vec<(u64, StackId)> {
        self.strong.entries()
    }

    /// The entries of all kinds that there was no room for.
    pub fn untracked(&self) -> u64 {
        self.untracked.load(Relaxed)
    }

    /// Rises with each change to [`Self::strong_references`].
    pub fn changes(&self) -> u64 {
        self.changes.load(Relaxed)
    }

    fn reference_made(&self, session: &Session, jni: Jni, reference: Object, is_weak: bool) {
        if self.vm.checks_jni {
            jni.check_exception();
        }
        let stack = session.stacks.in_jni(session, jni);
        // The object of a weak reference may be gone already.
        let object = jni.new_local(reference);
        let signature = object.and_then(|object| {
            let class = jni.local_class(object);
            let signature = self.vm.jvmti.class_signature(class);
            jni.delete_local(class);
            signature
        });
        let signature = signature.as_deref().unwrap_or(b"Ljava/lang/Object;");
        let class = session.class(signature);
        let outstanding = if is_weak { &self.weak } else { &self.strong };
        self.enter(outstanding, reference.handle(), stack, class, 0);
        if let Some(object) = object {
            // Every library keeps some classes, and nobody asks whether those move.
            if !is_weak && signature != b"Ljava/lang/Class;" {
                let record = Moves { stack, class, ..Moves::default() };
                self.watchlist.offer(session, jni, reference.handle(), object, record);
            }
            jni.delete_local(object);
        }
        self.changes.fetch_add((!is_weak).into(), Relaxed);
    }

    /// Comes before the real deletion, after which the handle may be another thread's.
    fn reference_deleted(&self, handle: u64, is_weak: bool, is_ours: bool) {
        if is_weak {
            self.weak.remove(handle);
        } else if self.strong.remove(handle) {
            self.watchlist.end(handle);
            self.changes.fetch_add(1, Relaxed);
        } else if !is_ours {
            self.older_deleted.fetch_add(1, Relaxed);
        }
    }

    fn copy_made(&self, session: &Session, jni: Jni, copy: u64, signature: &[u8], bytes: u64) {
        let stack = session.stacks.in_jni(session, jni);
        self.enter(&self.copies, copy, stack, session.class(signature), bytes);
    }

    fn enter(
        &self,
        outstanding: &Outstanding,
        key: u64,
        stack: StackId,
        class: ClassId,
        bytes: u64,
    ) {
        let entered =
            Owner::new(stack, class).is_some_and(|owner| outstanding.add(key, owner, bytes));
        self.untracked.fetch_add((!entered).into(), Relaxed);
    }
}
