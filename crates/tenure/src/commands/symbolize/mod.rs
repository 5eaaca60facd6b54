//! `tenure symbolize`.

mod addresses;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use tenure_session::symbolize::{AnnotatedLog, LoadAddresses};
use tenure_session::{DebugOptions, UsageError};

use super::Global;
use crate::args::{self, DebugArgs};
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
    process: Process,
    #[command(flatten)]
    debug: DebugArgs,
    /// Look for libraries and their debug files under this copy of another machine's files
    #[arg(long, value_name = "DIR", value_parser = args::folder)]
    sysroot: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "For a native memory report")]
struct Process {
    /// Take load addresses from this running JVM
    #[arg(long, conflicts_with_all = ["maps", "exe"])]
    pid: Option<u32>,
    /// Take them from a saved /proc/PID/maps, `jcmd PID VM.dynlibs` or hs_err log
    #[arg(long, value_name = "FILE", conflicts_with = "exe")]
    maps: Option<PathBuf>,
}

impl Symbolize {
    pub fn run(self, global: &Global) -> Result<()> {
        let session = global.session();
        let debug = DebugOptions { sysroot: self.sysroot, ..self.debug.options() };
        let modules = match (&self.exe, self.inputs.as_slice()) {
            (Some(exe), inputs) => {
                let module = session.open_module(exe, &debug)?;
                addresses::run(&module, inputs, &self.style, global)?;
                vec![module]
            }
            (None, [file]) => {
                let in_file = self.process.maps.map_or(LoadAddresses::InLog, LoadAddresses::InFile);
                let load_addresses = self.process.pid.map_or(in_file, LoadAddresses::OfProcess);
                let log = AnnotatedLog::read(&session, file, &load_addresses, &debug)?;
                if !global.json {
                    log.write(std::io::stdout().lock())?;
                }
                output::print(global, &log.answer, |_| String::new())?;
                log.modules
            }
            (None, _) => {
                bail!(UsageError("give one log at a time, or -e ELF before addresses".into()))
            }
        };
        session.save_symbol_indexes(&modules);
        Ok(())
    }
}
