//! The arguments of `rss` and `watch`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::commands::heap::HeapArgs;
use crate::units;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct RssArgs {
    /// A pid or a core file
    pub source: OsString,
    /// Write a line of JSON this often, until the JVM ends
    #[arg(long, value_name = "TIME", value_parser = interval)]
    pub every: Option<Duration>,
    /// Append the lines to this file, not to standard output
    #[arg(short, long, value_name = "FILE", requires = "every")]
    pub output: Option<PathBuf>,
    /// List at most this many files, processes and NMT categories
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub limit: usize,
    /// A copy of the filesystem that a core's JVM ran in
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
}

#[derive(Args)]
pub struct WatchArgs {
    /// The JVM to follow
    pub pid: u32,
    /// The folder for the dumps
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Read the counters this often
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = interval)]
    pub every: Duration,
    /// Dump when the live size has grown by this much since the last dump, as in 200m or 25%
    #[arg(long, value_name = "SIZE", default_value = "25%", value_parser = amount)]
    pub growth: Amount,
    /// How long the growth must last
    #[arg(long = "for", value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    pub lasting: Duration,
    /// Dump after a collection that stops the JVM for longer than this
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = units::duration)]
    pub pause: Duration,
    /// The least time between two dumps
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    pub cooldown: Duration,
    /// End after this many dumps, the baseline among them
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(2..))]
    pub max_dumps: u32,
    /// The most that the dumps in DIR may take [default: half of the free space]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub max_disk: Option<u64>,
    /// Compress the dumps, from 1 (fast) to 9 (small)
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u32).range(1..=9))]
    pub gz: Option<u32>,
    /// List at most this many holders and classes in a diff
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    #[command(flatten)]
    pub heap: HeapArgs,
}

#[derive(Clone, Copy)]
pub enum Amount {
    Bytes(u64),
    Percent(f64),
}

fn amount(text: &str) -> Result<Amount, String> {
    let amount = match text.strip_suffix('%') {
        Some(share) => share.parse().ok().filter(|&it: &f64| it > 0.0).map(Amount::Percent),
        None => units::size(text).ok().map(Amount::Bytes),
    };
    amount.ok_or_else(|| "expected a size such as 200m, or a share such as 25%".to_owned())
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(units::duration(text)?)
        .filter(|&time| time >= SHORTEST_INTERVAL)
        .ok_or_else(|| format!("expected at least {SHORTEST_INTERVAL:?}"))
}
