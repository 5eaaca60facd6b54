//! `tenure report`

mod file;
mod heap;
mod markdown;
mod out_of_memory;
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
use tenure_session::recording::{RecordingReport, is_recording};

use self::file::Form;
use super::Global;
use crate::args::{DebugArgs, HeapArgs};
use crate::output;

const SUSPECTS: usize = 5;
const TEXT_SITES: usize = 10;

#[derive(Args)]
pub struct Report {
    /// A pid, a core file, an HPROF file (plain, gzip or zstd; - is standard input), or a recording
    source: OsString,
    /// Write the report to a file: an offline page for .html, Markdown for .md, JSON for .json, else text
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add duplicate strings and arrays, empty and sparse collections, boxes, and direct buffers
    #[arg(long)]
    waste: bool,
    /// Put the heap's strings, numbers and thread names into an HTML or Markdown report
    #[arg(long, conflicts_with = "no_values")]
    values: bool,
    /// Leave those out of a text or JSON report too
    #[arg(long)]
    no_values: bool,
    /// List at most this many suspects, or a recording's sites [default: 5 suspects]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Report {
    pub fn run(self, global: &Global) -> Result<()> {
        let source = Path::new(&self.source);
        let file = destination(self.output.as_deref(), Content::Text, &[source])?;
        let form = Form::of(file.as_ref(), global);
        match is_recording(source) {
            true => self.of_recording(file.as_ref(), form, global),
            false => self.of_heap(file.as_ref(), form, global),
        }
    }

    fn of_heap(&self, file: Option<&Destination>, form: Form, global: &Global) -> Result<()> {
        let is_for_sharing = matches!(form, Form::Html | Form::Markdown);
        let hides_values = !self.values && (self.no_values || is_for_sharing);
        let options = HeapOptions { hides_values, ..self.heap.options_with(&self.debug) };
        let dump = global.session().open_heap(&self.source, &options)?;
        let window = Window::first(self.limit.unwrap_or(SUSPECTS));
        let answer = dump.report(&ReportQuestion { waste: self.waste }, window)?;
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
        let access = if hides_values { Access::Shared } else { Access::Private };
        file::save(file, access, &contents, caveats)
    }

    fn of_recording(&self, file: Option<&Destination>, form: Form, global: &Global) -> Result<()> {
        if form == Form::Html {
            let ways = "`tenure export RECORDING -o FILE.html` writes the flame graph, and -o FILE.md the report";
            bail!(UsageError(ways.to_owned()));
        } else if self.waste || self.values || self.no_values {
            output::warn("--waste, --values and --no-values apply only to a heap");
        }
        let path = Path::new(&self.source);
        let mut answer = RecordingReport::read(&global.session(), path, &self.debug.options())?;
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
            Form::Markdown => markdown::verbatim(&plain()),
            Form::Html | Form::Text => plain(),
        };
        file::save(file, Access::Shared, &contents, &answer.caveats)
    }
}
