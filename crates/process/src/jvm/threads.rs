//! The JVM's own threads, known by the names that it gives them in `/proc`.

use super::Jvm;
use crate::Pid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownThread {
    /// It runs every safepoint operation, and takes SIGQUIT.
    Vm,
    /// It acts on SIGQUIT. There is none under `-Xrs`.
    SignalDispatcher,
    AttachListener,
    /// One of the last that a starting JVM creates.
    Service,
    /// Our agent's listener, or a thread that serves a request to it.
    Agent,
    /// Our agent's thread that stays attached to the JVM after the first snapshot.
    AgentSafepoint,
}

impl KnownThread {
    /// The kernel keeps 15 bytes of a name: the first ones, or from JDK 27 on those of both ends.
    fn names(self) -> &'static [&'static str] {
        match self {
            KnownThread::Vm => &["VM Thread"],
            KnownThread::SignalDispatcher => &["Signal Dispatch", "Signal ..atcher"],
            KnownThread::AttachListener => &["Attach Listener"],
            KnownThread::Service => &["Service Thread"],
            KnownThread::Agent => &["tenure"],
            KnownThread::AgentSafepoint => &["tenure-attached"],
        }
    }
}

impl Jvm {
    pub fn has_thread(&self, thread: KnownThread) -> bool {
        self.thread_id(thread).is_some()
    }

    /// `None` if the JVM does not name its threads, as older updates of JDK 8 do not.
    pub fn is_running_thread(&self, thread: KnownThread) -> Option<bool> {
        self.has_thread(KnownThread::Vm).then(|| self.has_thread(thread))
    }

    pub(super) fn thread_id(&self, thread: KnownThread) -> Option<Pid> {
        self.pid
            .threads()
            .into_iter()
            .find(|id| thread.names().iter().any(|name| id.is_named(name)))
    }
}
