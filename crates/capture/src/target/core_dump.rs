//! A dump of a JVM's core file.

use std::path::{Path, PathBuf};

use tenure_hotspot::Vm;
use tenure_process::{Core, Image};

use super::Stacks;
use super::memory::{JvmMemory, LIBJVM};
use super::reading::{self, Circumstances};
use crate::{Error, Job, Outcome, Output, Result};

/// The signals that leave a core, by their number on Linux.
const SIGNALS: [(i32, &str); 10] = [
    (3, "SIGQUIT"),
    (4, "SIGILL"),
    (5, "SIGTRAP"),
    (6, "SIGABRT"),
    (7, "SIGBUS"),
    (8, "SIGFPE"),
    (11, "SIGSEGV"),
    (24, "SIGXCPU"),
    (25, "SIGXFSZ"),
    (31, "SIGSYS"),
];

pub struct CoreDump {
    core: Core,
    path: PathBuf,
}

impl CoreDump {
    /// The JVM's files are sought under `sysroot`. A compressed core is inflated in `scratch`.
    pub fn open(path: &Path, sysroot: Option<&Path>, scratch: &Path) -> Result<CoreDump> {
        Ok(CoreDump { core: Core::open(path, sysroot, scratch)?, path: path.to_owned() })
    }

    pub fn dump(&self, job: &Job, out: &mut Output) -> Result<Outcome> {
        let mut outcome = self.read(|vm, circumstances| {
            out.fill(job.gzip, |out| reading::hprof(vm, circumstances, job, out))
        })?;
        if !outcome.facts.partial.is_empty() {
            let lacking = self.core.lacking();
            outcome.lacked_files = !lacking.is_empty();
            outcome.warnings.extend(lacking.iter().map(ToString::to_string));
        }
        Ok(outcome)
    }

    pub fn stacks(&self) -> Result<Stacks> {
        self.read(reading::stacks)
    }

    fn read<T>(&self, read: impl FnOnce(&Vm, Circumstances) -> Result<T>) -> Result<T> {
        let attempt = || {
            let memory = JvmMemory::find(&self.core)?;
            read(&Vm::open(&memory).map_err(reading::refusal)?, self.circumstances())
        };
        attempt().map_err(|error| match error {
            Error::Unreadable(symptom) => {
                Error::Unreadable(format!("{}: {}", self.path.display(), self.diagnose(symptom)))
            }
            other => other,
        })
    }

    fn circumstances(&self) -> Circumstances {
        let name = |signal| match SIGNALS.iter().find(|(number, _)| *number == signal) {
            Some((_, name)) => (*name).to_owned(),
            None => format!("signal {signal}"),
        };
        let signals = |last| match self.core.fault().filter(|&first| first != last) {
            Some(first) => format!("{}, then {}", name(first), name(last)),
            None => name(last),
        };
        Circumstances {
            crash: self.core.death().map(|death| (signals(death.signal), death.tid)),
            partial: self.cut().into_iter().collect(),
            ..Circumstances::of("core")
        }
    }

    fn cut(&self) -> Option<String> {
        self.core.cut().map(|(has, should)| format!("the core is cut at byte {has} of {should}"))
    }

    /// The cause behind a failure to read the JVM.
    fn diagnose(&self, symptom: String) -> String {
        let program = self.core.mappings().iter().find_map(|mapping| mapping.path.as_ref());
        match (program, self.core.lacking().first(), self.cut()) {
            (Some(program), ..) if self.core.library(LIBJVM).is_none() => format!(
                "this is a core of {}, which has not loaded {LIBJVM}; \
                 name the core of a HotSpot JVM, or open this one in a debugger",
                program.display()
            ),
            (_, Some(lacking), _) => lacking.to_string(),
            (.., Some(cut)) => format!(
                "{cut}, and the JVM's own tables were in the part that is lost; copy it again, or \
                 raise `ulimit -c` and systemd-coredump's ProcessSizeMax and ExternalSizeMax"
            ),
            _ => symptom,
        }
    }
}
