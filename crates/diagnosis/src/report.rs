//! The diagnosis: what fills the heap, and who holds it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_analysis::waste::Waste;
use tenure_analysis::{
    Brief, ClassRow, Inspector, Question, Summary, TargetError, Unrooted, Window,
};
use tenure_heap::Object;
use tenure_heap::facts::Crash;

use crate::{Diagnosis, OutOfMemory, Suspect};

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
    pub out_of_memory: Option<OutOfMemory>,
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
        let (heap, diagnosis) = (inspector.heap, Diagnosis::new(inspector));
        let out_of_memory = diagnosis.out_of_memory();
        let mut suspects = diagnosis.suspects(out_of_memory.as_ref().map(|it| it.kind));
        let more_suspects = suspects.len().saturating_sub(window.end()) as u64;
        suspects.truncate(window.end());
        for (number, suspect) in (1..).zip(&mut suspects) {
            suspect.set = match suspect.objects[..] {
                [only] => heap.id(only).to_string(),
                _ => format!("suspect:{number}"),
            };
        }
        let largest = heap.children_retaining(Object::ROOT, (heap.reachable_total() / 1000).max(1));
        let classes = heap.classes().iter().map(|(class, _)| (class, heap.class_use(class).live));
        Ok(Report {
            summary: inspector.summary(),
            crash: heap.census().facts.crash.clone().map(|mut crash| {
                crash.thread.take_if(|_| !inspector.shows_values());
                crash
            }),
            out_of_memory,
            suspects,
            more_suspects,
            unrooted: inspector.unrooted(),
            largest_objects: largest.iter().take(MAX_ROWS).map(|&it| inspector.brief(it)).collect(),
            largest_classes: inspector.class_rows(classes.filter(|it| it.1.count > 0), MAX_ROWS),
            waste: self.waste.then(|| inspector.waste(window.end())),
        })
    }
}

/// The objects of a suspect, counted from 1.
pub fn objects_of_suspect(inspector: &Inspector, number: usize) -> Option<Vec<Object>> {
    let diagnosis = Diagnosis::new(inspector);
    let suspects = diagnosis.suspects(diagnosis.out_of_memory().map(|it| it.kind));
    Some(suspects.into_iter().nth(number.checked_sub(1)?)?.objects)
}
