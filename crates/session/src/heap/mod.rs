//! Any source as an open heap, and questions about it.

mod check;
mod diff;
mod export;
mod flame;
mod next;
mod open;
mod report;
mod sets;

use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use tenure_analysis::histogram::{Histogram, HistogramQuestion};
use tenure_analysis::{Application, Inspector, Question, Settings, Window, warnings};
use tenure_heap::{Census, Heap, Options, Reach};

pub use self::diff::{DiffRequest, HeapDiff};
pub use self::export::ExportedTables;
pub use self::flame::WrittenFlameGraph;
use self::next::CommandLine;
pub use self::open::HeapOptions;
pub use self::report::HeapReport;
pub use self::sets::SavedContents;
use crate::cache::Cache;
use crate::capture::Resolved;
use crate::{Answer, Cancel, Caveats, Progress, Session};

/// A source that has become an HPROF file. Its index is opened by the first question, and kept.
pub struct Dump {
    session: Session,
    resolved: Resolved,
    reading: HeapOptions,
    options: Options,
    command_line: CommandLine,
    heap: Mutex<Option<Heap>>,
    settings: OnceLock<Settings>,
}

/// One piece of work: how it is followed, and how it is ended.
pub struct Task {
    pub progress: Progress,
    pub cancel: Cancel,
}

impl Session {
    /// Work that the user watches, and that only ends with the process.
    pub fn task(&self) -> Task {
        Task { progress: self.user.progress(), cancel: Cancel::default() }
    }
}

impl Dump {
    pub fn ask<Q: Question>(&self, question: &Q, window: Window) -> Result<Answer<Q::Answer>> {
        self.inspect(&self.session.task(), |inspector| Ok(question.answer(inspector, window)?))
    }

    pub fn shows_values(&self) -> bool {
        !self.reading.hides_values
    }

    /// If the index turns out to be damaged, it is rebuilt and `work` runs again.
    pub fn inspect<T>(
        &self,
        task: &Task,
        mut work: impl FnMut(&Inspector) -> Result<T>,
    ) -> Result<Answer<T>> {
        loop {
            let heap = self.heap(task)?;
            let answer = heap.ask(&task.cancel, |heap| {
                let inspector = Inspector::new(heap, self.settings(heap), &task.progress);
                let result = work(&inspector)?;
                let mut caveats = self.caveats(heap.census(), Some(heap.reach()));
                caveats.warnings.extend(unknown_packages(heap, &self.reading.application));
                if inspector.has_used_origins() {
                    caveats.warnings.extend(inspector.origin_warnings());
                }
                Ok(Answer::new(result, caveats))
            });
            // A new index is never checked, so this ends.
            if matches!(answer, Ok(Ok(_))) || !heap.is_damaged() {
                return answer?;
            }
        }
    }

    /// It builds no index if the question needs none.
    pub fn histogram(
        &self,
        question: &HistogramQuestion,
        window: Window,
    ) -> Result<Answer<Histogram>> {
        if !question.needs_only_census() {
            return self.ask(question, window);
        }
        let census =
            Census::take(&self.resolved.path, &self.options, &self.session.user.progress())?;
        Ok(Answer::new(question.answer_from_census(&census, window), self.caveats(&census, None)))
    }

    fn heap(&self, task: &Task) -> Result<Heap> {
        let mut kept = self.heap.lock().unwrap_or_else(PoisonError::into_inner);
        let open = match &*kept {
            Some(heap) if !heap.is_damaged() => return Ok(heap.clone()),
            Some(_) => Heap::rebuild,
            None => Heap::open,
        };
        let heap = open(&self.resolved.path, &self.options, &task.progress);
        if self.options.keep_index {
            Cache::locate(&self.session)?.trim();
        }
        Ok(kept.insert(heap?).clone())
    }

    fn settings(&self, heap: &Heap) -> Settings {
        let settings = self.settings.get_or_init(|| {
            let mut settings = Settings::default();
            if heap.carried().is_some() {
                settings.search = self.session.search(&self.reading.debug);
            }
            if !self.reading.application.is_empty() {
                settings.set_application(&self.reading.application);
            }
            settings.outer_sets = Some(sets::find);
            settings.hides_values = self.reading.hides_values;
            settings.thread_states = self.resolved.facts.clone().map(|facts| facts.threads.into());
            settings
        });
        settings.clone()
    }

    fn caveats(&self, census: &Census, reach: Option<&Reach>) -> Caveats {
        let mut caveats = self.resolved.caveats.clone();
        caveats.partial |=
            reach.is_some_and(|reach| reach.roots_guessed) || !census.losses.is_empty();
        for warning in warnings(census, self.options.dump, reach) {
            if !caveats.warnings.contains(&warning) {
                caveats.warnings.push(warning);
            }
        }
        caveats
    }
}

/// A misspelt package would silently leave every suspect without an owner.
fn unknown_packages(heap: &Heap, packages: &[String]) -> Vec<String> {
    let is_unknown = |package: &&String| {
        let application = Application::of_packages([package]);
        !heap.classes().iter().any(|(_, class)| application.has_class(&class.name))
    };
    let warning = |package| format!("this dump has no class in {package}, which --app names");
    packages.iter().filter(is_unknown).map(warning).collect()
}
