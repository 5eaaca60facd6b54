//! A `CompletableFuture` that never completes, or many of them.

use tenure_words::count;

use super::{Evidence, Rule, Verdict};

const FUTURE: &str = "java.util.concurrent.CompletableFuture";
const COMPLETION: &str = "java.util.concurrent.CompletableFuture$Completion";
const MIN_SAMPLED: usize = 10;

pub struct Futures;

impl Rule for Futures {
    fn name(&self) -> &'static str {
        "futures"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let is_open = |&future: &_| evidence.field(future, "result").is_none();
        let dependents = evidence.count(COMPLETION);
        let is_stack = evidence.is(evidence.container(), COMPLETION);
        if is_stack && evidence.around(FUTURE).is_some_and(|it| is_open(&it)) {
            let verdict = Verdict::new(
                "This CompletableFuture has not completed, so it keeps every callback that was added to it.",
                "Add no callback for each request to a future that lives long; keep listeners that can be removed.",
            );
            return Some(verdict.counting(dependents).headed(format!(
                "{} has {} callbacks waiting",
                evidence.subject,
                count(dependents)
            )));
        }
        let (futures, entries) = (evidence.sampled(FUTURE), evidence.suspect.entries?);
        let open = futures.iter().filter(|it| is_open(it)).count();
        let is_per_entry = futures.len() >= MIN_SAMPLED && 2 * evidence.count(FUTURE) >= entries;
        let is_queued = evidence.around("java.util.concurrent.ThreadPoolExecutor").is_some();
        (is_per_entry && !is_queued && 10 * open >= 9 * futures.len()).then(|| {
            Verdict::new(
                format!(
                    "{open} of {} sampled CompletableFutures in it have not completed.",
                    futures.len()
                ),
                "Give each a timeout (orTimeout), and remove its entry however it ends.",
            )
        })
    }
}
