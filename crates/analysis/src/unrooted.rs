//! What to tell the user where a dump lacks roots.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::{Amount, Reach};

use crate::{Brief, ClassRow, Inspector};

const MAX_CONTENTS: usize = 5;

/// The largest like structures that no root leads to, in a dump that should have no garbage.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unrooted {
    /// The head of the largest. The other heads are of its class.
    pub largest: Brief,
    /// How many structures there are.
    pub count: u64,
    /// The unreachable objects that the heads lead to, themselves included.
    pub objects: u64,
    pub bytes: u64,
    pub contents: Vec<ClassRow>,
}

impl Inspector<'_> {
    pub fn unrooted(&self) -> Option<Unrooted> {
        let (largest, found) = self.heap.unrooted()?;
        let total: Amount = found.contents.iter().map(|&(_, amount)| amount).sum();
        Some(Unrooted {
            largest: self.brief(largest),
            count: found.count,
            objects: total.count,
            bytes: total.bytes,
            contents: self.class_rows(found.contents.iter().copied(), MAX_CONTENTS),
        })
    }
}

/// JDK 21 writes no roots for the frames of parked virtual threads.
pub(crate) fn virtual_thread_warning(reach: &Reach) -> Option<String> {
    let consequence = if reach.parked_unknown {
        "it has garbage too, so what only they hold counts as unreachable"
    } else if reach.parked.count > 0 {
        "objects that nothing refers to are inferred to be theirs (but not int[], which may be filler)"
    } else {
        return None;
    };
    Some(format!(
        "this dump has no roots for parked virtual threads, and {consequence}; `tenure dump PID` writes those roots"
    ))
}
