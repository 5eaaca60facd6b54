//! A suspect, as a colleague would put it.

use tenure_analysis::suspects::{Kind, Suspect};

use crate::commands::heap::open::Dump;
use crate::commands::heap::origins;
use crate::commands::heap::words::{self, Page};
use crate::text::{bytes, count, counted, percent};

pub fn describe(page: &mut Page, number: usize, suspect: &Suspect, total: u64) {
    page.heading(&format!(
        "{number}. {} ({}): {}",
        bytes(suspect.retained),
        percent(suspect.retained, total),
        headline(suspect)
    ));
    remarks(suspect).iter().for_each(|remark| page.line(&format!("   {remark}")));
    page.path(&suspect.path, 3, suspect.kind != Kind::ClassLoader);
    if let Some(collection) = &suspect.collection {
        page.line(&format!(
            "   {} {}",
            if suspect.count > 1 { "piling up in, for one," } else { "piling up in" },
            words::object(collection)
        ));
        suspect
            .samples
            .iter()
            .for_each(|entry| page.faint(&format!("     {}", words::entry(entry))));
    }
    page.line("   made of");
    page.add(words::class_table(&suspect.contents, 5));
    if let Some(allocated) = &suspect.allocated {
        page.line(&format!("   allocated by {}", origins::basis(allocated)));
        origins::sites(page, allocated, suspect.retained, 5);
    }
}

/// The headline and the remarks, for the pages.
pub fn wording(suspect: &Suspect) -> (String, Vec<String>) {
    (headline(suspect), remarks(suspect))
}

fn headline(suspect: &Suspect) -> String {
    let objects = if suspect.count > 1 {
        format!("{} {}", count(suspect.count), words::family(&suspect.family))
    } else {
        format!("one {}", suspect.family.class)
    };
    let thread = match &suspect.path.root.thread {
        _ if suspect.count > 1 => "several threads".to_owned(),
        Some(name) => format!("thread \"{name}\""),
        None => "a thread".to_owned(),
    };
    match (suspect.kind, &suspect.loaders) {
        (_, Some(loaders)) => {
            format!("a class-loader leak of {} × {}", count(loaders.count), loaders.class)
        }
        (Kind::ThreadLocal, _) => format!("a ThreadLocal of {thread}, in {objects}"),
        (Kind::ThreadStack, _) if suspect.path.root.inferred.is_some() => {
            format!("the stacks of parked virtual threads (inferred), in {objects}")
        }
        (Kind::ThreadStack, _) => format!("the stack of {thread}, in {objects}"),
        (Kind::FinalizerQueue, _) => "objects in the finalizer queue".to_owned(),
        (Kind::JointlyHeld, _) if suspect.shared.is_some() => {
            format!("{objects} in {}, held jointly by {}", suspect.holder, listed(&suspect.held_by))
        }
        (Kind::JointlyHeld, _) => {
            format!("{objects}, held jointly by {}", listed(&suspect.held_by))
        }
        _ => format!("{objects}, held by {}", suspect.holder),
    }
}

fn remarks(suspect: &Suspect) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(loaders) = &suspect.loaders {
        let copies = loaders
            .duplicate
            .as_ref()
            .map(|class| format!(", with copies of {class}"))
            .unwrap_or_default();
        remarks.push(format!(
            "This path keeps {} loaded{copies}.",
            counted(loaders.classes, "class", "classes")
        ));
    }
    match suspect.kind {
        Kind::ThreadLocal => {
            remarks.push("A value stays until remove() is called or its thread ends.".to_owned())
        }
        Kind::FinalizerQueue => {
            remarks.push(match suspect.finalizer_backlog {
                Some(0) | None => {
                    "An object with a finalize() method stays until that has run.".to_owned()
                }
                Some(backlog) => format!(
                    "{} are queued: the Finalizer thread is blocked, or slower than they are made.",
                    count(backlog)
                ),
            });
        }
        Kind::JointlyHeld => {
            let shared = suspect
                .shared
                .as_ref()
                .map(|shared| format!("They share {}. ", words::object(shared)))
                .unwrap_or_default();
            remarks.push(format!("{shared}Clearing one of these fields alone frees none of it."));
        }
        _ => {}
    }
    let others: Vec<_> =
        suspect.held_by.iter().filter(|&owner| *owner != suspect.holder).cloned().collect();
    if !others.is_empty()
        && !matches!(suspect.kind, Kind::JointlyHeld | Kind::FinalizerQueue)
        && suspect.held_by.len() > 1
    {
        remarks.push(format!("Also held by {}.", listed(&others)));
    }
    if suspect.weakly_held && suspect.kind != Kind::FinalizerQueue {
        remarks.push(
            "Only soft or weak references hold most of this, so the collector can free it."
                .to_owned(),
        );
    }
    remarks
}

fn listed(names: &[String]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// The commands that tell more about it.
pub fn next(suspect: &Suspect, dump: &Dump) -> Vec<String> {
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
