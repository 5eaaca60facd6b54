//! Follows one JVM from the baseline to its end.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tenure_account::{Gauge, Reason, Sample, Trigger};
use tenure_capture::main_classes;
use tenure_process::{Headroom, LimitUsage, Pid};

use super::evidence::Evidence;
use super::folder::DumpFolder;
use super::limit::LimitAlarm;
use super::steps::Failure;
use super::upload::Uploads;
use super::{
    Alarm, LIVENESS_INTERVAL, WatchEvent, WatchRequest, WatchSample, Watched, Watcher, millis, now,
    unix_ms,
};
use crate::Session;
use crate::budget::Verdict;
use crate::error::NoConsent;
use crate::journal::{CgroupFigures, DumpReason, End, Entry, Figures, Header, JournalWriter};

/// The series gets a sample early when usage has moved by this fraction of the limit.
const NOTABLE_FRACTION: u64 = 50;
/// The kernel counts a kill a moment before the JVM is gone, so the count is compared with one of this many looks ago.
const KILL_LOOKS: usize = 15;

pub struct Run<'a> {
    pub(super) request: &'a WatchRequest,
    pub(super) session: &'a Session,
    pub(super) watcher: &'a mut dyn Watcher,
    pub(super) pid: u32,
    pub(super) gauge: Gauge,
    pub(super) folder: &'a mut DumpFolder,
    pub(super) uploads: &'a Uploads,
    pub(super) journal: JournalWriter,
    /// What this process and its steps take counts against the JVM's limit.
    pub(super) shares_limit: bool,
    pub(super) evidence: Evidence,
    pub(super) latest: Sample,
    headroom: Option<Headroom>,
    alarm: LimitAlarm,
    oom_kills: VecDeque<Option<u64>>,
    can_write: bool,
}

impl<'a> Run<'a> {
    pub fn start(
        request: &'a WatchRequest,
        session: &'a Session,
        watcher: &'a mut dyn Watcher,
        (pid, mut gauge): (u32, Gauge),
        folder: &'a mut DumpFolder,
        uploads: &'a Uploads,
    ) -> Result<Run<'a>> {
        let main =
            main_classes().into_iter().find(|&(other, _)| other == pid).unwrap_or_default().1;
        folder.start_next_jvm();
        let path = folder.path.join(DumpFolder::name(pid, "jsonl"));
        let journal = JournalWriter::create(
            path,
            Header::new(pid, main, unix_ms(), request.max_dumps.is_some()),
        )
        .with_context(|| format!("cannot keep a series in {}", folder.path.display()))?;
        let headroom = Headroom::of(Pid(pid)).map(Headroom::outlasting_the_process);
        if headroom.is_none() {
            session.user.warn("the JVM's cgroup is mounted neither here nor in its container, so its limit cannot be watched");
        }
        Ok(Run {
            latest: gauge.sample()?.unwrap_or_default(),
            alarm: LimitAlarm::new(request.near_limit, request.thresholds.cooldown),
            oom_kills: [headroom.as_ref().and_then(Headroom::oom_kills)].into(),
            shares_limit: headroom
                .as_ref()
                .zip(Headroom::of(Pid::own()))
                .is_some_and(|(its, own)| own.shares_limit_with(its)),
            evidence: Evidence::default(),
            can_write: true,
            request,
            session,
            watcher,
            pid,
            gauge,
            folder,
            uploads,
            journal,
            headroom,
        })
    }

    /// Gives a verdict if the watch is to end, and none if only the JVM has.
    pub fn follow(mut self, is_stopped: &AtomicBool) -> Result<Option<Verdict>> {
        let outcome = self.record(is_stopped);
        if is_stopped.load(Ordering::SeqCst) {
            self.give_up_comparison();
        }
        let has_ended = !self.gauge.is_alive();
        self.note(Entry::End(if has_ended { self.manner_of_end() } else { End::WatchEnded }));
        let compared = self.finish_comparison();
        self.uploads.add(&self.journal.path);
        if has_ended {
            let folder = self.folder.path.to_string_lossy();
            let folder = tenure_words::shell_word(&folder);
            self.session
                .user
                .tell(&format!("JVM {} has ended. `tenure report {folder}` tells how.", self.pid));
        }
        compared.and(outcome)
    }

    fn record(&mut self, is_stopped: &AtomicBool) -> Result<Option<Verdict>> {
        self.take_account(self.usage());
        if let Err(failure) = self.take_dump(DumpReason::Baseline)? {
            self.bear(failure)?;
        }
        let (start, thresholds) = (Instant::now(), self.request.thresholds);
        let (mut trigger, mut last_dump) = (Trigger::new(thresholds), Instant::now());
        let (mut next_sample, mut sampled_usage) = (start, 0);
        while self.gauge.is_alive() {
            if is_stopped.load(Ordering::SeqCst) {
                return Ok(Some(Verdict::Within));
            }
            if self.request.max_dumps.is_some_and(|most| self.folder.count >= most) {
                self.finish_comparison()?;
                self.session
                    .user
                    .tell(&format!("The watch ends, as --max-dumps is {}.", self.folder.count));
                return Ok(Some(Verdict::Within));
            }
            self.poll_comparison()?;
            self.oom_kills.push_back(self.headroom.as_ref().and_then(Headroom::oom_kills));
            self.oom_kills.drain(..self.oom_kills.len().saturating_sub(KILL_LOOKS));
            let (usage, lead) = (self.usage(), self.lead());
            let is_near =
                usage.is_some_and(|usage| self.alarm.observe(start.elapsed(), usage, lead));
            let has_moved = usage
                .is_some_and(|it| it.used.abs_diff(sampled_usage) > it.limit / NOTABLE_FRACTION);
            if is_near || has_moved || Instant::now() >= next_sample {
                (next_sample, sampled_usage) =
                    (Instant::now() + self.request.every, usage.map_or(0, |it| it.used));
                let Some(figures) = self.take_sample(usage)? else { break };
                let reason = trigger
                    .observe(last_dump.elapsed(), &self.latest)
                    .filter(|_| !self.is_comparing());
                if let Some(cgroup) = figures.cgroup.filter(|_| is_near) {
                    self.take_incident(cgroup)?;
                } else if let Some(reason) = reason {
                    if let Some(verdict) = self.dump_for(reason)? {
                        return Ok(Some(verdict));
                    }
                    (trigger, last_dump) = (Trigger::new(thresholds), Instant::now());
                } else if self.is_account_due() {
                    self.take_account(usage);
                }
            }
            std::thread::sleep(
                next_sample.saturating_duration_since(Instant::now()).min(LIVENESS_INTERVAL),
            );
        }
        Ok(None)
    }

    fn dump_for(&mut self, reason: Reason) -> Result<Option<Verdict>> {
        self.watcher.alarm(Alarm::Threshold(reason))?;
        let reason = match reason {
            Reason::Growth { .. } => DumpReason::Growth,
            Reason::Pause(_) => DumpReason::Pause,
        };
        match self.take_dump(reason)? {
            Err(full @ Failure::Full(_)) if self.ends_for(&full) => {
                Ok(Some(Verdict::Over(vec![format!("The watch ends: {full}.")])))
            }
            Err(failure) => self.bear(failure).map(|()| None),
            Ok(_) => Ok(None),
        }
    }

    /// A flight recorder goes on without a dump, unless dumps or their bound are what the user asked for.
    fn ends_for(&self, failure: &Failure) -> bool {
        let is_over_budget =
            matches!((failure, &self.request.jvm), (Failure::Full(_), Watched::Pid(_)))
                && self.request.max_disk.is_some();
        self.gauge.is_alive() && (self.request.max_dumps.is_some() || is_over_budget)
    }

    fn bear(&mut self, failure: Failure) -> Result<()> {
        match failure {
            _ if !self.ends_for(&failure) => self.miss("No dump was taken", &failure),
            Failure::NoConsent(message) => return Err(NoConsent(message).into()),
            _ => return Err(failure.into()),
        }
        Ok(())
    }

    pub(super) fn usage(&self) -> Option<LimitUsage> {
        let usage = self.headroom.as_ref()?.usage()?;
        // A comparison gives way when memory runs out, so what it takes is no reason for an incident.
        let own = if self.shares_limit { self.evidence.comparison_bytes() } else { 0 };
        Some(LimitUsage { used: usage.used.saturating_sub(own), ..usage })
    }

    /// `None` once the JVM has ended.
    fn take_sample(&mut self, usage: Option<LimitUsage>) -> Result<Option<Figures>> {
        let Some(sample) = self.gauge.sample()? else { return Ok(None) };
        self.latest = sample;
        let figures = Figures {
            heap_used: sample.heap_used,
            heap_committed: sample.heap_committed,
            after_gc: sample.survived,
            rss: sample.rss,
            collections: sample.collections,
            paused_ms: millis(sample.paused),
            longest_pause_ms: millis(sample.longest_pause),
            threads: sample.threads,
            classes: sample.classes,
            cgroup: usage.map(|usage| CgroupFigures {
                usage: usage.used,
                limit: usage.limit,
                oom_kills: self.oom_kills.back().copied().flatten(),
                time_left_s: self
                    .alarm
                    .time_left(usage)
                    .as_ref()
                    .map(Duration::as_secs_f64)
                    .map(f64::round),
            }),
        };
        self.note(Entry::Sample(figures.clone()));
        let parts = self.evidence.latest_parts();
        self.show(WatchEvent::Sample(WatchSample {
            time: now(),
            pid: self.pid,
            figures: figures.clone(),
            parts,
        }))?;
        Ok(Some(figures))
    }

    fn manner_of_end(&self) -> End {
        let after = self.headroom.as_ref().and_then(Headroom::oom_kills);
        // The cgroup may be gone by now, and have counted the kill at an earlier look.
        let most = self.oom_kills.iter().copied().chain([after]).max().flatten();
        match self.oom_kills[0] {
            Some(before) if most > Some(before) => End::OomKill,
            Some(before) if after != Some(before) => End::Vanished,
            _ => End::Exit,
        }
    }

    /// A full disk does not end the watch, since the evidence may still find room.
    pub(super) fn note(&mut self, entry: Entry) {
        let written = self.journal.append(unix_ms(), entry);
        if let (Err(error), true) = (&written, self.can_write) {
            self.session
                .user
                .warn(&format!("cannot add to {}: {error}", self.journal.path.display()));
        }
        self.can_write = written.is_ok();
    }

    pub(super) fn miss(&mut self, what: &str, why: &Failure) {
        self.session.user.warn(&format!("{}: {why}", what.to_lowercase()));
        self.note(Entry::Missed(format!("{what}: {why}")));
    }
}
