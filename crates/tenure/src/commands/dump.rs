//! `tenure dump`.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tenure_heap::facts::Crash;
use tenure_session::capture::{CaptureOptions, Cost, DumpRequest, WrittenDump, pause_text};

use super::Global;
use crate::args::CaptureArgs;
use crate::output;
use crate::text::{self, printable, shell_word};

#[derive(Args)]
pub struct Dump {
    /// A pid, a core file or an HPROF file
    source: OsString,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Compress, from 1 (fast) to 9 (small) [default: 1 when FILE ends in .gz]
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u32).range(1..=9))]
    gz: Option<u32>,
    /// Write unreachable objects too
    #[arg(long)]
    all: bool,
    /// Blank strings, numbers and other data; sizes and references stay
    #[arg(long)]
    redact: bool,
    /// Replace FILE if it exists, unless it is a core, a recording or a log
    #[arg(long)]
    force: bool,
    /// Put a copy of the JVM on disk if it is larger than this [default: at most 60% of the available memory]
    #[arg(long, value_name = "SIZE", value_parser = tenure_session::units::size)]
    max_memory: Option<u64>,
    #[command(flatten)]
    capture: CaptureArgs,
}

impl Dump {
    pub fn run(self, global: &Global) -> Result<()> {
        let Dump { source, output, gz: gzip, all, redact, force, max_memory, capture } = self;
        let capture = CaptureOptions { max_memory, ..capture.options() };
        let request = DumpRequest { source, output, gzip, all, redact, force, capture };
        let (answer, is_stream) =
            (request.run(&global.session())?, request.is_to_standard_output());
        output::print_beside(global, is_stream, &answer, |written| describe(written, is_stream))
    }
}

fn describe(written: &WrittenDump, is_stream: bool) -> String {
    let mut lines = format!(
        "Wrote {}{} ({}) to {}.\n",
        text::counted(written.objects, "object", "objects"),
        if written.redacted { ", redacted" } else { "" },
        text::bytes(written.bytes),
        if is_stream { "standard output".into() } else { printable(&written.path) },
    );
    if let Some(reason) = &written.method_reason {
        let pause = Duration::from_secs_f64(written.pause_ms / 1e3);
        let _ =
            writeln!(lines, "The JVM {}", pause_text(pause, written.method, &printable(reason)));
    }
    for sentence in written.cost.iter().flat_map(Cost::sentences) {
        let _ = writeln!(lines, "{sentence}");
    }
    if let Some(crash) = &written.crash {
        let _ = writeln!(lines, "{}", crash_text(crash));
    }
    if !is_stream {
        let _ = writeln!(lines, "Next: tenure report {}", shell_word(&written.path));
    }
    lines
}

pub fn crash_text(crash: &Crash) -> String {
    let thread = crash.thread.as_ref().map(|name| format!(" in thread \"{name}\""));
    let text = format!("The process died of {}{}.", crash.signal, thread.unwrap_or_default());
    printable(&text).into_owned()
}
