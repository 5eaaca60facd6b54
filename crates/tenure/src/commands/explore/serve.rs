//! `tenure serve`

use std::cell::Cell;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenure_explorer::{About, Content, Server};
use tenure_symbols::Search;

use super::files::{self, File, Opened, about};
use crate::commands::Global;
use crate::commands::heap::{HeapArgs, suspect_wording};
use crate::commands::native::DebugArgs;
use crate::output::{self, Caveats};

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

struct Serving<'a> {
    server: Server,
    search: Search,
    global: &'a Global,
    /// A heap whose index was damaged is opened again, under the same URL.
    announced: Cell<bool>,
}

impl Serve {
    pub fn run(self, global: &Global) -> Result<()> {
        let server = match self.port {
            None => Server::bind(USUAL_PORT).or_else(|_| Server::bind(0)).context("cannot listen"),
            Some(port) => Server::bind(port).with_context(|| {
                format!("cannot listen on port {port}; --port 0 takes a free one")
            }),
        }?;
        let search = self.debug.search(global);
        let files = files::open_all(&self.files, &self.heap, &search, global)?;
        let server = server.with_search(search.clone());
        Serving { server, search, global, announced: Cell::new(false) }.serve(&[], &files)
    }
}

impl Serving<'_> {
    /// A heap is open only inside a closure, so each file opens the rest.
    fn serve(&self, open: &[(About, Content)], waiting: &[File]) -> Result<()> {
        let [File { source, opened }, rest @ ..] = waiting else {
            self.announce(open)?;
            self.server.run(open, suspect_wording)
        };
        let with = |caveats: &Caveats, content: Content| {
            self.serve(&[open, &[(about(source, caveats), content)]].concat(), rest)
        };
        match opened {
            Opened::GcLog { page } => with(&Caveats::default(), Content::GcLog { page }),
            Opened::Recording { report, flame_page, gc_page, caveats } => {
                with(caveats, Content::Recording { report, flame_page, gc_page })
            }
            Opened::Heap(dump) => dump.stay(&self.search, |heap, caveats| {
                let states = &dump.resolved.facts.as_ref().unwrap_or(&heap.census().facts).threads;
                with(caveats, Content::Heap { heap, states })
            }),
        }
    }

    fn announce(&self, open: &[(About, Content)]) -> Result<()> {
        if self.announced.replace(true) {
            return Ok(());
        }
        let mut caveats = Caveats::default();
        for (About { name, partial, warnings }, _) in open {
            caveats.partial |= partial;
            caveats.warnings.extend(warnings.iter().map(|warning| format!("{name}: {warning}")));
        }
        let (url, port) = (self.server.url(), self.server.port());
        output::print(self.global, &json!({ "url": url }), &caveats, |_| format!("{url}\n"))?;
        std::io::stdout().flush()?;
        if std::io::stderr().is_terminal() {
            output::tell(&format!(
                "Open it in a browser; Ctrl-C stops. From another machine: ssh -L {port}:127.0.0.1:{port} HOST"
            ));
        }
        Ok(())
    }
}
