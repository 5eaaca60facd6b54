//! The report on a heap, with the commands to try next.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::Window;
use tenure_analysis::report::{Report, ReportQuestion};
use tenure_analysis::suspects::{Kind, Suspect};

use super::Dump;
use crate::Answer;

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
    pub fn report(&self, question: &ReportQuestion, window: Window) -> Result<Answer<HeapReport>> {
        let path = &self.resolved.path;
        let is_lasting = !self.resolved.is_temporary() && path != Path::new("-");
        Ok(self.ask(question, window)?.map(|report| HeapReport {
            dump: is_lasting.then(|| path.to_string_lossy().into_owned()),
            next: next(&report, self),
            report,
        }))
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
    if report.summary.has_large_buffers() {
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
    match (suspect.kind, &suspect.loaders) {
        (_, Some(loaders)) => vec![dump.command("why", &[&loaders.class])],
        (Kind::ThreadStack | Kind::FinalizerQueue, _) if suspect.path.root.inferred.is_none() => {
            vec![dump.command("threads", &[])]
        }
        (Kind::JointlyHeld, _) => vec![dump.command("why", &[&id])],
        _ => vec![dump.command("show", &[&id]), dump.command("top", &["--under", &id])],
    }
}
