//! The heavy work of a watch. Files are named relative to its folder.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tenure_account::{PartName, Target};
use tenure_analysis::Window;
use tenure_analysis::diff::steady::GrowthStep;
use tenure_capture::{Job, Output};
use tenure_recording::Settings;

use super::{WatchDump, WatchRequest, Watcher, millis, now};
use crate::capture::{self, CaptureOptions, MethodChoice, dump_pid};
use crate::heap::HeapOptions;
use crate::journal::{DumpReason, LikeThreads, Part, Parts};
use crate::record::RecordRequest;
use crate::{ErrorKind, Session};

const MAX_GROUPS: usize = 50;
const MAX_FRAMES: usize = 64;
const MAX_LIBRARIES: usize = 10;
/// A few seconds of a leak must give enough samples.
const NATIVE_INTERVAL_BYTES: u32 = 64 << 10;
const COMPARISON_NICENESS: i32 = 10;

#[derive(Serialize, Deserialize)]
pub enum Step {
    Account {
        pid: u32,
    },
    Dump {
        pid: u32,
        reason: DumpReason,
        file: String,
        max_bytes: u64,
    },
    Threads {
        pid: u32,
    },
    NativeStacks {
        pid: u32,
        file: String,
        duration: Duration,
    },
    /// What grew since the baseline is shown, and what grew since the dump before is kept.
    Compare {
        baseline: String,
        previous: String,
        latest: String,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Account(Parts),
    Dump(WatchDump),
    Threads(Vec<LikeThreads>),
    NativeStacks,
    Compared { text: String, growth: GrowthStep },
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("a dump does not fit in the {} that is left of --max-disk; raise it, pass --gz 1, or remove earlier dumps", tenure_words::bytes(*.0))]
    Full(u64),
    #[error("{0}")]
    NoConsent(String),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn other(error: impl ToString) -> Failure {
        Failure::Other(error.to_string())
    }
}

impl Step {
    pub fn perform(
        self,
        request: &WatchRequest,
        session: &Session,
        watcher: &dyn Watcher,
    ) -> Result<Outcome, Failure> {
        let path = |file: &str| request.output.join(file);
        let outcome = match &self {
            Step::Account { pid } => account(*pid).map(Outcome::Account),
            Step::Dump { pid, reason, file, max_bytes } => {
                dump(request, session, *pid, *reason, &path(file), *max_bytes).map(Outcome::Dump)
            }
            Step::Threads { pid } => threads(request, session, *pid).map(Outcome::Threads),
            Step::NativeStacks { pid, file, duration } => record(request, &path(file), *duration)
                .attach(session, *pid)
                .map(|_| Outcome::NativeStacks),
            Step::Compare { baseline, previous, latest } => {
                compare(request, session, watcher, [baseline, previous, latest])
            }
        };
        outcome.map_err(|error| match (self, error.downcast_ref()) {
            (Step::Dump { max_bytes, .. }, Some(tenure_capture::Error::OverLimit)) => {
                Failure::Full(max_bytes)
            }
            _ if ErrorKind::of(&error) == ErrorKind::Consent => {
                Failure::NoConsent(format!("{error:#}"))
            }
            _ => Failure::Other(format!("{error:#}")),
        })
    }
}

fn account(pid: u32) -> Result<Parts> {
    let account = Target::find(pid)?.account()?;
    let named = account.parts.iter().filter_map(|part| Some((part_of(part.name)?, part.resident)));
    let libraries = account.parts.iter().filter(|part| part.name == PartName::Libraries);
    let paths: Vec<_> =
        libraries.flat_map(|part| &part.files).map(|file| Path::new(&file.path)).collect();
    // The JVM is in `lib/server`, or one folder deeper in JDK 8.
    let jdk = paths
        .iter()
        .find(|path| path.ends_with("libjvm.so"))
        .and_then(|path| path.ancestors().nth(3));
    let is_own = |path: &&Path| {
        let is_known = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
            .map(Path::new)
            .into_iter()
            .chain(jdk)
            .any(|it| path.starts_with(it));
        !is_known
            && path.to_string_lossy().contains(".so")
            && !path.to_string_lossy().contains("libtenure")
    };
    let own = paths.iter().copied().filter(is_own).take(MAX_LIBRARIES);
    Ok(Parts {
        bytes: named.chain([(Part::Unexplained, account.unexplained)]).collect(),
        own_libraries: own.map(|path| path.to_string_lossy().into_owned()).collect(),
    })
}

fn part_of(name: PartName) -> Option<Part> {
    Some(match name {
        PartName::JavaHeap => Part::JavaHeap,
        // The cgroup is charged for these pages once.
        PartName::JavaHeapAliases => return None,
        PartName::Metaspace => Part::Metaspace,
        PartName::CodeCache => Part::CodeCache,
        PartName::ThreadStacks => Part::ThreadStacks,
        PartName::GcStructures => Part::GcStructures,
        PartName::DirectBuffers => Part::DirectBuffers,
        PartName::MappedBuffers => Part::MappedBuffers,
        PartName::MallocInUse => Part::MallocInUse,
        PartName::MallocFree => Part::MallocFree,
        PartName::Libraries => Part::Libraries,
    })
}

fn dump(
    request: &WatchRequest,
    session: &Session,
    pid: u32,
    reason: DumpReason,
    path: &Path,
    max_bytes: u64,
) -> Result<WatchDump> {
    let mut options = request.heap.capture.clone();
    if reason == DumpReason::Incident
        && matches!(options.method, MethodChoice::Auto | MethodChoice::Snapshot)
    {
        options.method = MethodChoice::WithoutFork;
    }
    // It also makes this process give way, should memory run out in a cgroup that it shares with the JVM.
    session.enforce_memory_bound(request.heap.max_memory);
    let (mut file, progress) =
        (Output::file(path, false)?.at_most(max_bytes), session.user.progress());
    let taken = dump_pid(
        session,
        pid,
        &options,
        &Job { gzip: request.gzip, ..Job::new(&progress) },
        &mut file,
    )?;
    taken.outcome.warnings.iter().for_each(|warning| session.user.warn(warning));
    Ok(WatchDump {
        bytes: file.finish()?,
        time: now(),
        reason,
        path: path.to_string_lossy().into_owned(),
        method: taken.method.to_owned(),
        method_reason: taken.reason.unwrap_or_default(),
        agent_loaded: taken.agent_loaded,
        pause_ms: millis(taken.outcome.pause),
    })
}

fn threads(request: &WatchRequest, session: &Session, pid: u32) -> Result<Vec<LikeThreads>> {
    let options = CaptureOptions {
        allow_pause: request.heap.capture.allow_pause,
        ..CaptureOptions::default()
    };
    session.enforce_memory_bound(None);
    let stacks =
        capture::stacks(session, pid.to_string().as_ref(), &options, Window::first(MAX_GROUPS))?;
    let like = stacks.result.threads.groups.into_iter().map(|mut group| {
        if group.frames.len() > MAX_FRAMES {
            group.frames.drain(MAX_FRAMES / 2..group.frames.len() - MAX_FRAMES / 2);
        }
        LikeThreads {
            count: group.count,
            name: group.name,
            state: group.state,
            frames: group.frames,
        }
    });
    Ok(like.collect())
}

fn record(request: &WatchRequest, path: &Path, duration: Duration) -> RecordRequest {
    RecordRequest {
        settings: Settings {
            alloc: false,
            nativemem: true,
            jni: false,
            interval: NATIVE_INTERVAL_BYTES,
            live: false,
            final_gc: false,
            native_frames: true,
        },
        output: path.to_owned(),
        duration: Some(duration),
        rotate: None,
        keep: None,
        allow_slowdown: true,
        agent: request.heap.capture.agent.clone(),
        detail: Default::default(),
        debug: Default::default(),
    }
}

fn compare(
    request: &WatchRequest,
    session: &Session,
    watcher: &dyn Watcher,
    [baseline, previous, latest]: [&String; 3],
) -> Result<Outcome> {
    let _ = rustix::process::setpriority_process(None, COMPARISON_NICENESS);
    let open = |file: &String, hides_values| {
        session.open_heap(
            request.output.join(file).as_os_str(),
            &HeapOptions { hides_values, ..request.heap.clone() },
        )
    };
    let text = watcher.compare(&open(baseline, false)?, &open(latest, false)?)?;
    // A summary may end up in a page that is made for sharing.
    let growth = open(latest, true)?.growth_since(&open(previous, true)?, &session.task())?;
    Ok(Outcome::Compared { text, growth })
}
