//! Many threads that stand in one method of the application.

use tenure_analysis::names::{simple, simple_member};
use tenure_heap::{Object, Strength};

use super::{Evidence, Rule, Verdict};
use crate::commonest;
use crate::growth::Holder;

const ASKED: usize = 32;

pub struct BlockedThreads;

impl Rule for BlockedThreads {
    fn name(&self) -> &'static str {
        "blocked_threads"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let Holder::Threads(family) = evidence.pile.holder else { return None };
        let family = &evidence.diagnosis.families.all[family];
        family.frame?;
        let asked = &family.threads[..family.threads.len().min(ASKED)];
        let blockers =
            asked.iter().filter_map(|&it| Some((evidence.field(it, "parkBlocker")?, it)));
        let blockers: Vec<_> = blockers.collect();
        let common = commonest(blockers.iter().map(|it| it.0))
            .filter(|&(_, threads)| 2 * threads > asked.len());
        let advice =
            "Find why it does not return, give the wait a timeout, and bound how many may start.";
        let Some((blocker, _)) = common else {
            return Some(Verdict::new(
                "Threads come into this method faster than they leave it.",
                advice,
            ));
        };
        let &(_, thread) = blockers.iter().find(|it| it.0 == blocker)?;
        // A synchronizer does its waiting in a nested class.
        let name = &evidence.inspector.class(blocker).name;
        let class = if name.ends_with("$ConditionObject") {
            "Condition".to_owned()
        } else {
            name.split('$').next().map(simple)?
        };
        let field = field_with(evidence, thread, blocker).map(|field| format!(", {field}"));
        Some(Verdict::new(
            format!("They wait for one {class}{}.", field.unwrap_or_default()),
            advice,
        ))
    }
}

/// The field of one of the thread's locals that holds the lock which this is the inside of.
fn field_with(evidence: &Evidence, thread: Object, blocker: Object) -> Option<String> {
    let (diagnosis, heap) = (evidence.diagnosis, evidence.inspector.heap);
    let locals = heap
        .references(thread)
        .filter(|it| it.strength == Strength::Local && diagnosis.is_own(it.to));
    let mut fields = locals.flat_map(|local| heap.references(local.to));
    let link =
        fields.find(|it| it.to == blocker || heap.references(it.to).any(|it| it.to == blocker))?;
    Some(simple_member(&diagnosis.field(link.from, link.to)?.to_string()))
}
