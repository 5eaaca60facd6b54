//! `tenure serve`

use std::ffi::OsString;
use std::io::{IsTerminal, Write};

use anyhow::{Context, Result};
use clap::Args;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_explorer::Server;
use tenure_session::{Answer, Caveats};

use super::Global;
use crate::args::{DebugArgs, HeapArgs};
use crate::output;

const USUAL_PORT: u16 = 7411;

#[derive(Args)]
pub struct Serve {
    /// Heap dumps, cores, pids, recordings and GC logs
    #[arg(value_name = "FILE", required = true)]
    files: Vec<OsString>,
    /// The port on 127.0.0.1; 0 is any free one [default: 7411, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

#[derive(Serialize, JsonSchema)]
pub struct Serving {
    /// The only way in: it has the token.
    url: String,
}

impl Serve {
    pub fn run(self, global: &Global) -> Result<()> {
        let server = match self.port {
            None => Server::bind(USUAL_PORT).or_else(|_| Server::bind(0)).context("cannot listen"),
            Some(port) => Server::bind(port).with_context(|| {
                format!("cannot listen on port {port}; --port 0 takes a free one")
            }),
        }?;
        let files = global.session().open_all(&self.files, &self.heap.options_with(&self.debug))?;
        let mut caveats = Caveats::default();
        files.iter().for_each(|file| caveats.include(&file.name, &file.caveats));
        let (answer, port) = (Answer::new(Serving { url: server.url() }, caveats), server.port());
        output::print(global, &answer, |serving| format!("{}\n", serving.url))?;
        std::io::stdout().flush()?;
        if std::io::stderr().is_terminal() {
            output::tell(&format!(
                "Open it in a browser; Ctrl-C stops. From another machine: ssh -L {port}:127.0.0.1:{port} HOST"
            ));
        }
        Ok(server.run(global.session(), files)?)
    }
}
