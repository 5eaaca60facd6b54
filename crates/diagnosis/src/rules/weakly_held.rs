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
        (suspect.weakly_held && suspect.kind != Kind::FinalizerQueue).then_some(())?;
        let percent = 100.0 * evidence.diagnosis.weakly_held_share(evidence.pile);
        Some(Verdict::new(
            format!(
                "Only soft or weak references hold about {percent:.0}% of this, which the collector can free."
            ),
            "That part only makes collections longer; if the rest grows, it is the leak.",
        ))
    }
}
