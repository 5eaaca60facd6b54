//! The values of a `ThreadLocal`, among them the diagnostic context (MDC) of a logger.

use super::{Evidence, Rule, Verdict};
use crate::Kind;
use crate::growth::Holder;

const CONTEXTS: [&str; 4] =
    ["MDCAdapter", "ThreadContextMap", "log4j.MDC", "logmanager.ThreadLocalMDC"];

pub struct ThreadLocal;

impl Rule for ThreadLocal {
    fn name(&self) -> &'static str {
        "thread_local"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let Holder::ThreadLocal(field) = evidence.pile.holder else { return None };
        (evidence.suspect.kind == Kind::ThreadLocal).then_some(())?;
        let is_context = |class: &str| CONTEXTS.iter().any(|it| class.ends_with(it));
        Some(match field {
            Some(field) if is_context(field.class) => Verdict::new(
                "This is the logging context (MDC), which keeps each key until it is removed or its thread ends.",
                "Call MDC.clear() in a finally block after each task, and put no ids into the keys.",
            ),
            Some(_) => Verdict::new(
                "A value stays until remove() is called or its thread ends, and a pool's threads do not end.",
                "Call remove() in a finally block after each task.",
            ),
            None => Verdict::new(
                "The ThreadLocal itself is gone, and a thread drops such values only now and then.",
                "Keep the ThreadLocal in a static field, and call remove() after each task.",
            ),
        })
    }
}
