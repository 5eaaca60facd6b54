//! Data that several of the application's fields hold.

use tenure_analysis::names::{simple, simple_member};
use tenure_words::listed;

use super::{Evidence, Rule, Verdict};
use crate::Kind;

pub struct JointlyHeld;

impl Rule for JointlyHeld {
    fn name(&self) -> &'static str {
        "jointly_held"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        if let Some((field, share)) = evidence.pile.partly_shared {
            return Some(Verdict::new(
                format!(
                    "About {:.0}% of it has other holders too, such as {}.",
                    share * 100.0,
                    simple_member(&field.to_string())
                ),
                "That part is freed only when they let go of it as well.",
            ));
        }
        let suspect = Some(evidence.suspect).filter(|it| it.kind == Kind::JointlyHeld)?;
        let fields: Vec<_> = suspect.held_by.iter().map(|field| simple_member(field)).collect();
        let what = suspect.shared.as_ref().map_or("entries".to_owned(), |it| simple(&it.class));
        Some(Verdict::new(
            format!("{} hold the same {what}.", listed(&fields)),
            "Remove it from all of them: what one still holds is not freed.",
        ))
    }
}
