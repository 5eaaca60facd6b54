//! `tenure diff`

mod heaps;
mod recordings;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use tenure_analysis::budgets::{Allowance, GrowthBudgets};
use tenure_files::{Access, Content, Destination};
use tenure_session::budget::{self, Verdict};
use tenure_session::heap::{DiffRequest, HeapOptions};
use tenure_session::output::destination;
use tenure_session::recording::RecordingDiff;
use tenure_session::{UsageError, units};

#[cfg(target_os = "linux")]
pub use self::heaps::text as growth_text;
pub use self::heaps::{HOLDERS, steady_holders};
use super::Global;
use super::file::{self, FileArgs, Form};
use crate::args::HeapArgs;
use crate::{exit, output};

const TEXT_SITES: usize = 10;

#[derive(Args)]
pub struct Diff {
    /// Heaps (pids, cores or HPROF files), the earliest first; or two recordings.
    /// Three heaps or more also tell what grew at every step
    #[arg(value_name = "SOURCE", num_args = 2.., required = true)]
    sources: Vec<OsString>,
    /// Exit with 3 if the reachable bytes grew by more, as in 5m or 10%; a partial input fails too
    #[arg(long, value_name = "SIZE", value_parser = units::allowance)]
    max_growth: Option<Allowance>,
    /// The same for each holder, so that one that shrinks hides nothing; 10% is of the earlier heap
    #[arg(long, value_name = "SIZE", value_parser = units::allowance)]
    max_holder_growth: Option<Allowance>,
    #[command(flatten)]
    file: FileArgs,
    /// List at most this many holders and classes; 0 is all [default: 10; all classes with --json]
    #[arg(long, value_name = "N", value_parser = units::limit)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Diff {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let paths: Vec<_> = self.sources.iter().map(Path::new).collect();
        let file = destination(self.file.output.as_deref(), Content::Text, &paths)?;
        let piped = self.sources.iter().filter(|&source| source == "-").count();
        ensure!(piped < 2, UsageError("only one of the sources can be standard input".into()));
        let kinds = paths.iter().map(|path| global.session().is_recording(path));
        let verdict = match (&kinds.collect::<Result<Vec<_>>>()?[..], &paths[..]) {
            ([true, true], [old, new]) => self.of_recordings(old, new, file.as_ref(), global),
            (kinds, _) if !kinds.contains(&true) => self.of_heaps(file.as_ref(), global),
            (kinds, _) if !kinds.contains(&false) => {
                bail!(UsageError("give two recordings".into()))
            }
            _ => bail!(UsageError(
                "a recording and a heap cannot be compared; give two of a kind".into()
            )),
        };
        Ok(exit::for_verdict(verdict?))
    }

    fn budgets(&self) -> GrowthBudgets {
        GrowthBudgets { total: self.max_growth, each_holder: self.max_holder_growth }
    }

    fn of_heaps(&self, file: Option<&Destination>, global: &Global) -> Result<Verdict> {
        let (session, form) = (global.session(), Form::of(file, global));
        let options =
            HeapOptions { hides_values: self.file.hides_values(form), ..self.heap.options() };
        let dumps = self.sources.iter().map(|source| session.open_heap(source, &options));
        let dumps = dumps.collect::<Result<Vec<_>>>()?;
        let [old, between @ .., new] = &dumps.iter().collect::<Vec<_>>()[..] else {
            unreachable!("two sources are required")
        };
        let request = DiffRequest { limit: self.limit.unwrap_or(HOLDERS), budgets: self.budgets() };
        let mut answer = request.run(old, between, new, &session.task())?;
        let Some(file) = file else {
            heaps::print_growth(&mut answer, new, self.limit, global)?;
            return budget::verdict(&answer.result.budgets, &answer.caveats);
        };
        let contents = match form {
            Form::Html => tenure_explorer::offline_diff(&self.sources, &answer, new.shows_values()),
            Form::Markdown => heaps::markdown(&answer, self.limit),
            Form::Json => file::json(&answer)?,
            Form::Text => file::plain(&heaps::text(&answer, self.limit, new), &answer.caveats),
        };
        file::save(file, self.file.access(form), &contents, &answer.caveats)?;
        budget::verdict(&answer.result.budgets, &answer.caveats)
    }

    fn of_recordings(
        &self,
        old: &Path,
        new: &Path,
        file: Option<&Destination>,
        global: &Global,
    ) -> Result<Verdict> {
        let (session, form) = (global.session(), Form::of(file, global));
        let rows = self.limit.unwrap_or(if form == Form::Json { usize::MAX } else { TEXT_SITES });
        let answer = RecordingDiff::read(&session, old, new, rows, self.budgets())?;
        let plain = || file::plain(&recordings::text(&answer.result), &answer.caveats);
        let contents = || match form {
            Form::Html => session.flame_graph_of_growth(old, new),
            Form::Json => file::json(&answer),
            Form::Markdown => Ok(file::verbatim(&plain())),
            Form::Text => Ok(plain()),
        };
        match file {
            Some(file) => file::save(file, Access::Shared, &contents()?, &answer.caveats)?,
            None => output::print(global, &answer, recordings::text)?,
        }
        budget::verdict(&answer.result.budgets, &answer.caveats)
    }
}
