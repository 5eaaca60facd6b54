//! The tools for one heap.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tenure_analysis::histogram::{Counted, Grouping, HistogramQuestion, Order};
use tenure_analysis::sets::{self, By, SetQuestion};
use tenure_analysis::show::ShowQuestion;
use tenure_analysis::threads::ThreadsQuestion;
use tenure_analysis::top::TopQuestion;
use tenure_analysis::why::WhyQuestion;
use tenure_analysis::{Question, Regex, Window};
use tenure_diagnosis::ReportQuestion;
use tenure_session::heap::Task;
use tenure_session::recording::RecordingReport;
use tenure_session::{Answer, DebugOptions, UsageError};

use super::{Tool, window};
use crate::page::Page;
use crate::sources::Sources;

fn ask<Q: Question>(
    sources: &Sources,
    source: &str,
    question: &Q,
    window: Window,
    task: &Task,
) -> Result<Answer<Q::Answer>> {
    sources.heap(source)?.inspect(task, |inspector| Ok(question.answer(inspector, window)?))
}

fn has_more(total: u64, window: Window) -> bool {
    total > window.end() as u64
}

/// Start here. For a heap dump it names what fills the heap: each suspect has a `headline`, the application's field that keeps it (`owner`), `findings` with the usual fix, and a `path` from a GC root. A suspect is large, which a bounded cache is too; `diff` tells what grows. For a JFR recording it gives the allocation sites, and the holders of old objects.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// The path of a heap dump, a core file or a JFR recording; or a pid, if the server allows that, of which it takes a new dump.
    source: String,
    /// Also look for duplicate strings and arrays, and for empty or sparse collections.
    #[serde(default)]
    waste: bool,
    /// The path of a JFR recording of the same JVM, to tell who allocated the suspects' classes.
    with: Option<String>,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Report {
    const NAME: &str = "report";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let Window { offset, limit } = window(self.offset, self.limit, 3);
        if sources.is_recording(&self.source)? {
            let mut answer = RecordingReport::read(
                &sources.session,
                self.source.as_ref(),
                &DebugOptions::default(),
                &[],
            )?;
            if !sources.permissions.values {
                answer.result.remove_thread_names();
            }
            let lists = &[
                "/suspects",
                "/alloc/methods",
                "/alloc/sites",
                "/alloc/classes",
                "/alloc/threads",
                "/native/lines",
                "/native/leaks",
                "/jni/global_refs",
                "/old_objects",
            ];
            let mut page = Page::of_whole(answer, lists, offset, limit);
            page.suggest(
                "gc",
                json!({ "source": self.source }),
                "the pauses, and whether the live size grows",
            );
            return Ok(page);
        }
        self.with.iter().try_for_each(|with| sources.check(with).map(drop))?;
        let dump = if offset == 0 {
            sources.fresh_heap(&self.source)
        } else {
            sources.heap(&self.source)
        }?;
        let (question, with) =
            (ReportQuestion { waste: self.waste }, self.with.as_deref().map(Path::new));
        let mut answer =
            dump.report(&question, Window::first(offset.saturating_add(limit)), with, task)?;
        let report = &mut answer.result.report;
        report.suspects.drain(..offset.min(report.suspects.len()));
        let mut page = Page::of(&answer, &["/suspects"], answer.result.report.more_suspects > 0)
            .without("next")
            .with_short_summary("summary");
        page.explain(
            "One dump shows what is large, which a bounded cache is too. If memory rises slowly, or a suspect has \
             no findings, ask for an earlier dump and call `diff`. The sizes in `by_field` are estimates.",
        );
        if answer.result.report.suspects.iter().any(|suspect| suspect.owner.is_none()) {
            page.explain(
                "Where `owner` is null, no field of the application leads to the memory: search its source for \
                 calls of the library that the headline and the findings name.",
            );
        }
        let source = &self.source;
        match answer.result.report.suspects.first() {
            None => page.suggest(
                "top",
                json!({ "source": source }),
                "the largest holders, though none stands out",
            ),
            Some(suspect) => {
                let target = json!({ "source": source, "target": suspect.id });
                page.suggest("show", target.clone(), "the first suspect's entries or fields");
                page.suggest("why", target, "every path to it");
                if !suspect.freed_by.is_empty() {
                    page.suggest(
                        "top",
                        json!({ "source": source, "if_cleared": suspect.freed_by }),
                        "what a fix would free",
                    );
                }
            }
        }
        Ok(page)
    }
}

/// Counts the reachable instances and bytes of each class, package or class loader. Use it to find a class's exact name, or to see which of the application's classes has too many instances; then ask `why` about that class.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Histo {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    /// A regular expression for some part of the class's name, such as `^com\.example`.
    r#match: Option<String>,
    #[serde(default)]
    sort: Order,
    #[serde(default)]
    by: Grouping,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Histo {
    const NAME: &str = "histo";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let pattern = self.r#match.as_deref().map(Regex::new).transpose();
        let question = HistogramQuestion {
            pattern: pattern.map_err(|error| UsageError(format!("`match` is wrong: {error}")))?,
            objects: Counted::Reachable,
            group: self.by,
            order: self.sort,
            ..HistogramQuestion::default()
        };
        let window = window(self.offset, self.limit, 30);
        let answer = ask(sources, &self.source, &question, window, task)?;
        Ok(Page::of(&answer, &["/classes"], has_more(answer.result.total_rows, window))
            .without("summary"))
    }
}

/// The dominator tree: the objects that retain most, in the whole heap or under a target. With `if_cleared` it tells instead how much would be freed if some fields were null, which checks a fix before it is made.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Top {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    /// An object id, a class name, or a path of fields such as `App.SERVICE.profiles`.
    under: Option<String>,
    /// Fields, each as `Class.field`.
    #[serde(default)]
    if_cleared: Vec<String>,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Top {
    const NAME: &str = "top";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let (under, if_cleared) = (self.under.clone(), self.if_cleared.clone());
        let question = TopQuestion { under, depth: 3, retained_set: false, if_cleared };
        let window = window(self.offset, self.limit, 10);
        let answer = ask(sources, &self.source, &question, window, task)?;
        let page = Page::of(&answer, &["/objects"], has_more(answer.result.dominated, window));
        if self.if_cleared.is_empty() {
            return Ok(page);
        }
        let mut page = page.only(&["schema", "partial", "warnings", "freed", "reachable_total"]);
        page.explain(
            "A small figure does not acquit a suspect. Other references may keep it (`still_held`), and the values \
             of a ThreadLocal stay in their threads. Try the field that holds the entries, from the suspect's `path`.",
        );
        Ok(page)
    }
}

/// One object: its fields, a collection's entries or an array's elements, what refers to it, and its shortest path from a GC root.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    /// An object id such as `0x7f3c81a0`, a path of fields such as `App.SERVICE.profiles`, a class name for its largest instance, or `class a.B` for static fields.
    target: String,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Show {
    const NAME: &str = "show";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let window = window(self.offset, self.limit, 10);
        let answer =
            ask(sources, &self.source, &ShowQuestion::about(self.target.clone()), window, task)?;
        let shown = &answer.result;
        let members = shown.object.size.or(shown.array.as_ref().map(|array| array.non_null));
        let more = has_more(members.unwrap_or(0).max(shown.referrer_count), window);
        Ok(Page::of(&answer, &["/entries", "/elements", "/referrers"], more))
    }
}

/// What keeps objects alive: their paths from GC roots, like ones merged and the largest first. Read a path's `steps` from the end, back to the first field of the application's own classes. Where `examined` is less than `objects`, each path's figures are estimates from a sample.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    /// An object id, a class name for all its instances, or a path of fields.
    target: String,
    /// Fields that the paths must avoid, each as `Class.field`, to see what else holds the objects.
    #[serde(default)]
    exclude: Vec<String>,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Why {
    const NAME: &str = "why";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let question = WhyQuestion { target: self.target.clone(), exclude: self.exclude.clone() };
        let answer =
            ask(sources, &self.source, &question, window(self.offset, self.limit, 3), task)?;
        Ok(Page::of(&answer, &["/paths"], answer.result.more_paths > 0))
    }
}

/// Lists or groups any set of objects. Each group's `set` is a target again, here and in `show`, `why` and `top`. Use it for what a suspect is made of (its `set`, by `retained`), who refers to a class, or how full collections are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Objects {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    target: String,
    /// Without it, the largest objects are listed.
    by: Option<By>,
    /// For `by: value`, a field or a path of fields.
    #[serde(default)]
    field: String,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Objects {
    const NAME: &str = "objects";
    const REFERENCE: &str = sets::REFERENCE;

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let question = SetQuestion {
            target: self.target.clone(),
            by: self.by,
            field: self.field.clone(),
            retained_set: false,
        };
        let window = window(self.offset, self.limit, 15);
        let answer = ask(sources, &self.source, &question, window, task)?;
        let rows =
            if self.by.is_some() { answer.result.total_groups } else { answer.result.whole.count };
        Ok(Page::of(&answer, &["/objects", "/groups"], has_more(rows, window)))
    }
}

/// The threads, with like ones in one group, by what they retain. Each group has its stack, and an example with the objects in its local variables. It also finds deadlocks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Threads {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Threads {
    const NAME: &str = "threads";

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let window = window(self.offset, self.limit, 3);
        let answer = ask(sources, &self.source, &ThreadsQuestion {}, window, task)?;
        Ok(Page::of(&answer, &["/groups"], has_more(answer.result.total_groups, window))
            .without("threads"))
    }
}

/// One read-only SELECT over a heap, in SQLite's dialect, for what the other tools do not answer. An id is text, such as '0x7f3c81a0'. Unless the user allowed values, the functions that read text and numbers give null. Example: SELECT class_of(value), count(*) FROM entries(object('App.CACHE')) GROUP BY 1
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// The path of a heap dump or a core file; or a pid, if the server allows that.
    source: String,
    sql: String,
    /// The rows to skip.
    offset: Option<usize>,
    /// The most rows to give.
    limit: Option<usize>,
}

impl Tool for Query {
    const NAME: &str = "query";
    const REFERENCE: &str = tenure_query::REFERENCE;

    fn call(&self, sources: &Sources, task: &Task) -> Result<Page> {
        let window = window(self.offset, self.limit, 50);
        let mut answer = sources
            .heap(&self.source)?
            .inspect(task, |it| Ok(tenure_query::query(it, &self.sql, window)?))?;
        answer.caveats.warnings.append(&mut answer.result.outcome.warnings);
        Ok(Page::of(&answer, &["/rows"], answer.result.outcome.truncated).without("truncated"))
    }
}
