//! `cargo xtask bench phases DUMP`: how much of each phase of indexing runs on one core.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use rustix::time::{ClockId, clock_gettime};
use tenure_bench::{data_folder, median};
use tenure_heap::{Heap, Options, available_memory};

const PROJECTED_CORES: f64 = 16.0;

#[derive(Parser)]
struct Arguments {
    /// Such as one that `bench heap --prepare` leaves in target/bench-data
    dump: PathBuf,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

/// Seconds on the clock and of all processors.
#[derive(Clone, Copy)]
struct Times {
    wall: f64,
    processor: f64,
}

fn main() -> Result<()> {
    let Arguments { dump, rounds } = Arguments::parse();
    let cores = std::thread::available_parallelism()?.get() as f64;
    ensure!(cores > 1.0, "the serial share shows only on several cores");
    let runs = (0..rounds).map(|_| run(&dump)).collect::<Result<Vec<_>>>()?;
    println!("{:<36} {:>7} {:>10} {:>7}", "Phase", "Wall", "Processor", "Serial");
    let (mut whole, mut serial) = (Times { wall: 0.0, processor: 0.0 }, 0.0);
    for (name, _) in runs.first().into_iter().flatten() {
        let times = || runs.iter().flatten().filter(|it| it.0 == *name).map(|it| it.1);
        let wall = median(times().map(|it| it.wall).collect());
        let processor = median(times().map(|it| it.processor).collect());
        // Idle time counts as if one core had worked and all the others had waited.
        let alone = ((cores * wall - processor) / (cores - 1.0)).clamp(0.0, wall);
        print(name, Times { wall, processor }, alone);
        whole = Times { wall: whole.wall + wall, processor: whole.processor + processor };
        serial += alone;
    }
    print("All", whole, serial);
    let projected = serial + (whole.processor - serial).max(0.0) / PROJECTED_CORES;
    println!(
        "A projection, not a measurement: {projected:.2} s on {PROJECTED_CORES} cores, {:.1}x as fast as one. \
         It is a best case, since work that fills these {cores} cores may not fill more.",
        whole.processor / projected
    );
    Ok(())
}

fn print(name: &str, Times { wall, processor }: Times, serial: f64) {
    let share = 100.0 * serial / processor.max(serial);
    println!("{name:<36} {wall:>5.2} s {processor:>8.2} s {share:>6.0}%");
}

/// Indexes the dump. A phase lasts from its first report of progress to the next phase's.
fn run(dump: &Path) -> Result<Vec<(String, Times)>> {
    let folder = tempfile::tempdir_in(data_folder()?)?;
    let options = Options {
        folder: folder.path().to_owned(),
        keep_index: true,
        max_memory: Some(available_memory()),
        ..Options::default()
    };
    let start = Instant::now();
    let now = || {
        let used = clock_gettime(ClockId::ProcessCPUTime);
        let processor = used.tv_sec as f64 + used.tv_nsec as f64 / 1e9;
        Times { wall: start.elapsed().as_secs_f64(), processor }
    };
    let starts = Mutex::new(vec![("Opening".to_owned(), now())]);
    let _heap = Heap::open(dump, &options, &|phase, _, _| {
        let mut starts = starts.lock().expect("no thread panics");
        if starts.iter().all(|(known, _)| known != phase) {
            starts.push((phase.to_owned(), now()));
        }
    })?;
    let (end, starts) = (now(), starts.into_inner()?);
    let ends = starts.iter().skip(1).map(|&(_, times)| times).chain([end]);
    let phase = |((name, from), to): (&(String, Times), Times)| {
        let processor = to.processor - from.processor;
        (name.clone(), Times { wall: to.wall - from.wall, processor })
    };
    Ok(starts.iter().zip(ends).map(phase).collect())
}
