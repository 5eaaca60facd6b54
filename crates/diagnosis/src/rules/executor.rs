//! Tasks that queue up before a thread pool.

use tenure_words::{count, counted};

use super::{Evidence, Rule, Verdict};
use crate::threads::doing;

pub struct Executor;

impl Rule for Executor {
    fn name(&self) -> &'static str {
        "executor"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let pool = evidence.around("java.util.concurrent.ThreadPoolExecutor")?;
        let queue = evidence.field(pool, "workQueue").filter(|&it| it == evidence.container())?;
        let (subject, tasks) = (evidence.subject, evidence.suspect.entries?);
        if evidence.is(pool, "java.util.concurrent.ScheduledThreadPoolExecutor") {
            let verdict = Verdict::new(
                "A scheduled task stays until it has run, and a periodic one until it is cancelled.",
                "Cancel each task when its work is over, or schedule one task for all.",
            );
            let headline =
                format!("{subject} has {}", counted(tasks, "scheduled task", "scheduled tasks"));
            return super::cancelled_tasks::sampled(evidence)
                .is_none()
                .then(|| verdict.headed(headline));
        }
        let array = || evidence.inspector.size_of(evidence.field(queue, "items")?);
        let bound = evidence.number(queue, "capacity").map(|it| it as u64).or_else(array);
        let (state, advice) = match bound.filter(|&bound| bound < i32::MAX as u64) {
            Some(bound) => (format!("Its queue takes {}", count(bound)), "Lower the bound"),
            None => ("Its queue has no bound".to_owned(), "Bound the queue"),
        };
        let workers = evidence
            .field(pool, "workers")
            .into_iter()
            .flat_map(|it| evidence.inspector.entries(it));
        let threads: Vec<_> =
            workers.filter_map(|it| evidence.field(it.value.object()?, "thread")).collect();
        let doing =
            doing(evidence.inspector, &threads).map(|it| format!(", and {it}")).unwrap_or_default();
        let verdict = Verdict::new(
            format!("{state}{doing}."),
            format!("{advice}, or find why the workers are slow."),
        );
        Some(
            verdict
                .headed(format!("{subject} has {}", counted(tasks, "queued task", "queued tasks"))),
        )
    }
}
