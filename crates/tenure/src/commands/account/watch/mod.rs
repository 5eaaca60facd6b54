//! `tenure watch`

mod events;
mod shelf;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use tenure_account::{Gauge, Growth, Reason, Thresholds, Trigger};

use self::events::Events;
use self::shelf::{Full, Shelf};
use super::args::{Amount, WatchArgs};
use super::series;
use crate::commands::Global;
use crate::commands::heap::{Dump, print_growth};
use crate::exit::OVER_BUDGET;
use crate::output;

pub fn run(args: &WatchArgs, global: &Global) -> Result<ExitCode> {
    let mut gauge = Gauge::open(args.pid)?;
    let mut shelf = Shelf::open(args)?;
    let mut events = Events::new(global.json);
    let baseline = shelf.take(args)?;
    events.dump(&baseline, None)?;

    for _ in 1..args.max_dumps {
        let Some(reason) = await_reason(&mut gauge, args, &mut events)? else {
            output::tell(&format!("JVM {} has ended.", args.pid));
            return Ok(ExitCode::SUCCESS);
        };
        events.alarm(reason)?;
        let later = match shelf.take(args) {
            Err(error) if error.is::<Full>() => {
                output::tell(&format!("The watch ends: {error}."));
                return Ok(ExitCode::from(OVER_BUDGET));
            }
            later => later?,
        };
        events.dump(&later, Some(reason))?;
        let open = |path: &Path| -> Result<Dump> { args.heap.open(path.as_os_str(), global) };
        print_growth(&open(&baseline.path)?, &open(&later.path)?, args.limit, global)?;
    }
    output::tell(&format!("The watch ends, as --max-dumps is {}.", args.max_dumps));
    Ok(ExitCode::SUCCESS)
}

/// Shows samples until a dump is due. `None` if the JVM ends first.
fn await_reason(
    gauge: &mut Gauge,
    args: &WatchArgs,
    events: &mut Events,
) -> Result<Option<Reason>> {
    let mut trigger = Trigger::new(Thresholds {
        growth: match args.growth {
            Amount::Bytes(bytes) => Growth::Bytes(bytes),
            Amount::Percent(share) => Growth::Percent(share),
        },
        lasting: args.lasting,
        pause: args.pause,
        cooldown: args.cooldown,
    });
    let last_dump = Instant::now();
    gauge.forget_pauses();
    loop {
        let start = Instant::now();
        let Some(sample) = gauge.sample()? else { return Ok(None) };
        events.sample(&sample)?;
        if let Some(reason) = trigger.observe(last_dump.elapsed(), &sample) {
            return Ok(Some(reason));
        }
        series::wait(start, args.every, || gauge.is_alive());
    }
}
