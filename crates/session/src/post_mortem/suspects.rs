//! The diagnosis of the evidence that fits each part that grew.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::names::{package, simple_member};
use tenure_analysis::{Application, Window};
use tenure_diagnosis::{Finding, Kind, ReportQuestion, Suspect};
use tenure_profile::origin;
use tenure_words::{bytes, count, listed, shell_word};

use super::{EvidenceKind, PostMortem};
use crate::heap::{DiffRequest, HeapOptions};
use crate::journal::{DumpReason, Entry, Journal, LikeThreads, Part};
use crate::{Caveats, Session};

/// A group of threads or a native stack is a suspect if it has this fraction of all.
const MIN_FRACTION: u64 = 5;
/// More of a heap's suspects are looked at than shown, since the one that grew may not be the largest.
const HEAP_SUSPECTS: usize = 20;
const MAX_FRAMES: usize = 12;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Cause {
    InHeap(Box<Suspect>),
    Other(OtherSuspect),
}

/// A suspect from stacks, or from the account alone.
#[derive(Serialize, JsonSchema)]
pub struct OtherSuspect {
    pub part: Part,
    pub headline: String,
    /// The application's method, with the class's full name.
    pub owner: Option<String>,
    pub findings: Vec<Finding>,
    /// Innermost first.
    pub stack: Vec<String>,
}

pub(super) struct Search<'a> {
    pub session: &'a Session,
    pub journal: &'a Journal,
    pub reading: &'a HeapOptions,
    pub limit: usize,
    pub caveats: &'a mut Caveats,
}

/// Whether a suspect in the heap can be why this part grew.
fn explains(suspect: &Suspect, part: Part) -> bool {
    let (is_buffers, is_threads) = (suspect.outside_heap > 0, suspect.kind == Kind::ManyThreads);
    match part {
        Part::Metaspace => suspect.loaders.is_some(),
        Part::DirectBuffers => is_buffers,
        Part::ThreadStacks => is_threads,
        // Without an account, direct buffers and stacks are in this part.
        Part::Unexplained => is_buffers || is_threads,
        _ => part.is_held_by_heap(),
    }
}

/// A dump from before the part began to grow cannot show why it did.
fn has_recent_dump(report: &PostMortem, part: Part) -> bool {
    let dump = report.evidence.iter().find(|it| it.path.is_some() && it.path == report.dump);
    let grown = report.grew.iter().find(|it| it.part == part);
    dump.zip(grown).is_some_and(|(dump, grown)| dump.unix_ms >= grown.since_unix_ms)
}

fn has_evidence(report: &PostMortem, part: Part) -> bool {
    report.suspects.iter().any(|cause| match cause {
        Cause::InHeap(suspect) => has_recent_dump(report, part) && explains(suspect, part),
        Cause::Other(_) => true,
    })
}

impl Search<'_> {
    /// Evidence that cannot be read costs only its own part of the report.
    pub fn complete(mut self, report: &mut PostMortem) {
        let mut parts: Vec<_> =
            report.grew.iter().filter(|it| it.still_growing).map(|it| it.part).collect();
        let first = parts.first().copied();
        // Many threads also show in other parts. A heap can fill up inside pages that were resident all along.
        parts.extend([Part::ThreadStacks]);
        parts.extend(
            report
                .evidence
                .iter()
                .any(|it| it.reason.is_some_and(|it| it != DumpReason::Baseline))
                .then_some(Part::JavaHeap),
        );
        let mut done = Vec::new();
        for part in parts {
            let kind = match part {
                _ if part.is_held_by_heap() => EvidenceKind::Dump,
                _ if part.is_native() => EvidenceKind::NativeStacks,
                Part::ThreadStacks => EvidenceKind::Threads,
                _ => EvidenceKind::Incident,
            };
            if done.contains(&kind) {
                continue;
            }
            done.push(kind);
            let found = match kind {
                EvidenceKind::Dump => self.in_heap(report, part),
                EvidenceKind::NativeStacks => self.in_native_stacks(report, part),
                EvidenceKind::Threads => Ok(self.in_threads()),
                EvidenceKind::Incident => Ok(Vec::new()),
            };
            match found {
                Ok(found) => report.suspects.extend(found),
                Err(error) => {
                    self.caveats.partial = true;
                    self.caveats.warnings.push(format!("{error:#}"));
                }
            }
        }
        if let Some(part) = first.filter(|&part| !has_evidence(report, part)) {
            report.suspects.insert(0, self.account_alone(report, part));
        }
        report.suspects.truncate(self.limit);
    }

    fn in_heap(&mut self, report: &mut PostMortem, part: Part) -> Result<Vec<Cause>> {
        let dumps = report.evidence.iter().filter(|it| it.kind == EvidenceKind::Dump);
        let dumps: Vec<_> = dumps.filter_map(|it| Some((it.path.clone()?, it.reason?))).collect();
        // The baseline is from before the growth.
        let Some((latest, _)) = dumps.last().filter(|it| it.1 != DumpReason::Baseline) else {
            return Ok(Vec::new());
        };
        let (task, open) = (self.session.task(), |path: &String| {
            self.session.open_heap(path.as_ref(), self.reading)
        });
        let dump = open(latest)?;
        let answer =
            dump.report(&ReportQuestion::default(), Window::first(HEAP_SUSPECTS), None, &task)?;
        self.caveats.include(&crate::files::file_name(latest.as_ref()), &answer.caveats);
        report.dump = Some(latest.clone());
        report.next.push(dump.command("report", &[]));
        if let [(earliest, _), _, ..] = &dumps[..] {
            let request = DiffRequest { limit: self.limit, ..DiffRequest::default() };
            match open(earliest).and_then(|earliest| request.run(&earliest, &[], &dump, &task)) {
                Ok(compared) => report.holders = compared.result.diff.holders,
                Err(error) => self.caveats.warnings.push(format!("{error:#}")),
            }
            report.next.push(format!(
                "tenure diff {} {}",
                shell_word(earliest),
                shell_word(latest)
            ));
        }
        let mut suspects = answer.result.report.suspects;
        // A large cache that has not grown comes after the holder that has.
        suspects.sort_by_key(|suspect| {
            let grown = report
                .holders
                .iter()
                .position(|it| it.field == suspect.holder || suspect.held_by.contains(&it.field));
            (!explains(suspect, part), grown.unwrap_or(usize::MAX))
        });
        Ok(suspects.into_iter().map(|suspect| Cause::InHeap(Box::new(suspect))).collect())
    }

    fn in_native_stacks(&mut self, report: &mut PostMortem, part: Part) -> Result<Vec<Cause>> {
        let mut recordings =
            report.evidence.iter().rev().filter(|it| it.kind == EvidenceKind::NativeStacks);
        let Some(path) = recordings.find_map(|it| it.path.as_ref()) else { return Ok(Vec::new()) };
        let recording = self.session.open_recording(Path::new(path), &self.reading.debug)?;
        report.next.push(format!("tenure report {}", shell_word(path)));
        let (total, seconds) =
            (recording.native_memory().unfreed_bytes, recording.length().as_secs_f64());
        let sites =
            recording.leak_sites().into_iter().filter(|site| site.bytes >= total / MIN_FRACTION);
        let suspects = sites.map(|site| {
            let (caller, place) = (origin(&site.stack), tenure_profile::native_origin(&site.stack));
            let named = [
                place.map(|it| format!("in {it}")),
                caller.filter(|&it| Some(it) != place).map(|it| format!("called from {it}")),
            ];
            let named: Vec<_> = named.into_iter().flatten().collect();
            Cause::Other(OtherSuspect {
                part,
                headline: format!(
                    "{} from {} was not freed in {seconds:.0} s, {}",
                    bytes(site.bytes),
                    site.class,
                    named.join(", ")
                ),
                owner: caller.map(|frame| frame.function.clone()),
                findings: Vec::new(),
                stack: site.stack.iter().take(MAX_FRAMES).map(ToString::to_string).collect(),
            })
        });
        Ok(suspects.collect())
    }

    fn in_threads(&self) -> Vec<Cause> {
        let latest = self.journal.lines.iter().rev().find_map(|line| {
            if let Entry::Threads(groups) = &line.entry { Some(groups) } else { None }
        });
        let groups = latest.map_or(&[][..], Vec::as_slice);
        let total = groups.iter().fold(0, |sum: u64, it| sum.saturating_add(it.count));
        let frames = groups.iter().flat_map(|it| &it.frames);
        let application = match &self.reading.application[..] {
            [] => Application::among(frames.map(|frame| package(&frame.function))),
            named => Application::of_packages(named),
        };
        let suspect = |group: &LikeThreads| {
            let own = group.frames.iter().find(|frame| application.has_frame(frame));
            let name = if self.reading.hides_values {
                String::new()
            } else {
                format!(" named \"{}\"", group.name)
            };
            let place = own
                .or(group.frames.last())
                .map(|it| format!(" in {}", simple_member(&it.function)));
            let state = group.state.as_deref().unwrap_or("alive");
            Cause::Other(OtherSuspect {
                part: Part::ThreadStacks,
                headline: format!("{} threads{name} are {state}{}", count(group.count), place.unwrap_or_default()),
                owner: own.map(|frame| frame.function.clone()),
                findings: vec![Finding {
                    rule: "many_threads",
                    text: "Each thread has a stack outside the heap, and these do not end.".to_owned(),
                    advice: "Use one bounded pool, shut down the executors that are no longer needed, and give each wait a timeout.".to_owned(),
                }],
                stack: group.frames.iter().take(MAX_FRAMES).map(ToString::to_string).collect(),
            })
        };
        groups.iter().filter(|group| group.count >= total / MIN_FRACTION).map(suspect).collect()
    }

    fn account_alone(&self, report: &PostMortem, part: Part) -> Cause {
        let mut accounts = self.journal.lines.iter().rev().filter_map(|line| {
            if let Entry::Account(parts) = &line.entry { Some(parts) } else { None }
        });
        let libraries = accounts.next().map_or(&[][..], |parts| &parts.own_libraries);
        let (text, advice) = match part {
            _ if part.is_native() => (
                match libraries {
                    [] => "Native code took this memory, which no heap dump shows.".to_owned(),
                    _ => format!("Native code took this memory. Beside the JDK's and the system's libraries, the JVM had loaded {}.", listed(libraries)),
                },
                "To get the stacks that allocate it, watch with --allow-agent, or run `tenure record PID -e nativemem -o native.tenure`.",
            ),
            Part::MallocFree => ("This memory was freed, and malloc did not give it back to the system.".to_owned(), "Try MALLOC_ARENA_MAX=2, or -XX:TrimNativeHeapInterval."),
            Part::RestOfCgroup => ("This memory is outside the JVM's own process.".to_owned(), "`tenure rss PID` lists the cgroup's other processes and its tmpfs."),
            Part::JavaHeap if has_recent_dump(report, part) => ("No holder stands out in the dump, so the heap may only have grown towards its maximum.".to_owned(), "Leave room for native memory under the limit: lower -Xmx or -XX:MaxRAMPercentage."),
            _ => ("No evidence here tells who holds it.".to_owned(), "While the JVM runs, `tenure report PID` and `tenure rss PID` tell more."),
        };
        let grown = report.grew.iter().find(|it| it.part == part).map_or(0, |it| it.bytes);
        Cause::Other(OtherSuspect {
            part,
            headline: format!("{}: grew by {}", part.label(), bytes(grown)),
            owner: None,
            findings: vec![Finding { rule: "part_grew", text, advice: advice.to_owned() }],
            stack: Vec::new(),
        })
    }
}
