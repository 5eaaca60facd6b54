//! The diagnosis: what fills the heap, and who holds it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::Object;
use tenure_heap::facts::Crash;

use crate::suspects::Suspect;
use crate::threads::Thread;
use crate::waste::Waste;
use crate::{Brief, ClassRow, Inspector, Question, Summary, TargetError, Unrooted, Window};

const MAX_ROWS: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReportQuestion {
    /// Looking for waste reads the whole dump again.
    pub waste: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub summary: Summary,
    /// What ended the process of a core.
    pub crash: Option<Crash>,
    /// The thread that threw the `OutOfMemoryError`.
    pub out_of_memory: Option<Thread>,
    pub suspects: Vec<Suspect>,
    /// The suspects past the limit. With none here either, nothing stands out.
    pub more_suspects: u64,
    /// Where much is unreachable after a full collection, the largest part of that.
    pub unrooted: Option<Unrooted>,
    /// The top of the dominator tree.
    pub largest_objects: Vec<Brief>,
    /// By the shallow size of the reachable instances.
    pub largest_classes: Vec<ClassRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waste: Option<Waste>,
}

impl Question for ReportQuestion {
    type Answer = Report;

    /// The window's end bounds the suspects and each list of waste.
    fn answer(&self, inspector: &Inspector, window: Window) -> Result<Report, TargetError> {
        Ok(inspector.report(window.end(), self.waste))
    }
}

impl Inspector<'_> {
    fn report(&self, limit: usize, with_waste: bool) -> Report {
        let heap = self.heap;
        let largest =
            || heap.children_retaining(Object::ROOT, (heap.reachable_total() / 1000).max(1));
        let mut suspects = self.suspects();
        let more_suspects = suspects.len().saturating_sub(limit) as u64;
        suspects.truncate(limit);
        Report {
            summary: self.summary(),
            crash: heap.census().facts.crash.clone().map(|mut crash| {
                crash.thread.take_if(|_| !self.shows_values());
                crash
            }),
            out_of_memory: self.out_of_memory_thread(),
            suspects,
            more_suspects,
            unrooted: self.unrooted(),
            largest_objects: largest()
                .into_iter()
                .take(MAX_ROWS)
                .map(|object| self.brief(object))
                .collect(),
            largest_classes: self.class_rows(
                heap.classes()
                    .iter()
                    .map(|(class, _)| (class, heap.class_use(class).live))
                    .filter(|(_, live)| live.count > 0),
                MAX_ROWS,
            ),
            waste: with_waste.then(|| self.waste(limit)),
        }
    }
}
