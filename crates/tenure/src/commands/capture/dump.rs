//! `tenure dump`.

use std::ffi::OsString;
use std::fmt::Write;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use tenure_capture::{HprofFile, Job, Output};
use tenure_files::Content;
use tenure_hprof::facts::Crash;
use tenure_hprof::read::Input;

use super::platform;
use super::source::{
    Cost, MethodChoice, Source, SourceArgs, Taken, caveats_of, pause_text, work_folder,
};
use crate::commands::Global;
use crate::exit::UsageError;
use crate::output;
use crate::progress::Progress;
use crate::text::{self, printable, shell_word};

const GUESSED_ROOTS: &str = "some threads were not at a safepoint, so their stacks were scanned \
                             conservatively and the roots may be a superset of the true ones";

#[derive(Args)]
pub struct DumpArgs {
    /// A pid, a core file or an HPROF file
    source: OsString,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Compress, from 1 (fast) to 9 (small) [default: 1 when FILE ends in .gz]
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u32).range(1..=9))]
    gz: Option<u32>,
    /// Write unreachable objects too
    #[arg(long)]
    all: bool,
    /// Blank strings, numbers and other data; sizes and references stay
    #[arg(long)]
    redact: bool,
    /// Replace FILE if it exists, unless it is a core, a recording or a log
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    how: SourceArgs,
}

#[derive(Serialize)]
struct Written {
    path: String,
    method: &'static str,
    method_reason: Option<String>,
    agent_loaded: bool,
    objects: u64,
    bytes: u64,
    pause_ms: f64,
    cost: Option<Cost>,
    jvm_version: Option<String>,
    collector: Option<String>,
    roots_guessed: bool,
    redacted: bool,
    crash: Option<Crash>,
}

pub fn run(args: &DumpArgs, global: &Global) -> Result<()> {
    let source = Source::of(&args.source);
    if !matches!(source, Source::Pid(_)) && args.how.method != MethodChoice::Auto {
        bail!(UsageError("--method is for a running JVM, and SOURCE is a file".into()));
    }
    let mut out = open_output(args)?;
    let Taken { method, outcome, reason, agent_loaded } = take(source, args, global, &mut out)?;
    let bytes = out.finish()?;

    let mut caveats = caveats_of(&outcome.facts, &outcome.warnings);
    caveats.warnings.extend(outcome.facts.roots_guessed.then(|| GUESSED_ROOTS.to_owned()));
    let written = Written {
        path: args.output.display().to_string(),
        method,
        method_reason: reason,
        agent_loaded,
        objects: outcome.objects,
        bytes,
        pause_ms: outcome.pause.as_micros() as f64 / 1e3,
        cost: outcome.cost.map(Cost::from),
        jvm_version: outcome.facts.jvm_version,
        collector: outcome.facts.collector,
        roots_guessed: outcome.facts.roots_guessed,
        redacted: outcome.facts.redacted,
        crash: outcome.facts.crash,
    };
    if !is_standard_output(&args.output) {
        return output::print(global, &written, &caveats, describe);
    }
    if global.json {
        return output::write_json(std::io::stderr().lock(), &written, &caveats);
    }
    caveats.warnings.iter().for_each(|warning| output::warn(warning));
    describe(&written).lines().for_each(output::tell);
    Ok(())
}

fn take(source: Source, args: &DumpArgs, global: &Global, out: &mut Output) -> Result<Taken> {
    let progress = Progress::start();
    let update = |phase: &str, done, total| progress.update(phase, done, total);
    let mut job = Job::new(&update);
    job.gzip = args.gz.or(args.output.extension().is_some_and(|it| it == "gz").then_some(1));
    (job.all, job.redact) = (args.all, args.redact);
    // A pod may have no cache folder, and most sources need no working copy.
    let scratch = || work_folder(global).unwrap_or_else(|_| std::env::temp_dir());
    match source {
        Source::Pid(pid) => platform::dump_pid(pid, &args.how, &job, out),
        Source::Core(path) => platform::dump_core(path, &args.how, &scratch(), &job, out),
        Source::Other(path) => {
            let outcome = HprofFile::open(path, &scratch(), &job)?.dump(&job, out)?;
            Ok(Taken::from_file("hprof", outcome))
        }
    }
}

fn is_standard_output(path: &Path) -> bool {
    ["-", "/dev/stdout"].iter().any(|name| path == Path::new(name))
}

fn open_output(args: &DumpArgs) -> Result<Output> {
    let parts = Input::files(Path::new(&args.source));
    let inputs: Vec<_> = parts.iter().map(PathBuf::as_path).collect();
    let file = Some(args.output.as_path()).filter(|path| !is_standard_output(path));
    match output::destination(file, Content::Dump { force: args.force }, &inputs)? {
        Some(destination) => Ok(Output::to(destination)?),
        None if std::io::stdout().is_terminal() => {
            bail!(UsageError("a dump is binary: pipe it somewhere, or name a file".into()))
        }
        None => Ok(Output::standard()?),
    }
}

fn describe(written: &Written) -> String {
    let is_stream = is_standard_output(Path::new(&written.path));
    let mut lines = format!(
        "Wrote {}{} ({}) to {}.\n",
        text::counted(written.objects, "object", "objects"),
        if written.redacted { ", redacted" } else { "" },
        text::bytes(written.bytes),
        if is_stream { "standard output".into() } else { printable(&written.path) },
    );
    if let Some(reason) = &written.method_reason {
        let pause = Duration::from_secs_f64(written.pause_ms / 1e3);
        let _ =
            writeln!(lines, "The JVM {}", pause_text(pause, written.method, &printable(reason)));
    }
    for sentence in written.cost.iter().flat_map(Cost::sentences) {
        let _ = writeln!(lines, "{sentence}");
    }
    if let Some(crash) = &written.crash {
        let _ = writeln!(lines, "{}", crash_text(crash));
    }
    if !is_stream {
        let _ = writeln!(lines, "Next: tenure report {}", shell_word(&written.path));
    }
    lines
}

pub fn crash_text(crash: &Crash) -> String {
    let thread = crash.thread.as_ref().map(|name| format!(" in thread \"{name}\""));
    let text = format!("The process died of {}{}.", crash.signal, thread.unwrap_or_default());
    printable(&text).into_owned()
}
