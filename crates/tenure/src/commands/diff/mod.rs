//! `tenure diff`

mod heaps;
mod recordings;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use tenure_session::recording::{RecordingDiff, is_recording};
use tenure_session::{UsageError, budget, units};

pub use self::heaps::print_growth;
use super::Global;
use crate::args::HeapArgs;
use crate::{exit, output};

const TEXT_SITES: usize = 10;

#[derive(Args)]
pub struct Diff {
    /// The earlier heap (a pid, a core or an HPROF file), or a recording
    old: OsString,
    /// The later one
    new: OsString,
    /// Exit with 3 if the reachable bytes grew by more than this; a partial input fails too
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    max_growth: Option<u64>,
    /// List at most this many holders and classes [default: 10; all classes with --json]
    #[arg(long, value_name = "N", value_parser = units::at_least_one)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Diff {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let (old, new) = (Path::new(&self.old), Path::new(&self.new));
        let (growth, caveats) = match (is_recording(old), is_recording(new)) {
            (true, true) => {
                let rows = global.rows(self.limit, TEXT_SITES);
                let answer = RecordingDiff::read(old, new, rows, self.max_growth.is_some())?;
                output::print(global, &answer, recordings::text)?;
                (answer.result.growth(), answer.caveats)
            }
            _ if self.old == "-" && self.new == "-" => {
                bail!(UsageError("only one of the two can be standard input".to_owned()))
            }
            (false, false) => {
                let open = |source| global.session().open_heap(source, &self.heap.options());
                let answer =
                    print_growth(&open(&self.old)?, &open(&self.new)?, self.limit, global)?;
                (answer.result.bytes_delta, answer.caveats)
            }
            _ => bail!(UsageError(
                "a recording and a heap cannot be compared; give two of a kind".to_owned()
            )),
        };
        Ok(exit::for_verdict(budget::check_growth(growth, self.max_growth, &caveats)?))
    }
}
