//! `tenure symbolize`.

mod addresses;
mod libraries;
mod log;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use tenure_symbols::{Frame, Module, Search, demangle};

use super::debug_args::{self, DebugArgs};
use crate::cache::Cache;
use crate::commands::Global;
use crate::exit::UsageError;
use crate::output;

#[derive(Args)]
#[command(
    args_override_self = true,
    override_usage = "tenure symbolize [OPTIONS] FILE\n       \
                      tenure symbolize [OPTIONS] -e ELF [ADDRESS]..."
)]
pub struct Symbolize {
    /// An hs_err log or a `VM.native_memory detail` report (- for standard input).
    /// With -e: hex addresses or SYMBOL+OFFSET, read from standard input if none are given
    #[arg(value_name = "FILE | ADDRESS", required_unless_present = "exe")]
    inputs: Vec<PathBuf>,
    /// Look up addresses in this program, library or debug file
    #[arg(short, long, value_name = "ELF")]
    exe: Option<PathBuf>,
    #[command(flatten)]
    style: addresses::Style,
    #[command(flatten)]
    process: log::Process,
    #[command(flatten)]
    debug: DebugArgs,
    /// Look for libraries and their debug files under this copy of another machine's files
    #[arg(long, value_name = "DIR", value_parser = debug_args::folder)]
    sysroot: Option<PathBuf>,
}

impl Symbolize {
    pub fn run(self, global: &Global) -> Result<()> {
        let mut search = Search { sysroot: self.sysroot, ..self.debug.search(global) };
        let modules = match (&self.exe, self.inputs.as_slice()) {
            (Some(exe), inputs) => {
                search.debug_dirs.extend(search.sysroot.take_if(|root| exe.starts_with(root)));
                let module = Module::open(exe, None, &search)?;
                addresses::run(&module, inputs, &self.style, global)?;
                vec![module]
            }
            (None, [file]) => log::run(file, &self.process, search, global)?,
            (None, _) => {
                let advice = "give one log at a time, or -e ELF before addresses";
                return Err(UsageError(advice.into()).into());
            }
        };
        save_indexes(&modules, global);
        Ok(())
    }
}

/// Comes last, when every answer has been written out.
fn save_indexes(modules: &[Module], global: &Global) {
    let mut saved = false;
    for module in modules {
        match module.save_index() {
            Ok(wrote) => saved |= wrote,
            Err(error) => output::warn(&error.to_string()),
        }
    }
    if saved && let Ok(cache) = Cache::locate(global) {
        cache.trim();
    }
}

#[derive(Clone, Serialize)]
struct SourceFrame {
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

impl From<Frame> for SourceFrame {
    fn from(Frame { function, file, line }: Frame) -> Self {
        SourceFrame { function: function.map(|name| demangle(&name).into_owned()), file, line }
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
