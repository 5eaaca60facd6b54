//! `tenure watch`

mod events;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tenure_account::{Growth, Thresholds};
use tenure_session::units;
use tenure_session::watch::{WatchRequest, Watched, uploader};

use self::events::Events;
use super::Global;
use crate::args::{HeapArgs, interval};
use crate::exit;

/// Under this name, clap takes the words for one value and not for a list of values.
type Words = Vec<String>;

#[derive(Args)]
pub struct Watch {
    /// A pid; or a main class or jar, which is waited for and followed across restarts
    #[arg(value_parser = watched)]
    jvm: Watched,
    /// The folder for the series and the evidence, which `tenure report DIR` reads
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Read the counters this often
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = interval)]
    every: Duration,
    /// Dump when the live size has grown by this much since the last dump, as in 200m or 25%
    #[arg(long, value_name = "SIZE", default_value = "25%", value_parser = growth)]
    growth: Growth,
    /// How long the growth must last after a collection of the old generation
    #[arg(long = "for", value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    lasting: Duration,
    /// Dump after a collection that stops the JVM for longer than this
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = units::duration)]
    pause: Duration,
    /// The least time between two dumps
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    cooldown: Duration,
    /// Take evidence at this share of the cgroup's limit, or earlier if usage rises fast
    #[arg(long, value_name = "SHARE", default_value = "90%", value_parser = share)]
    near_limit: f64,
    /// If native memory grows near the limit, record who allocates it, which redirects malloc in the JVM
    #[arg(long)]
    allow_agent: bool,
    /// Run this with the path of each finished file as its last argument; no shell reads it
    #[arg(long, value_name = "COMMAND", value_parser = uploader)]
    on_dump: Option<Words>,
    /// End after this many dumps, the baseline among them, and remove none [default: go on, and keep the latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    max_dumps: Option<u32>,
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
        let Watch { jvm, output, every, growth, lasting, pause, cooldown, near_limit, .. } = self;
        let request = WatchRequest {
            jvm,
            output,
            every,
            thresholds: Thresholds { growth, lasting, pause, cooldown },
            near_limit,
            max_dumps: self.max_dumps,
            max_disk: self.max_disk,
            gzip: self.gz,
            allow_agent: self.allow_agent,
            on_dump: self.on_dump,
            heap: self.heap.options(),
        };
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

fn watched(text: &str) -> Result<Watched, &'static str> {
    match text.parse() {
        Ok(pid) => Ok(Watched::Pid(pid)),
        Err(_) if text.contains(char::is_alphabetic) => Ok(Watched::Main(text.to_owned())),
        Err(_) => Err("expected a pid, or a main class as `tenure ps` shows it"),
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    percent
        .filter(|it| (1.0..=100.0).contains(it))
        .map(|it| it / 100.0)
        .ok_or("expected a share such as 90%")
}
