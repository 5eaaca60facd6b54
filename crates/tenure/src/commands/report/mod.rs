//! `tenure report`

mod heap;
mod markdown;
mod out_of_memory;
mod post_mortem;
mod recording;
mod suspect;
mod unrooted;
mod waste;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use tenure_analysis::Window;
use tenure_diagnosis::ReportQuestion;
use tenure_files::{Access, Content, Destination};
use tenure_session::UsageError;
use tenure_session::files::file_name;
use tenure_session::heap::HeapOptions;
use tenure_session::output::destination;
use tenure_session::post_mortem::is_watched;
use tenure_session::recording::RecordingReport;

use super::Global;
use super::file::{self, FileArgs, Form};
use crate::args::{DebugArgs, HeapArgs};
use crate::output;

const SUSPECTS: usize = 5;
const TEXT_SITES: usize = 10;

#[derive(Args)]
pub struct Report {
    /// A pid, a core file, an HPROF file (- is standard input), a recording by JFR or tenure, or the folder of a watch; compressed or in an archive too
    source: OsString,
    #[command(flatten)]
    file: FileArgs,
    /// Add duplicate strings and arrays, empty and sparse collections, boxes, and direct buffers
    #[arg(long)]
    waste: bool,
    /// Tell from this JFR or tenure recording who allocated the suspects' classes
    #[arg(long, value_name = "RECORDING")]
    with: Option<PathBuf>,
    /// List at most this many suspects, or a recording's sites; 0 is all [default: 5 suspects]
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Report {
    pub fn run(self, global: &Global) -> Result<()> {
        let source = Path::new(&self.source);
        let inputs: Vec<_> = [source].into_iter().chain(self.with.as_deref()).collect();
        let file = destination(self.file.output.as_deref(), Content::Text, &inputs)?;
        let form = Form::of(file.as_ref(), global);
        if is_watched(source) {
            return self.of_watch(file.as_ref(), form, global);
        }
        match global.session().is_recording(source)? {
            true => self.of_recording(file.as_ref(), form, global),
            false => self.of_heap(file.as_ref(), form, global),
        }
    }

    fn of_heap(&self, file: Option<&Destination>, form: Form, global: &Global) -> Result<()> {
        let hides_values = self.file.hides_values(form);
        let options = HeapOptions { hides_values, ..self.heap.options_with(&self.debug) };
        let dump = global.session().open_heap(&self.source, &options)?;
        let question = ReportQuestion { waste: self.waste };
        let window = Window::first(self.limit.unwrap_or(SUSPECTS));
        let answer =
            dump.report(&question, window, self.with.as_deref(), &global.session().task())?;
        let (report, caveats) = (&answer.result, &answer.caveats);
        let Some(file) = file else {
            return output::print(global, &answer, |report| heap::text(report, caveats));
        };
        let contents = match form {
            Form::Html => tenure_explorer::offline_page(&file_name(&self.source), &dump, &answer)?,
            Form::Markdown => markdown::document(report, caveats, !hides_values),
            Form::Json => file::json(&answer)?,
            Form::Text => file::plain(&heap::text(report, caveats), caveats),
        };
        file::save(file, self.file.access(form), &contents, caveats)
    }

    fn of_watch(&self, file: Option<&Destination>, form: Form, global: &Global) -> Result<()> {
        let options = HeapOptions {
            hides_values: self.file.hides_values(form),
            ..self.heap.options_with(&self.debug)
        };
        let answer = global.session().post_mortem(
            self.source.as_ref(),
            &options,
            self.limit.unwrap_or(SUSPECTS),
        )?;
        let text = |report: &_| post_mortem::text(report, &answer.caveats);
        let Some(file) = file else { return output::print(global, &answer, text) };
        let plain = || file::plain(&text(&answer.result), &answer.caveats);
        let contents = match form {
            Form::Html => answer.result.page(&answer.caveats),
            Form::Markdown => file::verbatim(&plain()),
            Form::Json => file::json(&answer)?,
            Form::Text => plain(),
        };
        file::save(file, self.file.access(form), &contents, &answer.caveats)
    }

    fn of_recording(&self, file: Option<&Destination>, form: Form, global: &Global) -> Result<()> {
        if form == Form::Html {
            let ways = "`tenure export RECORDING -o FILE.html` writes the flame graph, and -o FILE.md the report";
            bail!(UsageError(ways.to_owned()));
        } else if self.waste || self.with.is_some() || self.file.values || self.file.no_values {
            output::warn("--waste, --with, --values and --no-values apply only to a heap");
        }
        let path = Path::new(&self.source);
        let options = self.heap.options_with(&self.debug);
        let mut answer =
            RecordingReport::read(&global.session(), path, &options.debug, &options.application)?;
        let rows = self.limit.unwrap_or(if form == Form::Json { usize::MAX } else { TEXT_SITES });
        answer.result.shorten(rows);
        // The text counts these, and shows only a few.
        if form == Form::Json {
            answer.result.jni.moves.truncate(rows);
            answer.result.jni.older_refs.classes.truncate(rows);
        }
        let Some(file) = file else {
            return output::print(global, &answer, |report| recording::text_and_next(report, path));
        };
        let plain = || file::plain(&recording::text(&answer.result), &answer.caveats);
        let contents = match form {
            Form::Json => file::json(&answer)?,
            Form::Markdown => file::verbatim(&plain()),
            Form::Html | Form::Text => plain(),
        };
        file::save(file, Access::Shared, &contents, &answer.caveats)
    }
}
