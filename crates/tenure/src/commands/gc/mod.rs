//! `tenure gc`.

mod chart;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use tenure_files::{Access, Content, Destination};
use tenure_session::UsageError;
use tenure_session::gc::GcInput;
use tenure_session::output::destination;

use super::Global;
use crate::output;

#[derive(Args)]
pub struct Gc {
    /// A GC log (- for standard input), its rotated files in any order, or a recording
    #[arg(value_name = "LOG | RECORDING", required = true)]
    inputs: Vec<PathBuf>,
    /// Also write the charts to this HTML file, which works offline
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// List only the N longest pauses; 0 is all [default: 5, or all with --json]
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
    /// The pod, container or service to read, in a capture of several; a part of its name will do
    #[arg(long, value_name = "NAME")]
    jvm: Option<String>,
}

impl Gc {
    pub fn run(self, global: &Global) -> Result<()> {
        let file = self.destination()?;
        let input = GcInput::read(&global.session(), &self.inputs, self.jvm.as_deref())?;
        let is_stream = file.is_none() && self.output.is_some();
        if let Some(file) = file {
            file.write(Access::Shared, |out| out.write_all(input.page(self.limit).as_bytes()))?;
            output::tell(&format!("Wrote {}", file.path().display()));
        } else if is_stream {
            std::io::stdout().write_all(input.page(self.limit).as_bytes())?;
        }
        let mut answer = input.report(self.limit);
        if global.json {
            answer.result.prepare_json(self.limit);
        }
        let text = |report: &_| if is_stream { String::new() } else { text::render(report) };
        output::print_beside(global, is_stream, &answer, text)
    }

    fn destination(&self) -> Result<Option<Destination>> {
        if let Some(path) = self.output.as_ref().filter(|path| *path != Path::new("-")) {
            let is_html = path.extension().is_some_and(|end| end == "html" || end == "htm");
            ensure!(is_html, UsageError("-o writes an HTML page; name it FILE.html".into()));
        }
        let inputs: Vec<_> = self.inputs.iter().map(PathBuf::as_path).collect();
        destination(self.output.as_deref(), Content::Text, &inputs)
    }
}
