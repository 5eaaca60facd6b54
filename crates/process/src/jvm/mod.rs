//! A process that is known to be a HotSpot JVM, in whatever namespaces and of whatever user.

mod attach;
mod folder;
mod forking;
mod huge_pages;
mod limits;
mod listener;
mod owner;
mod scheduling;
mod scratch;
mod seccomp;
mod starting;
mod threads;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::process::{PidfdFlags, pidfd_open};

pub use self::huge_pages::HugePages;
use self::owner::Owner;
pub use self::scheduling::ProcessorTimes;
pub use self::scratch::{Need, Scratch};
pub use self::seccomp::ForkPolicy;
pub use self::threads::KnownThread;
use crate::procfs::Status;
use crate::{Error, Pid, Result, frozen, mappings};

const STOP_CHECKS: u32 = 3;

pub struct Jvm {
    pid: Pid,
    inner_pid: u32,
    owner: Owner,
    /// Names this very process, even once its pid is reused. Old kernels have none.
    handle: Option<OwnedFd>,
}

impl Jvm {
    /// Looks only: nothing is sent to the process.
    pub fn find(pid: Pid) -> Result<Jvm> {
        let handle = system_pid(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        let status = Status::of(pid)?;
        let not_jvm = |reason: &str| Err(Error::NotJvm { pid, reason: reason.to_owned() });
        if status.has_ended() {
            return Err(Error::Ended(pid));
        }
        if let Some(process) = status.numbers("Tgid").find(|&process| process != pid.0) {
            return not_jvm(&format!("it is a thread of process {process}"));
        }
        if pid.read("comm").is_ok_and(|name| name == forking::COPY_NAME) {
            return not_jvm("it is the copy of one that a snapshot is being read from");
        }
        let mappings = mappings(pid)?;
        if !mappings.iter().any(|mapping| mapping.executable && mapping.is_of("libjvm.so")) {
            return not_jvm("it has not loaded libjvm.so");
        }
        let names = || mappings.iter().filter_map(|it| it.path.as_ref()?.file_name()?.to_str());
        if names().any(|name| name.starts_with("libj9vm")) {
            return not_jvm("it is OpenJ9");
        }
        // The code cache, which every started HotSpot has.
        if !mappings.iter().any(|mapping| mapping.executable && mapping.writable) {
            return not_jvm("it has loaded libjvm.so, but not started it");
        }
        let inner_pid = status.inner_id().unwrap_or(pid.0);
        Ok(Jvm { pid, inner_pid, owner: Owner::of(&status), handle })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// The pid as the JVM knows it.
    pub fn inner_pid(&self) -> u32 {
        self.inner_pid
    }

    /// The effective user and group.
    pub fn owner(&self) -> (u32, u32) {
        (self.owner.user.as_raw(), self.owner.group.as_raw())
    }

    /// Our way to a path that the JVM names.
    pub fn outside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.pid.outside(path.as_ref())
    }

    pub fn is_alive(&self) -> bool {
        Status::of(self.pid).is_ok_and(|status| !status.has_ended())
    }

    /// By a signal or a debugger. A freeze by another tenure command is waited for instead.
    pub fn is_stopped(&self) -> bool {
        let is_stopped = || Status::of(self.pid).is_ok_and(|status| status.is_stopped());
        // One freeze can follow another at once, so a stop counts only if it lasts.
        (0..STOP_CHECKS).all(|_| {
            frozen::await_release(self.pid);
            is_stopped()
        })
    }

    /// The program and its arguments.
    pub fn command_line(&self) -> Vec<OsString> {
        let text = self.pid.read("cmdline").unwrap_or_default();
        let words = text.strip_suffix(b"\0").unwrap_or(&text).split(|&byte| byte == 0);
        words.map(|word| OsString::from_vec(word.to_vec())).collect()
    }

    /// The value that a variable had when the process began.
    pub fn environment_variable(&self, name: &str) -> Result<Option<String>> {
        let all = String::from_utf8_lossy(&self.pid.read("environ")?).into_owned();
        Ok(all.split('\0').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).map(Into::into))
    }

    /// Whether the JDK's launcher started it, rather than a program that embeds a JVM.
    pub fn has_launcher(&self) -> bool {
        has_launcher(self.pid)
    }

    /// The bytes of memory that are resident or swapped out.
    pub fn memory_bytes(&self) -> Result<u64> {
        let status = Status::of(self.pid)?;
        Ok(status.numbers("VmRSS").chain(status.numbers("VmSwap")).map(u64::from).sum::<u64>()
            << 10)
    }
}

fn has_launcher(pid: Pid) -> bool {
    mappings(pid).is_ok_and(|all| all.iter().any(|mapping| mapping.is_of("libjli.so")))
}

fn system_pid(pid: Pid) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(pid.0.try_into().ok()?)
}
