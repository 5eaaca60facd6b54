//! `tenure threads`

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use tenure_analysis::Brief;
use tenure_analysis::threads::{self, Thread};
use tenure_heap::facts::ThreadState;

use super::open::{HeapArgs, SOURCE_HELP};
use super::words::{self, Page};
use crate::commands::Global;
use crate::commands::capture::{self, Deadlock, deadlock_text};
use crate::output;
use crate::text::{bytes, counted, percent};

const TEXT_THREADS: usize = 50;
/// Text names the locals that retain this much; JSON has them all.
const LEAST_LOCAL: u64 = 1024;
const MOST_LOCALS: usize = 3;

#[derive(Args)]
pub struct Threads {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// For a pid or a core: print stacks, states and locks, and take no dump
    #[arg(long)]
    stacks_only: bool,
    /// List at most this many threads, those that retain most [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    threads: threads::Threads,
    deadlocks: Vec<Deadlock>,
    #[serde(skip)]
    states: Vec<ThreadState>,
}

impl Threads {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        if self.stacks_only {
            return capture::stacks_only(&self.source, &self.heap.process, self.limit, global);
        }
        let resolved = capture::resolve_with_states(&self.source, &self.heap.process, global)?;
        let dump = self.heap.open_resolved(&self.source, resolved, global)?;
        let limit = self.limit.unwrap_or(if global.json { usize::MAX } else { TEXT_THREADS });
        let (answer, caveats) = dump.ask(|inspector, _| {
            let states =
                &dump.resolved.facts.as_ref().unwrap_or(&inspector.heap.census().facts).threads;
            Ok(Answer {
                threads: inspector.threads(states, limit),
                deadlocks: Deadlock::all(states),
                states: states.clone(),
            })
        })?;
        output::print(global, &answer, &caveats, |answer| text(answer, Page::new(&caveats)))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn text(answer: &Answer, mut page: Page) -> String {
    page.add(deadlock_text(&answer.states));
    page.line(&format!(
        "{}, by what each alone holds of the {} that are reachable",
        counted(answer.threads.total, "thread", "threads"),
        bytes(answer.threads.reachable_total)
    ));
    for thread in &answer.threads.threads {
        let state = thread.state.as_ref().map(|state| format!(" {state},")).unwrap_or_default();
        let in_locals = if thread.thread_locals < LEAST_LOCAL {
            String::new()
        } else {
            format!(", {} of it in ThreadLocals", bytes(thread.thread_locals))
        };
        page.heading(&format!(
            "\"{}\" {},{state} retains {} ({}){in_locals}",
            thread.name,
            thread.id,
            bytes(thread.retained),
            percent(thread.retained, answer.threads.reachable_total)
        ));
        if let Some(lock) = &thread.waiting_for {
            let owner = answer.states.iter().find(|state| Some(state.id) == lock.owner);
            let owner =
                owner.map(|owner| format!(", held by \"{}\"", owner.name)).unwrap_or_default();
            page.line(&format!("  waits for {} {}{owner}", lock.class, lock.id));
        }
        stack(&mut page, thread, usize::MAX);
    }
    page.more(0, answer.threads.total, answer.threads.threads.len());
    page.finish()
}

/// The innermost frames, with the large things that they hold.
pub fn stack(page: &mut Page, thread: &Thread, most_frames: usize) {
    let locals = |page: &mut Page, locals: &[Brief]| {
        for local in locals
            .iter()
            .filter(|local| local.retained >= LEAST_LOCAL && local.id != thread.id)
            .take(MOST_LOCALS)
        {
            // What it holds alone is part of its own size.
            let verb = if local.retained > thread.retained { "shares" } else { "holds" };
            page.line(&format!(
                "       {verb} {} in {}",
                bytes(local.retained),
                words::object(local)
            ));
        }
    };
    for frame in thread.frames.iter().take(most_frames) {
        page.faint(&format!("  at {}", words::frame(&frame.frame)));
        locals(page, &frame.locals);
    }
    page.more(2, thread.frames.len() as u64, most_frames);
    locals(page, &thread.locals);
}
