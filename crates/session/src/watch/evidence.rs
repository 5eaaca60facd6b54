//! Takes accounts, dumps and stacks, and compares the dumps.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use tenure_process::LimitUsage;

use super::folder::DumpFolder;
use super::limit::Lead;
use super::run::Run;
use super::steps::{Failure, Outcome, Step};
use super::worker::Worker;
use super::{Alarm, Incident, WatchEvent, now, unix_ms};
use crate::journal::{CgroupFigures, DumpReason, Entry, GrownPart, Part, Parts, grown_parts};

/// An account is due when the RSS has moved by these bytes and by this fraction, or else after this time.
const ACCOUNT_AFTER: (u64, u64, Duration) = (4 << 20, 50, Duration::from_secs(600));
/// An account reads the JVM's page tables, so the time between two is at least this multiple of what one takes.
const ACCOUNT_REST: u32 = 20;
const MAX_ACCOUNTS: usize = 1000;
/// Evidence takes about this long, and as long again for each GiB of heap.
const LEAD_TIME: Duration = Duration::from_secs(10);
/// A dump's reader takes these bytes, and this fraction of the heap.
const READER_MEMORY: (u64, u64) = (48 << 20, 16);
/// A recording of native allocations lasts a quarter of the time that is left, within these bounds.
const RECORDING_SECONDS: (f64, f64) = (1.0, 20.0);
/// So many more threads than at the start are worth their stacks, whichever part shows them.
const MANY_MORE_THREADS: u64 = 200;
/// While a comparison runs, so many events wait behind it.
const MAX_HELD_EVENTS: usize = 1000;

#[derive(Default)]
pub struct Evidence {
    /// With their times.
    accounts: Vec<(u64, Parts)>,
    /// When the last account ended, how long it took, and the RSS then.
    last_account: Option<(Instant, Duration, u64)>,
    lacks_accounts: bool,
    first_threads: Option<u64>,
    baseline: Option<String>,
    previous: Option<String>,
    comparison: Option<Worker>,
    /// A dump's event is followed by its comparison, so later events wait for that.
    held: VecDeque<WatchEvent>,
    /// These are handed on after the comparison, since an uploader may move them away.
    to_upload: Vec<PathBuf>,
}

impl Evidence {
    pub fn comparison_bytes(&self) -> u64 {
        self.comparison.as_ref().and_then(Worker::private_bytes).unwrap_or(0)
    }

    pub fn latest_parts(&self) -> BTreeMap<Part, u64> {
        self.accounts.last().map(|(_, parts)| parts.bytes.clone()).unwrap_or_default()
    }
}

impl Run<'_> {
    fn perform(&self, step: &Step) -> Result<Outcome, Failure> {
        Worker::start(self.watcher.same_command(), step)?.finish()
    }

    pub(super) fn show(&mut self, event: WatchEvent) -> Result<()> {
        if !self.is_comparing() {
            return self.watcher.event(event);
        }
        let held = &mut self.evidence.held;
        held.push_back(event);
        held.drain(..held.len().saturating_sub(MAX_HELD_EVENTS));
        Ok(())
    }

    /// The memory that a dump would take under the JVM's own limit.
    fn reader_bytes(&self) -> u64 {
        if self.shares_limit {
            READER_MEMORY.0 + self.latest.heap_used / READER_MEMORY.1
        } else {
            0
        }
    }

    pub(super) fn lead(&self) -> Lead {
        let gibs = self.latest.heap_used as f64 / f64::from(1 << 30);
        Lead { time: LEAD_TIME.mul_f64(1.0 + gibs), bytes: 2 * self.reader_bytes() }
    }

    pub(super) fn is_account_due(&self) -> bool {
        self.evidence.last_account.is_none_or(|(ended, took, rss)| {
            let has_moved =
                self.latest.rss.abs_diff(rss) >= ACCOUNT_AFTER.0.max(rss / ACCOUNT_AFTER.1);
            ended.elapsed() >= if has_moved { took * ACCOUNT_REST } else { ACCOUNT_AFTER.2 }
        })
    }

    pub(super) fn take_account(&mut self, usage: Option<LimitUsage>) {
        let (start, sample) = (Instant::now(), self.latest);
        // Our own process must not be what takes the last of the room.
        if self.shares_limit && usage.is_some_and(|it| it.limit - it.used < READER_MEMORY.0) {
            return;
        }
        let outcome = self.perform(&Step::Account { pid: self.pid });
        self.evidence.last_account = Some((Instant::now(), start.elapsed(), sample.rss));
        self.evidence.first_threads = self.evidence.first_threads.or(sample.threads);
        let mut parts = match outcome {
            // An account that the JVM's end cut short would be wrong.
            _ if !self.gauge.is_alive() => return,
            Ok(Outcome::Account(parts)) => parts,
            Err(failure) if self.evidence.accounts.is_empty() || self.evidence.lacks_accounts => {
                if !std::mem::replace(&mut self.evidence.lacks_accounts, true) {
                    self.miss(
                        "Only the heap and metaspace can be told apart, by their counters",
                        &failure,
                    );
                }
                let (heap, metaspace) =
                    (sample.heap_used.min(sample.rss), sample.metaspace.unwrap_or(0));
                let rest = sample.rss.saturating_sub(heap + metaspace);
                let bytes = [
                    (Part::JavaHeap, heap),
                    (Part::Metaspace, metaspace),
                    (Part::Unexplained, rest),
                ]
                .into();
                Parts { bytes, ..Parts::default() }
            }
            _ => return,
        };
        // The usage was read together with the RSS, and before our own process could add to it.
        // Before Linux 6.2 the RSS lags by up to 64 pages for each thread, and the parts do not.
        let resident = sample.rss.max(parts.bytes.values().sum());
        parts.bytes.extend(usage.map(|it| (Part::RestOfCgroup, it.used.saturating_sub(resident))));
        self.note(Entry::Account(parts.clone()));
        let accounts = &mut self.evidence.accounts;
        if accounts.len() >= MAX_ACCOUNTS {
            *accounts = accounts.drain(..).step_by(2).collect();
        }
        accounts.push((unix_ms(), parts));
    }

    fn check_room_to_read(&self) -> Result<(), Failure> {
        let advice = "tenure shares the JVM's memory limit, under which there is no room for it; run it in a container of its own";
        let is_short = self.usage().is_some_and(|it| it.limit - it.used < self.reader_bytes());
        if is_short { Err(Failure::other(advice)) } else { Ok(()) }
    }

    /// Gives the dump's path. The outer error is one of showing it.
    pub(super) fn take_dump(&mut self, reason: DumpReason) -> Result<Result<String, Failure>> {
        if let Err(failure) = self.check_room_to_read() {
            return Ok(Err(failure));
        }
        self.remove_old_dumps();
        let file = DumpFolder::name(
            self.pid,
            if self.request.gzip.is_some() { "hprof.gz" } else { "hprof" },
        );
        let step = |max_bytes| Step::Dump { pid: self.pid, reason, file: file.clone(), max_bytes };
        let outcome = self.folder.room().and_then(|room| self.perform(&step(room)));
        self.gauge.forget_pauses();
        let dump = match outcome {
            Ok(Outcome::Dump(dump)) => dump,
            Ok(_) => unreachable!("a step has its own outcome"),
            Err(failure) => return Ok(Err(failure)),
        };
        let path = dump.path.clone();
        self.folder.add(file.clone(), reason, dump.bytes);
        self.note(Entry::Dump { file: file.clone(), reason });
        self.evidence.to_upload.push(self.folder.path.join(&file));
        self.show(WatchEvent::Dump(dump))?;
        if reason != DumpReason::Incident {
            self.start_comparison(file);
        }
        self.poll_comparison()?;
        Ok(Ok(path))
    }

    fn remove_old_dumps(&mut self) {
        if self.request.max_dumps.is_none()
            && self.uploads.are_done()
            && self.evidence.to_upload.is_empty()
        {
            let needed = [&self.evidence.baseline, &self.evidence.previous];
            self.folder.remove_old(&needed.into_iter().flatten().collect::<Vec<_>>());
        }
    }

    fn start_comparison(&mut self, latest: String) {
        let is_here = |file: &String| self.folder.path.join(file).is_file();
        let previous = self.evidence.previous.replace(latest.clone()).filter(is_here);
        let baseline = self.evidence.baseline.take().filter(is_here).or(previous.clone());
        self.evidence.baseline = Some(baseline.clone().unwrap_or(latest.clone()));
        let Some(baseline) = baseline else { return };
        let step =
            Step::Compare { previous: previous.unwrap_or(baseline.clone()), baseline, latest };
        match Worker::start(self.watcher.same_command(), &step) {
            Ok(worker) => self.evidence.comparison = Some(worker),
            Err(failure) => self.miss("The dumps were not compared", &failure),
        }
    }

    pub(super) fn is_comparing(&self) -> bool {
        self.evidence.comparison.is_some()
    }

    pub(super) fn give_up_comparison(&mut self) {
        self.evidence.comparison = None;
    }

    pub(super) fn poll_comparison(&mut self) -> Result<()> {
        if self.evidence.comparison.as_ref().is_none_or(Worker::is_done) {
            self.finish_comparison()
        } else {
            Ok(())
        }
    }

    /// Waits for a comparison that is under way, and then does what waited for it.
    pub(super) fn finish_comparison(&mut self) -> Result<()> {
        match self.evidence.comparison.take().map(Worker::finish) {
            Some(Ok(Outcome::Compared { text, growth })) => {
                self.note(Entry::Growth(growth));
                self.watcher.show_comparison(&text)?;
                self.evidence.to_upload.drain(..).for_each(|file| self.uploads.add_dump(&file));
                self.remove_old_dumps();
            }
            Some(Err(failure)) => self.miss("The dumps were not compared", &failure),
            _ => {}
        }
        self.evidence.to_upload.drain(..).for_each(|file| self.uploads.add_dump(&file));
        self.evidence.held.drain(..).try_for_each(|event| self.watcher.event(event))
    }

    /// Takes the evidence that fits the parts that grow, the fastest grower's first.
    pub(super) fn take_incident(&mut self, cgroup: CgroupFigures) -> Result<()> {
        // A comparison can be made later, and needs memory and processors.
        self.give_up_comparison();
        self.finish_comparison()?;
        self.note(Entry::Incident);
        self.take_account(Some(LimitUsage { used: cgroup.usage, limit: cgroup.limit }));
        let accounts: Vec<_> =
            self.evidence.accounts.iter().map(|(time, parts)| (*time, parts)).collect();
        let grew = grown_parts(&accounts);
        self.watcher.alarm(Alarm::NearLimit { cgroup, grew: &grew })?;
        let mut files = vec![self.journal.path.to_string_lossy().into_owned()];
        for kind in self.fitting_evidence(&grew) {
            let (what, outcome) = match kind {
                Kind::Heap => (
                    "No dump was taken near the limit",
                    self.take_dump(DumpReason::Incident)?.map(Some),
                ),
                Kind::Threads => {
                    ("The threads' stacks were not taken", self.take_threads().map(|()| None))
                }
                Kind::Native => (
                    "Native allocations were not recorded",
                    self.take_native_stacks(cgroup).map(Some),
                ),
            };
            match outcome {
                Ok(file) => files.extend(file),
                Err(failure) => self.miss(what, &failure),
            }
        }
        // The watch may not outlive the JVM, and the evidence tells little without the series.
        self.uploads.add_copy(&self.journal.path);
        self.show(WatchEvent::Incident(Incident {
            time: now(),
            pid: self.pid,
            cgroup,
            grew,
            files,
        }))
    }

    fn fitting_evidence(&self, grew: &[GrownPart]) -> Vec<Kind> {
        let more_threads = self
            .latest
            .threads
            .zip(self.evidence.first_threads)
            .map_or(0, |(now, first)| now.saturating_sub(first));
        let mut kinds =
            Vec::from_iter((more_threads >= MANY_MORE_THREADS).then_some(Kind::Threads));
        for part in grew.iter().filter(|it| it.still_growing).map(|it| it.part) {
            let fitting = [
                // Without an account, direct buffers and stacks are among the rest, and a dump shows both.
                (
                    Kind::Heap,
                    part.is_held_by_heap() || (part.is_native() && self.evidence.lacks_accounts),
                ),
                (Kind::Threads, part == Part::ThreadStacks),
                (Kind::Native, part.is_native() && self.request.allow_agent),
            ];
            for (kind, _) in fitting.into_iter().filter(|&(_, fits)| fits) {
                kinds.extend((!kinds.contains(&kind)).then_some(kind));
            }
        }
        kinds
    }

    fn take_threads(&mut self) -> Result<(), Failure> {
        self.check_room_to_read()?;
        if let Outcome::Threads(groups) = self.perform(&Step::Threads { pid: self.pid })? {
            self.note(Entry::Threads(groups));
        }
        Ok(())
    }

    fn take_native_stacks(&mut self, cgroup: CgroupFigures) -> Result<String, Failure> {
        self.folder.room()?;
        let seconds = cgroup
            .time_left_s
            .map_or(f64::MAX, |left| left / 4.0)
            .clamp(RECORDING_SECONDS.0, RECORDING_SECONDS.1);
        let file = DumpFolder::name(self.pid, "tenure");
        // It is noted first, since what was recorded before a kill can be read.
        self.note(Entry::NativeStacks { file: file.clone() });
        let path = self.folder.path.join(&file);
        self.perform(&Step::NativeStacks {
            pid: self.pid,
            file,
            duration: Duration::from_secs_f64(seconds),
        })?;
        self.uploads.add(&path);
        Ok(path.to_string_lossy().into_owned())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Heap,
    Threads,
    Native,
}
