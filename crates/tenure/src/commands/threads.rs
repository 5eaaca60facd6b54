//! `tenure threads`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::threads::{self, AwaitedLock, Locals, Thread, ThreadsQuestion};
use tenure_session::capture;
use tenure_session::heap::HeapOptions;

use super::Global;
use super::dump::crash_text;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{ALERT, Screen, bytes, count, counted, objects, percent};

const TEXT_THREADS: usize = 50;
/// A thread with its locals takes about 10 KB of JSON. The groups account for the others.
const JSON_THREADS: usize = 1000;
/// Text names the locals that retain this much or have a value; JSON has them all.
const MIN_LOCAL: u64 = 1024;
const MAX_LOCALS: usize = 3;

#[derive(Args)]
pub struct Threads {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// For a pid or a core: print stacks, states and locks, and take no dump
    #[arg(long)]
    stacks_only: bool,
    /// List at most this many threads and groups, those that retain most; 0 is all [default: 50, or 1,000 with --json]
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Threads {
    pub fn run(self, global: &Global) -> Result<()> {
        let (session, options) = (global.session(), self.heap.options());
        if self.stacks_only {
            let window = self.limit.map_or(Window::ALL, Window::first);
            let answer = capture::stacks(&session, &self.source, &options.capture, window)?;
            return output::print(global, &answer, |stacks| {
                let mut screen = Screen::new(&answer.caveats);
                stacks.crash.iter().for_each(|crash| screen.heading(&crash_text(crash)));
                text(&stacks.threads, screen)
            });
        }
        let options = HeapOptions { needs_thread_states: true, ..options };
        let window = Window::first(self.limit.unwrap_or(if global.json {
            JSON_THREADS
        } else {
            TEXT_THREADS
        }));
        let answer = session.open_heap(&self.source, &options)?.ask(&ThreadsQuestion {}, window)?;
        output::print(global, &answer, |threads| text(threads, Screen::new(&answer.caveats)))
    }
}

fn text(all: &threads::Threads, mut screen: Screen) -> String {
    for deadlock in &all.deadlocks {
        screen.styled(ALERT, &format!("Deadlock of {} threads:", deadlock.threads.len()));
        for (name, lock) in deadlock.threads.iter().zip(&deadlock.locks) {
            screen.line(&format!("  \"{name}\" {}", waiting(lock)));
        }
        screen.line("");
    }
    if let Some(total) = all.reachable_total {
        let (threads, total) = (counted(all.total, "thread", "threads"), bytes(total));
        screen.line(&format!(
            "{threads}, by what each alone holds of the {total} that are reachable"
        ));
    }
    for group in &all.groups {
        let thread = &group.example;
        let state = group.state.as_ref().map(|state| format!(" {state}")).unwrap_or_default();
        let memory = group.retained.zip(all.reachable_total).map(|(retained, total)| {
            let size = format!("{} ({})", bytes(retained), percent(retained, total));
            let in_locals =
                thread.memory.as_ref().map(|it| it.thread_locals).filter(|&it| it >= MIN_LOCAL);
            let whose = if group.count > 1 { "the largest" } else { "it" };
            let in_locals =
                in_locals.map(|it| format!(", {} of {whose} in ThreadLocals", bytes(it)));
            match group.count {
                1 => format!(", {}, retains {size}{}", thread.id, in_locals.unwrap_or_default()),
                _ => format!(", retain {size}{}", in_locals.unwrap_or_default()),
            }
        });
        let many =
            if group.count > 1 { format!("{} × ", count(group.count)) } else { String::new() };
        screen.heading(&format!("{many}\"{}\"{state}{}", group.name, memory.unwrap_or_default()));
        if let Some(shared) = group.shared.filter(|&it| it >= MIN_LOCAL) {
            screen.line(&format!(
                "  {} more is held by its locals together with other threads'",
                bytes(shared)
            ));
        }
        if group.count > 1 {
            screen.line(&format!("  such as \"{}\" {}", thread.name, thread.id));
        }
        thread.waiting_for.iter().for_each(|lock| screen.line(&format!("  {}", waiting(lock))));
        stack(&mut screen, thread);
    }
    screen.more(0, all.total_groups, all.groups.len());
    screen.finish()
}

fn waiting(lock: &AwaitedLock) -> String {
    let owner = lock.owner_name.as_ref().map(|owner| format!(", held by \"{owner}\""));
    format!("waits for {} {}{}", lock.class, lock.id, owner.unwrap_or_default())
}

/// The frames, with the large things and the values that they hold.
fn stack(screen: &mut Screen, thread: &Thread) {
    let own = thread.memory.as_ref().map(|memory| &memory.held);
    let locals = |screen: &mut Screen, held: Option<&Locals>| {
        let locals = held.into_iter().flat_map(|held| &held.locals);
        let telling = locals
            .filter(|it| (it.retained >= MIN_LOCAL || it.value.is_some()) && it.id != thread.id);
        for local in telling.take(MAX_LOCALS) {
            if local.retained < MIN_LOCAL {
                screen.line(&format!("       has {}", objects::value(Some(local))));
                continue;
            }
            // What it holds alone is part of its own size.
            let is_shared = own.is_some_and(|own| local.retained > own.retained);
            let verb = if is_shared { "shares" } else { "holds" };
            screen.line(&format!(
                "       {verb} {} in {}",
                bytes(local.retained),
                objects::object(local)
            ));
        }
    };
    for frame in &thread.frames {
        screen.faint(&format!("  at {}", frame.frame));
        locals(screen, frame.held.as_ref());
    }
    locals(screen, own);
}
