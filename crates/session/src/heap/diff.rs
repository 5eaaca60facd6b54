//! What grew between two heaps, or along a series of them.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::budgets::{Budget, Grown, GrowthBudgets};
use tenure_analysis::diff::steady::{self, GrowthStep, SteadyHolder};
use tenure_analysis::diff::{self, Diff};

use super::{Dump, Task};
use crate::{Answer, Caveats};

#[derive(Default)]
pub struct DiffRequest {
    /// Bounds the holders.
    pub limit: usize,
    pub budgets: GrowthBudgets,
}

#[derive(Serialize, JsonSchema)]
pub struct HeapDiff {
    /// From the first heap to the last.
    #[serde(flatten)]
    pub diff: Diff,
    /// Of three heaps or more: the holders that grew at every step, the most growth first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady: Option<Vec<SteadyHolder>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<Budget>,
}

impl DiffRequest {
    /// `between` has the heaps that were taken after `old` and before `new`, in order.
    pub fn run(
        &self,
        old: &Dump,
        between: &[&Dump],
        new: &Dump,
        task: &Task,
    ) -> Result<Answer<HeapDiff>> {
        let each_holder = |old_total| self.budgets.each_holder.map(|it| it.of(old_total));
        let Answer { result: diff, mut caveats, .. } =
            compare(old, new, self.limit, each_holder, task)?;
        let grown = diff.holders.iter().map(|it| Grown {
            name: it.field.clone(),
            growth: it.own_delta,
            path: Some(&it.path),
        });
        let budgets = self.budgets.check(diff.old.reachable_bytes, diff.bytes_delta, grown);
        let mut steps = Vec::new();
        if !between.is_empty() {
            for (number, pair) in (2..).zip([&[old], between, &[new]].concat().windows(2)) {
                steps.push(pair[1].growth_since(pair[0], task)?);
                if number - 2 < between.len() {
                    caveats.include(
                        &format!("heap {number}"),
                        &pair[1].inspect(task, |_| Ok(()))?.caveats,
                    );
                }
            }
        }
        let steady = steady::steady_holders(&steps).into_iter().take(self.limit);
        let steady = (!between.is_empty()).then(|| steady.collect());
        Ok(Answer::new(HeapDiff { diff, steady, budgets }, caveats))
    }
}

impl Dump {
    pub(crate) fn growth_since(&self, earlier: &Dump, task: &Task) -> Result<GrowthStep> {
        let min_growth = |total| Some(steady::min_growth(total));
        Ok(GrowthStep::of(&compare(earlier, self, steady::MAX_HOLDERS, min_growth, task)?.result))
    }
}

/// `min_growth` gets the old heap's size. A damaged index is rebuilt alone, and the other one stays open.
fn compare(
    old: &Dump,
    new: &Dump,
    limit: usize,
    min_growth: impl Fn(u64) -> Option<u64>,
    task: &Task,
) -> Result<Answer<Diff>> {
    let outer = old.inspect(task, |old| {
        old.heap.release_memory();
        let min_growth = min_growth(old.heap.reach().reachable.bytes);
        new.inspect(task, |new| {
            Ok(diff::compare(&old.borrowed(), &new.borrowed(), limit, min_growth))
        })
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
