//! Objects that wait for `finalize()`.

use tenure_words::count;

use super::{Evidence, Rule, Verdict};
use crate::Kind;

pub struct Finalizer;

impl Rule for Finalizer {
    fn name(&self) -> &'static str {
        "finalizer"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        (evidence.suspect.kind == Kind::FinalizerQueue).then_some(())?;
        let text = match evidence.suspect.finalizer_backlog {
            Some(0) | None => {
                "An object with a finalize() method stays until that has run.".to_owned()
            }
            Some(backlog) => format!(
                "{} are queued: the Finalizer thread is blocked, or slower than they are made.",
                count(backlog)
            ),
        };
        Some(Verdict::new(text, "Close them where they are used, and remove finalize()."))
    }
}
