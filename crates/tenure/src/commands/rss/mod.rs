//! `tenure rss`

mod text;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tenure_session::rss::RssRequest;

use super::Global;
use crate::args::interval;
use crate::output;

#[derive(Args)]
pub struct Rss {
    /// A pid or a core file
    source: OsString,
    /// Write a line of JSON this often, until the JVM ends
    #[arg(long, value_name = "TIME", value_parser = interval)]
    every: Option<Duration>,
    /// Append the lines to this file, not to standard output
    #[arg(short, long, value_name = "FILE", requires = "every")]
    output: Option<PathBuf>,
    /// List at most this many files, processes and NMT categories; 0 is all
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = tenure_session::units::limit)]
    limit: usize,
    /// A copy of the filesystem that a core's JVM ran in
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
}

impl Rss {
    pub fn run(self, global: &Global) -> Result<()> {
        let request = RssRequest { source: self.source, limit: self.limit, sysroot: self.sysroot };
        if let Some(interval) = self.every {
            return request.follow(&global.session(), interval, self.output.as_deref());
        }
        let answer = request.once(&global.session())?;
        output::print(global, &answer, |it| text::describe(&it.account, it.pid, self.limit))
    }
}
