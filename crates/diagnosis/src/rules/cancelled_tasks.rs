//! Cancelled tasks, which a scheduler keeps until their time has come.

use tenure_words::count;

use super::{Evidence, Rule, Verdict};

pub struct CancelledTasks;

impl Rule for CancelledTasks {
    fn name(&self) -> &'static str {
        "cancelled_tasks"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let (cancelled, asked, advice) = sampled(evidence)?;
        let (subject, tasks) = (evidence.subject, count(evidence.suspect.entries?));
        let most = if cancelled == asked { "nearly all" } else { "most" };
        let text = format!(
            "{cancelled} of {asked} sampled tasks are cancelled, and stay in the queue until their time has come."
        );
        Some(
            Verdict::new(text, advice)
                .headed(format!("{subject} has {tasks} scheduled tasks, {most} cancelled")),
        )
    }
}

/// How many of how many tasks are cancelled, if that is most, and the fix.
pub(super) fn sampled(evidence: &Evidence) -> Option<(usize, usize, &'static str)> {
    // The queue, the task, the least `state` of a cancelled one, and the fix.
    let schedulers = [
        (
            "ScheduledThreadPoolExecutor$DelayedWorkQueue",
            "java.util.concurrent.FutureTask",
            4,
            "Call setRemoveOnCancelPolicy(true) on the ScheduledThreadPoolExecutor.",
        ),
        ("java.util.TaskQueue", "java.util.TimerTask", 3, "Call Timer.purge() after cancelling."),
    ];
    let (_, task, least, advice) =
        schedulers.into_iter().find(|it| evidence.around(it.0).is_some())?;
    let tasks = evidence.sampled(task);
    let cancelled = tasks.iter().filter(|&&it| evidence.number(it, "state") >= Some(least)).count();
    (2 * cancelled > tasks.len()).then_some((cancelled, tasks.len(), advice))
}
