//! `tenure watch`

mod events;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tenure_account::{Growth, Thresholds};
use tenure_session::units;
use tenure_session::watch::WatchRequest;

use self::events::Events;
use super::Global;
use crate::args::{HeapArgs, interval};
use crate::exit;

#[derive(Args)]
pub struct Watch {
    /// The JVM to follow
    pid: u32,
    /// The folder for the dumps
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Read the counters this often
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = interval)]
    every: Duration,
    /// Dump when the live size has grown by this much since the last dump, as in 200m or 25%
    #[arg(long, value_name = "SIZE", default_value = "25%", value_parser = growth)]
    growth: Growth,
    /// How long the growth must last
    #[arg(long = "for", value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    lasting: Duration,
    /// Dump after a collection that stops the JVM for longer than this
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = units::duration)]
    pause: Duration,
    /// The least time between two dumps
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    cooldown: Duration,
    /// End after this many dumps, the baseline among them
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(2..))]
    max_dumps: u32,
    /// The most that the dumps in DIR may take [default: half of the free space]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    max_disk: Option<u64>,
    /// Compress the dumps, from 1 (fast) to 9 (small)
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u32).range(1..=9))]
    gz: Option<u32>,
    /// List at most this many holders and classes in a diff; 0 is all
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Watch {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let Watch {
            pid, output, every, growth, lasting, pause, cooldown, max_dumps, max_disk, ..
        } = self;
        let thresholds = Thresholds { growth, lasting, pause, cooldown };
        let (gzip, heap) = (self.gz, self.heap.options());
        let request =
            WatchRequest { pid, output, every, thresholds, max_dumps, max_disk, gzip, heap };
        let mut events = Events { global, limit: self.limit, rows: 0 };
        Ok(exit::for_verdict(request.run(&global.session(), &mut events)?))
    }
}

fn growth(text: &str) -> Result<Growth, String> {
    let growth = match text.strip_suffix('%') {
        Some(share) => share.parse().ok().filter(|&it: &f64| it > 0.0).map(Growth::Percent),
        None => units::size(text).ok().map(Growth::Bytes),
    };
    growth.ok_or_else(|| "expected a size such as 200m, or a share such as 25%".to_owned())
}
