//! `tenure gc`.

mod chart;
mod html;
mod logs;
mod recording;
mod report;
mod text;
mod words;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use tenure_files::{Access, Content, Destination};
use tenure_logs::gc::{Timeline, UnknownLine};
use tenure_profile::Recording;

use self::report::Report;
use crate::commands::Global;
use crate::commands::profile::is_recording;
use crate::exit::UsageError;
use crate::output::{self, Caveats};

#[derive(Args)]
pub struct Gc {
    /// A GC log (- for standard input), its rotated files in any order, or a recording
    #[arg(value_name = "LOG | RECORDING", required = true)]
    inputs: Vec<PathBuf>,
    /// Also write the charts to this HTML file, which works offline
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// List only the N longest pauses [default: 5, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The pod, container or service to read, in a capture of several; a part of its name will do
    #[arg(long, value_name = "NAME")]
    jvm: Option<String>,
}

/// What the inputs held.
struct Input {
    timeline: Timeline,
    unknown_count: u64,
    unknown: Vec<UnknownLine>,
    caveats: Caveats,
    recording: Option<Recording>,
}

impl Gc {
    pub fn run(self, global: &Global) -> Result<()> {
        let destination = self.destination()?;
        let input = read(&self.inputs, self.jvm.as_deref())?;
        let mut report = Report::of(&input, self.limit);
        let page = |report: &Report<'_>| html::page(report, &self.inputs, &input.caveats);
        match destination {
            None if self.output.is_some() => {
                input.caveats.warnings.iter().for_each(|warning| output::warn(warning));
                std::io::stdout().write_all(page(&report).as_bytes())?;
                if global.json {
                    report.prepare_json(self.limit);
                    output::write_json(std::io::stderr(), &report, &input.caveats)?;
                }
                return Ok(());
            }
            Some(file) => {
                file.write(Access::Shared, |out| out.write_all(page(&report).as_bytes()))?;
                output::tell(&format!("Wrote {}", file.path().display()));
            }
            None => {}
        }
        if global.json {
            report.prepare_json(self.limit);
        }
        output::print(global, &report, &input.caveats, text::render)
    }

    fn destination(&self) -> Result<Option<Destination>> {
        if let Some(path) = self.output.as_ref().filter(|path| *path != Path::new("-")) {
            let is_html = path.extension().is_some_and(|end| end == "html" || end == "htm");
            ensure!(is_html, UsageError("-o writes an HTML page; name it FILE.html".into()));
        }
        let inputs: Vec<_> = self.inputs.iter().map(PathBuf::as_path).collect();
        output::destination(self.output.as_deref(), Content::Text, &inputs)
    }
}

/// The page that `-o` writes.
pub fn page(paths: &[PathBuf]) -> Result<String> {
    let input = read(paths, None)?;
    Ok(html::page(&Report::of(&input, None), paths, &input.caveats))
}

fn read(paths: &[PathBuf], jvm: Option<&str>) -> Result<Input> {
    match paths {
        [path] if is_recording(path) => {
            ensure!(jvm.is_none(), UsageError("a recording has one JVM; leave out --jvm".into()));
            Ok(recording::input(Recording::open(path)?))
        }
        paths => logs::read(paths, jvm),
    }
}
