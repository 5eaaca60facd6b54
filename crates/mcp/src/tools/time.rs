//! The tools for what changes over time.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tenure_analysis::budgets::GrowthBudgets;
use tenure_session::UsageError;
use tenure_session::gc::GcInput;
use tenure_session::heap::{DiffRequest, Task};
use tenure_session::recording::RecordingDiff;

use super::{Tool, window};
use crate::page::Page;
use crate::sources::Sources;

/// What grew since earlier heap dumps of the same JVM, and under which field (`holders`). It finds a small leak beside a large cache, which `report` cannot. With two earlier dumps or more, `steady` has only the holders that grew at every step. It also compares two recordings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// The path of the latest heap dump or recording; or a pid, if the server allows that, of which it takes a new dump.
    source: String,
    /// The paths of the earlier ones, the oldest first.
    earlier: Vec<String>,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Diff {
    const NAME: &str = "diff";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let window = window(self.offset, self.limit, 5);
        let Some((first, between)) = self.earlier.split_first() else {
            return Err(
                UsageError("`earlier` needs the path of one earlier dump at least".into()).into()
            );
        };
        if sources.is_recording(&self.source)? {
            let message = "a recording is compared with one earlier recording";
            ensure!(between.is_empty() && sources.is_recording(first)?, UsageError(message.into()));
            let (old, new) = (first.as_ref(), self.source.as_ref());
            let answer = RecordingDiff::read(
                &sources.session,
                old,
                new,
                usize::MAX,
                GrowthBudgets::default(),
            )?;
            return Ok(Page::of_whole(
                answer,
                &["/sites", "/native_sites"],
                window.offset,
                window.limit,
            ));
        }
        let old = sources.heap(first)?;
        let between =
            between.iter().map(|source| sources.heap(source)).collect::<Result<Vec<_>>>()?;
        let new = if window.offset == 0 {
            sources.fresh_heap(&self.source)
        } else {
            sources.heap(&self.source)
        }?;
        let request =
            DiffRequest { limit: window.end().saturating_add(1), ..DiffRequest::default() };
        let answer = request.run(
            &old,
            &between.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
            &new,
            task,
        )?;
        let mut page = Page::of_whole(
            &answer,
            &["/steady", "/holders", "/classes"],
            window.offset,
            window.limit,
        )
        .with_short_summary("old")
        .with_short_summary("new");
        if let Some(holder) = answer.result.diff.holders.get(window.offset) {
            page.suggest(
                "show",
                json!({ "source": self.source, "target": holder.id }),
                "what the first holder has",
            );
        }
        Ok(page)
    }
}

/// GC pauses over time: their percentiles by kind, the allocation rate, whether the live size grows (`live`, which hints at a leak), and when the pauses changed (`shifts`). `pauses` has the longest.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gc {
    /// The path of a GC log or a JFR recording.
    source: String,
    /// The paths of the log's other rotated files.
    #[serde(default)]
    rotated: Vec<String>,
    /// The pod or container to read, where the log has several.
    jvm: Option<String>,
    /// How many of the longest pauses to give.
    limit: Option<usize>,
}

impl Tool for Gc {
    const NAME: &str = "gc";

    fn call(&self, sources: &Sources, _: &Task) -> Result<Page> {
        let paths = std::iter::once(&self.source).chain(&self.rotated);
        let paths = paths.map(|path| sources.check(path).map(|_| path.into()));
        let paths: Vec<PathBuf> = paths.collect::<Result<_>>()?;
        let input = GcInput::read(&sources.session, &paths, self.jvm.as_deref())?;
        let limit = Some(window(None, self.limit, 5).limit);
        let mut answer = input.report(limit);
        answer.result.prepare_json(limit);
        Ok(Page::of(answer, &[], false))
    }
}
