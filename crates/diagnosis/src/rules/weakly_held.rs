//! What the collector can free when it needs room.

use super::{Evidence, Rule, Verdict};
use crate::Kind;

pub struct WeaklyHeld;

impl Rule for WeaklyHeld {
    fn name(&self) -> &'static str {
        "weakly_held"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let suspect = evidence.suspect;
        (suspect.weakly_held && suspect.kind != Kind::FinalizerQueue).then(|| {
            Verdict::new(
                "Only soft or weak references hold most of this, so the collector can free it.",
                "It cannot cause an OutOfMemoryError, but it can make collections longer.",
            )
        })
    }
}
