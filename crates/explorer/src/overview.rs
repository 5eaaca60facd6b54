//! The answers that the explorer and the offline report have in common.

use serde::Serialize;
use tenure_analysis::browse::Tile;
use tenure_analysis::report::Report;
use tenure_analysis::{Brief, Inspector};
use tenure_heap::Object;

use crate::Wording;

#[derive(Serialize)]
pub struct Overview<'a> {
    #[serde(flatten)]
    report: &'a Report,
    /// For each suspect.
    sentences: Vec<(String, Vec<String>)>,
}

impl Overview<'_> {
    pub fn of(report: &Report, wording: Wording) -> Overview<'_> {
        Overview { report, sentences: report.suspects.iter().map(wording).collect() }
    }
}

#[derive(Serialize)]
pub struct Picture {
    retained: u64,
    ancestors: Vec<Brief>,
    tiles: Vec<Tile>,
}

impl Picture {
    pub fn of(inspector: &Inspector, top: Object) -> Picture {
        let (retained, ancestors) = (inspector.heap.retained(top), inspector.ancestors(top));
        Picture { retained, ancestors, tiles: inspector.picture(top) }
    }
}
