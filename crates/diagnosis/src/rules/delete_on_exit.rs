//! The paths that `File.deleteOnExit` keeps until the JVM ends.

use tenure_words::counted;

use super::{Evidence, Rule, Verdict};
use crate::growth::Holder;

pub struct DeleteOnExit;

impl Rule for DeleteOnExit {
    fn name(&self) -> &'static str {
        "delete_on_exit"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let Holder::Field(field) = evidence.pile.holder else { return None };
        (field.class == "java.io.DeleteOnExitHook").then_some(())?;
        let paths = counted(evidence.suspect.entries?, "path", "paths");
        let verdict = Verdict::new(
            "The JDK keeps each path until the JVM exits, even after the file is deleted.",
            "Delete each file in a finally block; the paths show which code makes them.",
        );
        Some(verdict.headed(format!("File.deleteOnExit has been called for {paths}")))
    }
}
