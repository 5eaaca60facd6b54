//! One recording, from its start to its end. Its thread does all the writing.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tenure_recording::{End, Failure, Settings};

use crate::active::Active;
use crate::alloc::{self, Sampling};
use crate::canaries::Canaries;
use crate::context::Context;
use crate::join::{Join, Sources};
use crate::jvm::{self, Event, Jni, Vm};
use crate::ledger::{self, JniLedger};
use crate::malloc::{self, Blocks};
use crate::session::Session;
use crate::stack::Stacks;
use crate::survivors::Survivors;
use crate::{PANICKED, Result};

/// How often records are sent, and so the most that a killed JVM takes with it.
const TICK: Duration = Duration::from_millis(50);

pub static ACTIVE: Active<Recorder> = Active::new();
/// Set from before a recording starts until its last record is sent.
static BUSY: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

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

pub struct Recorder {
    session: Arc<Session>,
    sampling: Arc<Sampling>,
    blocks: Option<Arc<Blocks>>,
    ledger: Option<Arc<JniLedger>>,
    pub join: Join,
}

pub fn finish_before_exit(timeout: Duration) {
    EXITING.store(true, SeqCst);
    let deadline = Instant::now() + timeout;
    while BUSY.load(SeqCst) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Records until the client or the JVM ends it. After an error, nothing has been sent.
pub fn record(settings: Settings, client: &mut dyn Client, started: impl FnOnce()) -> Result<()> {
    let _turn = Turn::take()?;
    PANICKED.store(false, SeqCst);
    let thread = jvm::attach_this_thread()?;
    let recorder = Arc::new(Recorder::new(Vm::get(thread.jni())?, settings)?);
    let session = &recorder.session;
    let hooks = Hooks::install(&recorder, thread.jni())?;
    started();
    let mut outbox = Vec::new();
    let ending = loop {
        recorder.collect(thread.jni(), false, &mut outbox);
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
    malloc::stop_sampling();
    if ending == Ending::Asked && session.settings.final_gc {
        let before = session.last_sample();
        let collected = match session.vm.collects_concurrently() {
            true => Canaries::default().collect_garbage(session, thread.jni()),
            false => session.vm.jvmti.collect_garbage(),
        };
        if collected.is_ok() {
            session.pauses.mark_judged(before);
        }
    }
    recorder.collect(thread.jni(), true, &mut outbox);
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

impl Recorder {
    fn new(vm: &'static Vm, settings: Settings) -> Result<Recorder> {
        let survivors =
            (settings.live && settings.alloc).then(|| Survivors::new(vm)).transpose()?;
        let (blocks, join) = (settings.nativemem.then(Arc::default), Join::new(&settings));
        let ledger = settings.jni.then(|| Arc::new(JniLedger::new(vm)));
        let stacks = Stacks::new(vm)?;
        let session = Arc::new(Session { context: Context::new(vm, settings), stacks });
        let sampling = Arc::new(Sampling::new(session.clone(), survivors));
        Ok(Recorder { session, sampling, blocks, ledger, join })
    }

    pub fn pause_begins(&self) {
        self.session.pauses.begin(self.session.now(), self.session.last_sample());
        self.sampling.humongous().inspect(|arrays| arrays.pause_begins());
    }

    pub fn pause_ends(&self) {
        // This comes first, so that no sample counts as a survivor of the pause that freed it.
        self.sampling.humongous().inspect(|arrays| arrays.pause_ends());
        self.session.pauses.end(self.session.now());
        self.ledger.iter().for_each(|ledger| ledger.after_pause(&self.session));
    }

    /// Replaces `outbox` with everything that has happened since the previous call.
    fn collect(&self, jni: Jni, last: bool, outbox: &mut Vec<u8>) {
        let session = &*self.session;
        session.tick();
        let pauses = session.pauses.take();
        if let Some(survivors) = &self.sampling.survivors {
            survivors.tend(session, jni, last || !pauses.is_empty());
        }
        if let Some(blocks) = &self.blocks {
            blocks.tend(session);
        }
        if let Some(ledger) = &self.ledger {
            ledger.tend(session, jni, last);
        }
        let (survivors, ledger) = (self.sampling.survivors.as_ref(), self.ledger.as_deref());
        self.join.tend(&Sources { context: session, survivors, ledger }, jni);
        let mut journal = session.journal();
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
    recorder: &'a Recorder,
    jni: Jni,
}

impl<'a> Hooks<'a> {
    fn install(recorder: &'a Arc<Recorder>, jni: Jni) -> Result<Hooks<'a>> {
        let (hooks, session) = (Hooks { recorder, jni }, &recorder.session);
        ACTIVE.set(Some(recorder.clone()));
        alloc::ACTIVE.set(Some(recorder.sampling.clone()));
        // Threads wait for the end of a pause whose start we saw, so we must never miss that end.
        session.vm.jvmti.notify(Event::PauseEnd, true)?;
        session.vm.jvmti.notify(Event::PauseStart, true)?;
        if let Some(survivors) = &recorder.sampling.survivors {
            survivors.tend(session, jni, false);
        }
        if let Some(ledger) = &recorder.ledger {
            ledger::ACTIVE.set(Some(Arc::new((session.clone(), ledger.clone()))));
            ledger.start(session, jni)?;
        }
        if let Some(blocks) = &recorder.blocks {
            malloc::ACTIVE.set(Some(Arc::new((session.clone(), blocks.clone()))));
            blocks.start(session)?;
        }
        if session.settings.alloc {
            alloc::start(&recorder.sampling, jni)?;
        }
        Ok(hooks)
    }
}

impl Drop for Hooks<'_> {
    fn drop(&mut self) {
        let Recorder { session, sampling, blocks, ledger, join } = self.recorder;
        alloc::stop(session.vm);
        for event in [Event::PauseStart, Event::PauseEnd] {
            let _ = session.vm.jvmti.notify(event, false);
        }
        ACTIVE.set(None);
        alloc::ACTIVE.set(None);
        ledger::ACTIVE.set(None);
        malloc::ACTIVE.set(None);
        join.release(self.jni);
        blocks.iter().for_each(|blocks| blocks.stop());
        ledger.iter().for_each(|ledger| ledger.stop(self.jni));
        sampling.survivors.iter().for_each(|survivors| survivors.release(self.jni));
    }
}
