//! What a frozen process and a core share: reading the JVM in them.

use std::io::Write;
use std::time::Duration;

use tenure_hotspot::Vm;
use tenure_hprof::facts::Facts;

pub use crate::convert::StackFrame;
use crate::convert::{self, Options};
use crate::{Error, Job, Outcome, Result};

/// What the memory itself does not tell.
#[derive(Default)]
pub struct Circumstances {
    pub method: &'static str,
    /// The fatal signal, and the id of the thread that took it.
    pub crash: Option<(String, u32)>,
    /// Why memory is missing.
    pub partial: Vec<String>,
}

impl Circumstances {
    pub fn of(method: &'static str) -> Circumstances {
        Circumstances { method, ..Circumstances::default() }
    }

    fn options(self, all: bool, redact: bool) -> Options {
        Options {
            all,
            redact,
            method: self.method.to_owned(),
            crash: self.crash,
            partial: self.partial,
        }
    }
}

/// The threads of a JVM, without its heap.
#[derive(Clone, Debug)]
pub struct Stacks {
    pub facts: Facts,
    /// For each of `facts.threads`, the innermost frame first.
    pub frames: Vec<Vec<StackFrame>>,
    pub pause: Duration,
}

pub fn hprof(
    vm: &Vm,
    circumstances: Circumstances,
    job: &Job,
    out: &mut (dyn Write + Send),
) -> Result<Outcome> {
    let summary =
        convert::write_hprof(vm, &circumstances.options(job.all, job.redact), out, job.progress)
            .map_err(failure)?;
    let convert::Summary { objects, facts, warnings } = summary;
    Ok(Outcome { objects, facts, warnings, ..Outcome::default() })
}

pub fn stacks(vm: &Vm, circumstances: Circumstances) -> Result<Stacks> {
    let stacks = convert::stacks(vm, &circumstances.options(false, false)).map_err(failure)?;
    Ok(Stacks { facts: stacks.facts, frames: stacks.frames, pause: Duration::ZERO })
}

pub fn refusal(error: tenure_hotspot::Error) -> Error {
    Error::Unreadable(error.to_string())
}

fn failure(error: convert::Error) -> Error {
    match error {
        convert::Error::Read(error) => refusal(error),
        convert::Error::Write(error) => Error::writing(error),
        convert::Error::Gone => Error::Unreadable(error.to_string()),
    }
}
