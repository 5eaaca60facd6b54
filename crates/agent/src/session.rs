//! One recording, from its start to its end. Its thread does all the writing.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};

use tenure_recording::{Class, ClassId, End, Failure, SampleId, Settings, Start};

use crate::alloc::{self, ThreadNames};
use crate::humongous::HumongousArrays;
use crate::join::Join;
use crate::journal::{Fingerprint, Journal};
use crate::jvm::{self, Event, Jni, Vm};
use crate::ledger::Ledger;
use crate::malloc::Blocks;
use crate::pauses::Pauses;
use crate::stack::Stacks;
use crate::survivors::Survivors;
use crate::{Result, guarded, is_inside, lock};

/// How often records are sent, and so the most that a killed JVM takes with it.
const TICK: Duration = Duration::from_millis(50);

/// What the hooks record into.
static ACTIVE: RwLock<Option<Arc<Session>>> = RwLock::new(None);
/// Set from before a recording starts until its last record is sent.
static BUSY: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
static PANICKED: AtomicBool = AtomicBool::new(false);

/// Who gets the records.
pub trait Client {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Lets `time` pass, unless the client ends the recording first.
    fn wait(&mut self, time: Duration) -> Option<Ending>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Asked,
    Deserted,
    JvmExit,
    Panic,
}

pub struct Session {
    pub vm: &'static Vm,
    pub settings: Settings,
    pub started: Instant,
    pub stacks: Stacks,
    pub pauses: Pauses,
    pub survivors: Option<Survivors>,
    pub blocks: Option<Blocks>,
    pub ledger: Option<Ledger>,
    pub join: Join,
    pub thread_names: ThreadNames,
    journal: Mutex<Journal>,
    samples: AtomicU64,
    seconds: AtomicU64,
}

/// Runs a hook, if there is a recording.
pub fn with_active(hook: impl FnOnce(&Session)) {
    ask_active(|session| {
        hook(session);
        Some(())
    });
}

/// As [`with_active`], unless it is our own work that set off the hook.
pub fn for_the_program(hook: impl FnOnce(&Session)) {
    if !is_inside() {
        with_active(hook);
    }
}

/// As [`with_active`], for a hook with an answer.
pub fn ask_active<T>(hook: impl FnOnce(&Session) -> Option<T>) -> Option<T> {
    guarded(|| {
        let session = ACTIVE.read().unwrap_or_else(PoisonError::into_inner).clone();
        hook(session.as_deref()?)
    })?
}

pub fn abandon() {
    PANICKED.store(true, SeqCst);
}

pub fn finish_before_exit(patience: Duration) {
    EXITING.store(true, SeqCst);
    let deadline = Instant::now() + patience;
    while BUSY.load(SeqCst) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Records until the client or the JVM ends it. After an error, nothing has been sent.
pub fn record(settings: Settings, client: &mut dyn Client, started: impl FnOnce()) -> Result<()> {
    let _turn = Turn::take()?;
    PANICKED.store(false, SeqCst);
    let thread = jvm::attach_this_thread()?;
    let session = Arc::new(Session::new(Vm::get(thread.jni())?, settings)?);
    let hooks = Hooks::install(&session, thread.jni())?;
    started();
    let mut outbox = Vec::new();
    let ending = loop {
        session.collect(thread.jni(), false, &mut outbox);
        if client.send(&outbox).is_err() {
            return Ok(());
        } else if EXITING.load(SeqCst) {
            break Ending::JvmExit;
        } else if PANICKED.load(SeqCst) {
            break Ending::Panic;
        } else if let Some(ending) = client.wait(TICK) {
            break ending;
        }
    };
    alloc::stop(session.vm);
    crate::malloc::stop_sampling();
    if ending == Ending::Asked && session.settings.final_gc {
        let before = session.last_sample();
        if session.vm.jvmti.collect_garbage().is_ok() {
            session.pauses.mark_judged(before);
        }
    }
    session.collect(thread.jni(), true, &mut outbox);
    // Taking the hooks out needs a safepoint, which a JVM that exits may never reach.
    if ending != Ending::JvmExit {
        drop(hooks);
    }
    if ending == Ending::Panic {
        let message = "the agent stopped on an internal error; see the JVM's standard error".into();
        tenure_recording::Record::from(Failure { message }).write(&mut outbox);
    }
    tenure_recording::Record::from(End { at: session.now() }).write(&mut outbox);
    let _ = client.send(&outbox);
    Ok(())
}

impl Session {
    fn new(vm: &'static Vm, settings: Settings) -> Result<Session> {
        let mut journal = Journal::new(&settings);
        journal.write(Start {
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            from: Duration::ZERO,
            pid: std::process::id(),
            java: vm.java,
            vm: vm.description.clone(),
            collector: vm.collector.to_owned(),
            interval: settings.interval.into(),
            live: settings.live,
        });
        journal.write(settings.events());
        Ok(Session {
            vm,
            started: Instant::now(),
            stacks: Stacks::new(vm)?,
            pauses: Pauses::new(vm),
            survivors: (settings.live && settings.alloc).then(|| Survivors::new(vm)).transpose()?,
            blocks: settings.nativemem.then(Blocks::default),
            ledger: settings.jni.then(|| Ledger::new(vm)),
            join: Join::new(&settings),
            thread_names: ThreadNames::default(),
            journal: Mutex::new(journal),
            samples: AtomicU64::new(0),
            seconds: AtomicU64::new(0),
            settings,
        })
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// As of the last tick, which is cheaper than a look at the clock.
    pub fn seconds(&self) -> u64 {
        self.seconds.load(Relaxed)
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    /// How many collections have begun. Shenandoah does not count its cycles, of four pauses at most.
    pub fn collections(&self) -> u64 {
        match self.vm.collector {
            "Shenandoah" => self.pauses.count() / 4,
            _ => self.vm.collections(),
        }
    }

    pub fn humongous(&self) -> Option<&HumongousArrays> {
        self.survivors.as_ref()?.humongous()
    }

    /// The id of a class, from its JVM signature.
    pub fn class(&self, signature: &[u8]) -> ClassId {
        let record = |id| Class { id: ClassId(id), signature: jvm::text(signature) };
        ClassId(self.journal().define(Fingerprint::of(("class", signature)), record))
    }

    pub fn next_sample(&self) -> SampleId {
        SampleId(self.samples.fetch_add(1, Relaxed) + 1)
    }

    pub fn last_sample(&self) -> SampleId {
        SampleId(self.samples.load(Relaxed))
    }

    /// Replaces `outbox` with everything that has happened since the previous call.
    fn collect(&self, jni: Jni, last: bool, outbox: &mut Vec<u8>) {
        self.seconds.store(self.now().as_secs(), Relaxed);
        let pauses = self.pauses.take();
        if let Some(survivors) = &self.survivors {
            survivors.tend(self, jni, last || !pauses.is_empty());
        }
        if let Some(blocks) = &self.blocks {
            blocks.tend(self);
        }
        if let Some(ledger) = &self.ledger {
            ledger.tend(self, jni, last);
        }
        self.join.tend(self, jni);
        let mut journal = self.journal();
        pauses.into_iter().for_each(|pause| journal.write(pause));
        journal.hand_over(outbox);
    }
}

/// The right to be the one recording.
struct Turn;

impl Turn {
    fn take() -> Result<Turn> {
        // A recording whose command line has just died ends at its next tick, if the machine is not busy.
        for _ in 0..60 {
            if !BUSY.swap(true, SeqCst) {
                return Ok(Turn);
            }
            std::thread::sleep(TICK);
        }
        Err("this JVM is already being recorded; end the other `tenure record` first".into())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY.store(false, SeqCst);
    }
}

/// Takes everything back out of the JVM when dropped, on any path.
struct Hooks<'a> {
    session: &'a Session,
    jni: Jni,
}

impl<'a> Hooks<'a> {
    fn install(session: &'a Arc<Session>, jni: Jni) -> Result<Hooks<'a>> {
        let hooks = Hooks { session, jni };
        *ACTIVE.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(session));
        // Threads wait for the end of a pause whose start we saw, so we must never miss that end.
        session.vm.jvmti.notify(Event::PauseEnd, true)?;
        session.vm.jvmti.notify(Event::PauseStart, true)?;
        if let Some(survivors) = &session.survivors {
            survivors.tend(session, jni, false);
        }
        if let Some(ledger) = &session.ledger {
            ledger.start(session, jni)?;
        }
        if let Some(blocks) = &session.blocks {
            blocks.start(session)?;
        }
        if session.settings.alloc {
            alloc::start(session, jni)?;
        }
        Ok(hooks)
    }
}

impl Drop for Hooks<'_> {
    fn drop(&mut self) {
        alloc::stop(self.session.vm);
        for event in [Event::PauseStart, Event::PauseEnd] {
            let _ = self.session.vm.jvmti.notify(event, false);
        }
        *ACTIVE.write().unwrap_or_else(PoisonError::into_inner) = None;
        self.session.join.release(self.jni);
        if let Some(blocks) = &self.session.blocks {
            blocks.stop();
        }
        if let Some(ledger) = &self.session.ledger {
            ledger.stop(self.jni);
        }
        if let Some(survivors) = &self.session.survivors {
            survivors.release(self.jni);
        }
    }
}
