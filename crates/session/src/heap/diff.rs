//! What grew between two heaps.

use anyhow::Result;
use tenure_analysis::diff::{self, Diff};

use super::{Dump, Task};
use crate::{Answer, Caveats};

/// `limit` bounds the holders. A damaged index is rebuilt alone, and the other one stays open.
pub fn compare(old: &Dump, new: &Dump, limit: usize, task: &Task) -> Result<Answer<Diff>> {
    let outer = old.inspect(task, |old| {
        old.heap.release_memory();
        new.inspect(task, |new| Ok(diff::compare(&old.borrowed(), &new.borrowed(), limit)))
    })?;
    let (mut caveats, diff) = (Caveats::default(), outer.result.result);
    caveats.include("the old heap", &outer.caveats);
    caveats.include("the new heap", &outer.result.caveats);
    if diff.old.totals.layout != diff.new.totals.layout {
        let warning = "the two JVMs lay out objects differently, which alone changes sizes";
        caveats.warnings.push(warning.to_owned());
    }
    Ok(Answer::new(diff, caveats))
}
