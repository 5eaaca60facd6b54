//! `tenure export`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use tenure_query::Exported;
use tenure_session::UsageError;
use tenure_session::heap::ExportedTables;
use tenure_session::output::is_standard_output;
use tenure_session::recording::{FORMATS, format_of};

use super::Global;
use crate::args::{DebugArgs, DetailArgs, HeapArgs};
use crate::output;
use crate::text::{Table, bytes, count, printable};

#[derive(Args)]
pub struct Export {
    /// A recording by tenure or JFR; or a pid, a core or an HPROF file
    #[arg(value_name = "RECORDING | SOURCE")]
    recording: PathBuf,
    /// A .html, .svg, .collapsed or .pb.gz file, or - for collapsed stacks on standard output;
    /// for a heap, any other name is the folder for its Parquet files
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    detail: DetailArgs,
    /// For a heap: what the `dump` column says [default: the file's name and the dump's time]
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Export {
    pub fn run(self, global: &Global) -> Result<()> {
        let (session, source, output) = (global.session(), &self.recording, &self.output);
        match format_of(output) {
            Some(format) if !session.is_recording(source)? => {
                let answer = session
                    .open_heap(source.as_os_str(), &self.heap.options())?
                    .export_flame_graph(output, format)?;
                output::print_beside(global, is_standard_output(output), &answer, |written| {
                    format!(
                        "Wrote {}: {} by the fields that retain it\n",
                        printable(&written.output),
                        bytes(written.bytes)
                    )
                })
            }
            Some(format) => {
                let (debug, detail) = (self.debug.options(), self.detail.detail());
                let answer = session.export_recording(source, &debug, output, format, detail)?;
                let is_stream = is_standard_output(output);
                output::print_beside(global, is_stream, &answer, |written| {
                    written.sentence() + "\n"
                })
            }
            None if session.is_recording(source)? => {
                bail!(UsageError(format!("the name after -o must end in {FORMATS}")))
            }
            None => {
                let (options, tag) = (self.heap.options(), self.tag.as_deref());
                let answer = session.export_heap(source.as_os_str(), &options, output, tag)?;
                output::print(global, &answer, tables_text)
            }
        }
    }
}

fn tables_text(answer: &ExportedTables) -> String {
    let mut table = Table::new(["File", ">Rows", ">Size"]).indented(2);
    for Exported { name, rows, bytes: size, .. } in &answer.tables {
        table.row([format!("{name}.parquet"), count(*rows), bytes(*size)]);
    }
    format!("Wrote {}, tagged {}\n{table}", printable(&answer.output), printable(&answer.dump))
}
