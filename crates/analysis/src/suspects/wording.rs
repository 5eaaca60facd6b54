//! A suspect in words.

use tenure_words::{count, counted, listed};

use super::{Kind, Suspect};

pub(super) fn headline(suspect: &Suspect) -> String {
    let objects = if suspect.count > 1 {
        format!("{} {}", count(suspect.count), suspect.family)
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

pub(super) fn remarks(suspect: &Suspect) -> Vec<String> {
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
                .map(|shared| format!("They share {}. ", shared.class))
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
