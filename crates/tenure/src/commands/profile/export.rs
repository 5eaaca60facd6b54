//! `export RECORDING -o FILE`, and the writing of profiles that `record` shares.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use tenure_files::{Access, Content, Destination};
use tenure_profile::{Detail, Format, Recording, View};

use super::{caveats, is_recording};
use crate::commands::Global;
use crate::commands::explore::TableArgs;
use crate::commands::native::DebugArgs;
use crate::exit::UsageError;
use crate::output::{self, Caveats};
use crate::text::{bytes, counted, printable};

pub const FORMATS: &str = ".html, .svg, .collapsed or .pb.gz";

#[derive(Args)]
pub struct Export {
    /// A .tenure file from `tenure record` or from the agent; or a pid, a core or an HPROF file
    #[arg(value_name = "RECORDING | SOURCE")]
    recording: PathBuf,
    /// A .html, .svg, .collapsed or .pb.gz file, or - for collapsed stacks on standard output;
    /// for a heap, the folder for its Parquet files
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    detail: DetailArgs,
    #[command(flatten)]
    tables: TableArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

#[derive(Args)]
pub struct DetailArgs {
    /// Start each exported stack with its thread
    #[arg(short, long)]
    threads: bool,
    /// Merge exported frames that differ only in their line
    #[arg(long)]
    no_lines: bool,
    /// Export only this: Java allocations, native memory not freed or all of it, or JNI references,
    /// copies or critical sections [default: all that was recorded]
    #[arg(long, value_parser = PossibleValuesParser::new(View::ALL.map(View::name)).try_map(|name| name.parse::<View>()))]
    pub view: Option<View>,
}

/// What a command that writes a profile prints.
#[derive(Serialize)]
pub struct Written {
    pub output: String,
    live: bool,
    bytes: u64,
    samples: u64,
    dropped_samples: u64,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    native_unfreed_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jni_global_refs: Option<u64>,
    #[serde(skip)]
    has_alloc: bool,
    #[serde(skip)]
    pub caveats: Caveats,
}

impl Export {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let Some(format) = format_of(&self.output) else {
            if !is_recording(&self.recording) {
                self.tables.export(self.recording.as_os_str(), &self.output, global)?;
                return Ok(ExitCode::SUCCESS);
            }
            bail!(UsageError(format!("the name after -o must end in {FORMATS}")));
        };
        let destination = destination(&self.output, format, &[&self.recording])?;
        let recording = Recording::open_with(&self.recording, &self.debug.search(global)).map_err(|error| {
            let of_heap = "for a heap, -o names a folder for Parquet files, and `tenure report` writes a page";
            match self.recording.is_file() && !is_recording(&self.recording) {
                true => anyhow!("{:#}; {of_heap}", anyhow!(error)),
                false => error.into(),
            }
        })?;
        write(&recording, format, &self.detail, destination.as_ref())?;
        Written::of(&recording, &self.output).print(global, is_stdout(&self.output))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn format_of(path: &Path) -> Option<Format> {
    if is_stdout(path) { Some(Format::Collapsed) } else { Format::of(path) }
}

/// `None` is standard output.
pub fn destination(path: &Path, format: Format, inputs: &[&Path]) -> Result<Option<Destination>> {
    let content = if matches!(format, Format::Pprof) { Content::Pprof } else { Content::Text };
    output::destination(Some(path), content, inputs)
}

pub fn write(
    recording: &Recording,
    format: Format,
    arguments: &DetailArgs,
    destination: Option<&Destination>,
) -> Result<()> {
    let mut detail = Detail::default();
    (detail.threads, detail.lines) = (arguments.threads, !arguments.no_lines);
    detail.view = arguments.view;
    if let Some(view) = detail.view.filter(|&view| !recording.has(view)) {
        bail!("the recording has no {}; record with -e {}", view.name(), view.event());
    }
    let profile = recording.profile(detail);
    match destination {
        Some(file) => Ok(file.write(Access::Shared, |out| profile.write(format, out))?),
        None => Ok(profile.write(format, std::io::stdout().lock())?),
    }
}

impl Written {
    pub fn of(recording: &Recording, output: &Path) -> Written {
        let total = recording.total();
        Written {
            output: output.to_string_lossy().into_owned(),
            live: recording.is_live(),
            bytes: total.bytes,
            samples: total.samples,
            dropped_samples: recording.dropped_samples(),
            seconds: recording.length().as_secs_f64(),
            native_unfreed_bytes: recording
                .has(View::Native)
                .then(|| recording.native_memory().unfreed_bytes),
            jni_global_refs: recording
                .has(View::References)
                .then(|| recording.ledger().global_ref_count),
            has_alloc: recording.has(View::Alloc),
            caveats: caveats(recording),
        }
    }

    /// `aside` is for when standard output is taken.
    pub fn print(&self, global: &Global, aside: bool) -> Result<()> {
        if !aside {
            return output::print(global, self, &self.caveats, |written| written.text() + "\n");
        }
        if global.json {
            return output::write_json(std::io::stderr(), self, &self.caveats);
        }
        self.tell();
        Ok(())
    }

    pub fn tell(&self) {
        self.caveats.warnings.iter().for_each(|warning| output::warn(warning));
        output::tell(&self.text());
    }

    fn text(&self) -> String {
        let heap = self.has_alloc.then(|| {
            let fate = if self.live { "survived" } else { "allocated" };
            format!("{} {fate} ({})", bytes(self.bytes), counted(self.samples, "sample", "samples"))
        });
        let native =
            self.native_unfreed_bytes.map(|it| format!("{} of native memory not freed", bytes(it)));
        let references = self.jni_global_refs.map(|count| {
            format!(
                "{} not deleted",
                counted(count, "JNI global reference", "JNI global references")
            )
        });
        let found: Vec<_> = [heap, native, references].into_iter().flatten().collect();
        format!("Wrote {}, {:.1} s: {}", printable(&self.output), self.seconds, found.join(", "))
    }
}
