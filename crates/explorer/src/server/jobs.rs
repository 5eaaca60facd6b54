//! Work in progress: how far it is, and whether anyone still waits for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Serialize;
use tenure_session::Cancel;
use tenure_session::heap::Task;

use super::lock;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Stage {
    phase: String,
    done: u64,
    total: u64,
}

type SharedStage = Arc<Mutex<Option<Stage>>>;

/// By the name that the page gave its request.
#[derive(Default)]
pub struct Jobs(Mutex<HashMap<String, SharedStage>>);

/// Dropping it cancels its task. A request's future is dropped when the page closes the connection.
pub struct Job<'a> {
    jobs: &'a Jobs,
    name: String,
    cancel: Cancel,
}

impl Jobs {
    pub fn start(&self, name: String) -> (Job<'_>, Task) {
        let (stage, cancel) = (SharedStage::default(), Cancel::default());
        lock(&self.0).insert(name.clone(), stage.clone());
        let progress = Box::new(move |phase: &str, done, total| {
            *lock(&stage) = Some(Stage { phase: phase.to_owned(), done, total });
        });
        (Job { jobs: self, name, cancel: cancel.clone() }, Task { progress, cancel })
    }

    pub fn stage(&self, name: &str) -> Option<Stage> {
        lock(lock(&self.0).get(name)?).clone()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.cancel.set();
        lock(&self.jobs.0).remove(&self.name);
    }
}

#[test]
fn a_job_tells_its_last_stage_until_it_is_dropped() {
    use serde_json::json;
    let jobs = Jobs::default();
    let (job, task) = jobs.start("a".into());
    (1..=2).for_each(|done| (task.progress)("Comparing", done, 5));
    assert_eq!(json!(jobs.stage("a")), json!({ "phase": "Comparing", "done": 2, "total": 5 }));
    assert!(jobs.stage("b").is_none() && !task.cancel.is_set());
    drop(job);
    assert!(jobs.stage("a").is_none() && task.cancel.is_set());
}
