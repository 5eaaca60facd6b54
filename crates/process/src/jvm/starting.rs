//! A process that is about to become a JVM.

use std::time::Duration;

use super::{Jvm, has_launcher};
use crate::{Error, Pid, mappings};

/// After `java … &`, the pid is a shell's or a start script's for a moment.
const EXEC_TIME: Duration = Duration::from_secs(2);
/// A host that has loaded libjvm.so and is older than this may never start it.
const EMBEDDED_START_TIME: Duration = Duration::from_secs(10);

impl Jvm {
    /// Whether `Jvm::find` fails only because it is too early.
    pub fn is_coming(pid: Pid) -> bool {
        if !matches!(Jvm::find(pid), Err(Error::NotJvm { .. } | Error::Denied(_))) {
            return false;
        }
        let has_libjvm =
            || mappings(pid).is_ok_and(|all| all.iter().any(|it| it.is_of("libjvm.so")));
        pid.age().is_some_and(|age| {
            age < EXEC_TIME || age < EMBEDDED_START_TIME && (has_launcher(pid) || has_libjvm())
        })
    }

    /// The time since the process began.
    pub fn age(&self) -> Option<Duration> {
        self.pid.age()
    }
}
