//! Writes the heap of a JVM, a core or another dump to a file.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_capture::{HprofFile, Job, Output};
use tenure_files::Content;
use tenure_hprof::facts::Crash;
use tenure_hprof::read::Input;

use super::core_file::dump_core;
use super::taken::{Cost, Taken, caveats_of};
use super::{CaptureOptions, MethodChoice, Source, platform};
use crate::archive::Wanted;
use crate::{Answer, Session, UsageError, output};

const GUESSED_ROOTS: &str = "some threads were not at a safepoint, so their stacks were scanned \
                             conservatively and the roots may be a superset of the true ones";

pub struct DumpRequest {
    pub source: OsString,
    pub output: PathBuf,
    /// The level of compression. A name that ends in `.gz` means level 1.
    pub gzip: Option<u32>,
    /// Unreachable objects too.
    pub all: bool,
    pub redact: bool,
    /// Replaces an earlier dump.
    pub force: bool,
    pub capture: CaptureOptions,
}

#[derive(Serialize, JsonSchema)]
pub struct WrittenDump {
    pub path: String,
    pub method: &'static str,
    pub method_reason: Option<String>,
    /// This command put the agent into the JVM.
    pub agent_loaded: bool,
    pub objects: u64,
    pub bytes: u64,
    /// How long the JVM stood still.
    pub pause_ms: f64,
    /// What was expected beforehand, which decides whether consent is needed.
    pub estimated_pause_ms: Option<f64>,
    pub cost: Option<Cost>,
    pub jvm_version: Option<String>,
    pub collector: Option<String>,
    pub roots_guessed: bool,
    pub redacted: bool,
    pub crash: Option<Crash>,
}

impl DumpRequest {
    pub fn is_to_standard_output(&self) -> bool {
        ["-", "/dev/stdout"].iter().any(|name| self.output == Path::new(name))
    }

    pub fn run(&self, session: &Session) -> Result<Answer<WrittenDump>> {
        let source = session.unpack(Path::new(&self.source), Wanted::Heap)?;
        let source = Source::of(source.as_os_str());
        if !matches!(source, Source::Pid(_)) && self.capture.method != MethodChoice::Auto {
            bail!(UsageError("--method is for a running JVM, and SOURCE is a file".into()));
        }
        let mut out = self.open_output()?;
        let Taken { method, outcome, reason, agent_loaded, estimate } =
            self.take(source, session, &mut out)?;
        let bytes = out.finish()?;

        let mut caveats = caveats_of(&outcome.facts, &outcome.warnings);
        caveats.warnings.extend(outcome.facts.roots_guessed.then(|| GUESSED_ROOTS.to_owned()));
        let written = WrittenDump {
            path: self.output.display().to_string(),
            method,
            method_reason: reason,
            agent_loaded,
            objects: outcome.objects,
            bytes,
            pause_ms: outcome.pause.as_micros() as f64 / 1e3,
            estimated_pause_ms: estimate.map(|it| it.as_micros() as f64 / 1e3),
            cost: outcome.cost.map(Cost::from),
            jvm_version: outcome.facts.jvm_version,
            collector: outcome.facts.collector,
            roots_guessed: outcome.facts.roots_guessed,
            redacted: outcome.facts.redacted,
            crash: outcome.facts.crash,
        };
        Ok(Answer::new(written, caveats))
    }

    fn take(&self, source: Source, session: &Session, out: &mut Output) -> Result<Taken> {
        let progress = session.user.progress();
        let gzip = self.gzip.or(self.output.extension().is_some_and(|it| it == "gz").then_some(1));
        let job = Job { gzip, all: self.all, redact: self.redact, ..Job::new(&progress) };
        match source {
            Source::Pid(pid) => platform::dump_pid(session, pid, &self.capture, &job, out),
            Source::Core(path) => {
                dump_core(path, &self.capture, &session.scratch_folder(), &job, out)
            }
            Source::Other(path) => {
                let file = HprofFile::open(path, &session.scratch_folder(), &job)?;
                Ok(Taken::from_file("hprof", file.dump(&job, out)?))
            }
        }
    }

    fn open_output(&self) -> Result<Output> {
        let parts = Input::files(Path::new(&self.source));
        let inputs: Vec<_> = parts.iter().map(PathBuf::as_path).collect();
        let file = Some(self.output.as_path()).filter(|_| !self.is_to_standard_output());
        match output::destination(file, Content::Dump { force: self.force }, &inputs)? {
            Some(destination) => Ok(Output::to(destination)?),
            None if std::io::stdout().is_terminal() => {
                bail!(UsageError("a dump is binary: pipe it somewhere, or name a file".into()))
            }
            None => Ok(Output::standard()?),
        }
    }
}
