//! What keeps class loaders that should have gone.

use tenure_analysis::Role;
use tenure_analysis::names::simple;
use tenure_words::counted;

use super::{Evidence, Rule, Verdict};
use crate::growth::THREAD_LOCAL_ENTRY;

const MAX_ABOVE: usize = 5;

pub struct ClassLoader;

impl Rule for ClassLoader {
    fn name(&self) -> &'static str {
        "class_loader"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let (loaders, inspector) = (evidence.suspect.loaders.as_ref()?, evidence.inspector);
        let (place, _) = evidence.diagnosis.loaders.first_stale(evidence.way)?;
        let (above, pin) = (&evidence.way[..place], evidence.way[place]);
        let passes = |class: &str| {
            let mut near = above.iter().rev().take(MAX_ABOVE);
            near.any(|&it| inspector.label(it).trim_start_matches("class ") == class)
        };
        let by_thread = above
            .last()
            .copied()
            .or(Some(pin))
            .is_some_and(|it| inspector.role(it) == Role::Thread);
        let name = simple(inspector.label(pin).trim_start_matches("class "));
        let (cause, advice) = if passes(THREAD_LOCAL_ENTRY) {
            (
                format!("a {name} in a ThreadLocal"),
                "Call remove() on it before its application stops.",
            )
        } else if passes("java.sql.DriverManager") {
            (
                format!("the JDBC driver {name}"),
                "Call DriverManager.deregisterDriver when its application stops.",
            )
        } else if passes("java.lang.ApplicationShutdownHooks") {
            (
                "a shutdown hook".to_owned(),
                "Call Runtime.removeShutdownHook when its application stops.",
            )
        } else if by_thread {
            (
                "a thread that still runs".to_owned(),
                "Stop the threads of an application when it stops.",
            )
        } else if loaders.duplicate.is_none() && loaders.count > 1 {
            (
                format!("a reference to {name}"),
                "Compile each script or template once, and reuse its class.",
            )
        } else {
            (
                format!("a reference to {name}"),
                "Remove that reference when its application or plugin stops.",
            )
        };
        let copies = loaders
            .duplicate
            .as_ref()
            .map(|class| format!(", with copies of {class}"))
            .unwrap_or_default();
        let classes = counted(loaders.classes, "class stays", "classes stay");
        Some(Verdict::new(
            format!("{classes} in Metaspace{copies}. One loader is kept by {cause}."),
            advice,
        ))
    }
}
