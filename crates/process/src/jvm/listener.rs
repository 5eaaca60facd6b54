//! Starts HotSpot's attach listener, with a trigger file and SIGQUIT.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Signal, kill_process, pidfd_send_signal};

use super::folder::Folder;
use super::{Jvm, KnownThread, has_launcher, system_pid};
use crate::frozen::{self, Delivery};
use crate::procfs::Status;
use crate::{Error, Result, mappings};

const START_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);

impl Jvm {
    /// Whether the attach listener seems to run. Nothing is sent to it.
    pub fn has_listener(&self) -> bool {
        self.temp_folder().is_ok_and(|temp| self.socket_in(&temp).exists())
            && self.is_running_thread(KnownThread::AttachListener) != Some(false)
    }

    /// Sends SIGQUIT, and waits for the listener for as long as it is `wanted`.
    ///
    /// The caller must know that HotSpot takes this signal for a request to attach, and that it can
    /// start the thread. Otherwise the JVM prints a thread dump, or exits.
    pub fn start_listener(&self, wanted: &dyn Fn() -> bool) -> Result<()> {
        let temp = self.temp_folder()?;
        // A second signal would print a thread dump, so concurrent commands take turns.
        let turn = File::open(self.pid.entry("")).ok();
        while turn.as_ref().is_some_and(is_locked_by_another) && wanted() {
            std::thread::sleep(POLL);
        }
        if self.try_connect(&temp)?.is_some() {
            return Ok(());
        }
        if self.is_stopped() || !wanted() {
            return Err(self.no_answer("it is stopped"));
        }
        // Without this file, SIGQUIT asks for a thread dump.
        let name = format!(".attach_pid{}", self.inner_pid);
        let current = Folder::current(self).ok();
        let trigger = ([&temp].into_iter().chain(&current).map(|it| it.path().join(&name)))
            .find(|path| self.owner.act(|| create_trigger(path)).is_ok())
            .ok_or(self.no_answer("it can write neither to its /tmp nor to its working folder"))?;
        let has_started = self.send_quit().and_then(|()| self.await_listener(&temp, wanted));
        // A JVM that is held up acts on the signal later, and must still find the file then.
        if matches!(has_started, Ok(false)) {
            return Err(self.no_answer("it is hung, or cannot create the socket in its /tmp"));
        }
        let _ = fs::remove_file(trigger);
        has_started.map(drop)
    }

    fn await_listener(&self, temp: &Folder, wanted: &dyn Fn() -> bool) -> Result<bool> {
        let mut deadline = Instant::now() + START_TIMEOUT;
        while Instant::now() < deadline && wanted() {
            std::thread::sleep(POLL);
            if self.try_connect(temp)?.is_some() {
                return Ok(true);
            } else if !self.is_alive() {
                return Err(Error::Ended(self.pid));
            }
            deadline += frozen::await_release(self.pid);
        }
        Ok(false)
    }

    fn send_quit(&self) -> Result<()> {
        if !Status::of(self.pid)?.catches(libc::SIGQUIT) {
            return Err(self.no_answer("it does not catch SIGQUIT, and has no socket"));
        }
        if !has_launcher(self.pid) {
            return self.send_quit_to_embedded();
        }
        match (&self.handle, system_pid(self.pid)) {
            (Some(handle), _) => pidfd_send_signal(handle, Signal::QUIT),
            (None, Some(pid)) => kill_process(pid, Signal::QUIT),
            (None, None) => Err(Errno::SRCH),
        }
        .map_err(|error| self.pid.explain("status", error.into()))
    }

    /// A program that embeds a JVM may have put its own handler in place of HotSpot's. No flag
    /// shows that, so the signal is let through only if its handler turns out to be in libjvm.so.
    fn send_quit_to_embedded(&self) -> Result<()> {
        let mut libjvm = mappings(self.pid)?;
        libjvm.retain(|mapping| mapping.executable && mapping.is_of("libjvm.so"));
        let is_hotspot = |handler| libjvm.iter().any(|it| (it.start..it.end).contains(&handler));
        let delivery = self.thread_id(KnownThread::Vm).and_then(|thread| {
            frozen::signal_if_handled_by(self.pid, thread, libc::SIGQUIT, &is_hotspot).ok()
        });
        match delivery {
            Some(Delivery::Delivered) => Ok(()),
            Some(Delivery::Withheld) => Err(self.no_answer(
                "the program that embeds it has taken over SIGQUIT, which starts the listener; \
                 -XX:+StartAttachListener needs no signal",
            )),
            None => Err(self.no_answer(
                "it is embedded in a program that may have taken over SIGQUIT, and only ptrace can \
                 tell; run as root, or start it with -XX:+StartAttachListener",
            )),
        }
    }
}

/// Takes the lock if it is free.
fn is_locked_by_another(file: &File) -> bool {
    matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
}

fn create_trigger(path: &Path) -> io::Result<()> {
    let _ = fs::remove_file(path);
    File::create_new(path).map(drop)
}
