//! The report on a heap, with the commands to try next.

use std::path::Path;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::{Question, Window};
use tenure_diagnosis::{Kind, Report, ReportQuestion, Suspect};

use tenure_profile::View;

use super::{Dump, Task};
use crate::{Answer, Caveats, UsageError};

#[derive(Serialize, JsonSchema)]
pub struct HeapReport {
    /// The file that the ids belong to, if a later command can use it.
    pub dump: Option<String>,
    #[serde(flatten)]
    pub report: Report,
    /// Commands to try.
    pub next: Vec<String>,
}

impl Dump {
    /// `recording` adds who allocated the suspects' classes.
    pub fn report(
        &self,
        question: &ReportQuestion,
        window: Window,
        recording: Option<&Path>,
        task: &Task,
    ) -> Result<Answer<HeapReport>> {
        let open =
            |path| anyhow::Ok((path, self.session.open_recording(path, &self.reading.debug)?));
        let recording = recording.map(open).transpose()?;
        let mut answer = self.inspect(task, |inspector| Ok(question.answer(inspector, window)?))?;
        if let Some((path, recording)) = recording {
            let message = format!(
                "{} has no samples of allocation; record with settings=profile",
                path.display()
            );
            ensure!(recording.has(View::Alloc), UsageError(message));
            answer.result.add_sites_by_class(&recording);
            let notes = Caveats { partial: false, warnings: recording.warnings() };
            answer.caveats.include(&path.display().to_string(), &notes);
        }
        Ok(answer.map(|report| HeapReport {
            dump: self.lasting_path().map(|path| path.to_string_lossy().into_owned()),
            next: next(&report, self),
            report,
        }))
    }

    /// The HPROF file, if a later command can use it.
    pub fn lasting_path(&self) -> Option<&Path> {
        let path = self.resolved.path.as_path();
        (!self.resolved.is_temporary() && path != Path::new("-")).then_some(path)
    }
}

fn next(report: &Report, dump: &Dump) -> Vec<String> {
    let mut commands = match report.suspects.first() {
        Some(first) => next_for(first, dump),
        None => {
            let diff = dump.command("diff", &["LATER"]);
            vec![dump.command("top", &[]), format!("{diff}    # what grows, with a later dump")]
        }
    };
    if report.summary.has_large_buffers() && report.suspects.iter().all(|it| it.outside_heap == 0) {
        let why = dump.command("why", &["java.nio.DirectByteBuffer"]);
        commands.insert(0, format!("{why}    # who holds the direct buffers"));
    }
    if let Some(unrooted) = &report.unrooted {
        let show = dump.command("show", &[&unrooted.largest.id.to_string()]);
        commands.insert(0, format!("{show}    # what no root leads to"));
    }
    commands.dedup();
    commands
}

/// The commands that tell more about it.
fn next_for(suspect: &Suspect, dump: &Dump) -> Vec<String> {
    let id = suspect.id.to_string();
    let command = |verb, arguments: &[&str], purpose| {
        format!("{}    # {purpose}", dump.command(verb, arguments))
    };
    let threads = || command("threads", &[], "what the threads are doing");
    let is_inferred = suspect.path.root.inferred.is_some();
    let mut commands = match (suspect.kind, &suspect.loaders) {
        (_, Some(loaders)) => {
            return vec![command("why", &[&loaders.class], "what keeps each loader")];
        }
        (Kind::ManyThreads | Kind::FinalizerQueue, _) => return vec![threads()],
        (Kind::DirectBuffers, _) => {
            return vec![command("why", &["java.nio.DirectByteBuffer"], "who holds the buffers")];
        }
        (Kind::ThreadStack | Kind::ThreadLocal, _) if !is_inferred => vec![threads()],
        _ => vec![command("why", &[&id], "every path to it")],
    };
    if suspect.set != id {
        commands.push(command(
            "objects",
            &[&suspect.set, "--by", "retained"],
            "all that it is made of",
        ));
    }
    commands.insert(0, command("show", &[&id], "its entries or fields"));
    if !suspect.freed_by.is_empty() {
        let fields = suspect.freed_by.iter().map(String::as_str);
        let arguments: Vec<_> = ["--if-cleared"].into_iter().chain(fields).collect();
        commands.push(command("top", &arguments, "what a fix would free"));
    }
    commands
}
