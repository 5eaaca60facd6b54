//! What the benchmarks share: whole commands measured in alternating runs.

mod shop;

pub use shop::Service;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tenure_testkit::Jvm;

/// The cost of one command.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub seconds: f64,
    /// Peak resident bytes, mapped pages included.
    pub peak_rss: u64,
}

/// The release build of `tenure`, which `cargo xtask bench` leaves beside the benchmark.
pub fn tenure() -> Command {
    Command::new(
        std::env::current_exe().expect("a running program has a path").with_file_name("tenure"),
    )
}

/// Starts `tenure record` on a JVM, and returns once it records.
pub fn record(jvm: &Jvm, events: &str, file: &Path) -> Result<Child> {
    let mut command = tenure();
    command.args(["record", "--no-cache", "-e"]).args(events.split(' '));
    command.args([&jvm.pid().to_string(), "-o"]).arg(file);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while !file.exists() {
        ensure!(child.try_wait()?.is_none(), "{command:?} failed");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Ok(child)
}

/// Where the inputs of benchmarks are kept between runs.
pub fn data_folder() -> Result<PathBuf> {
    let folder = tenure_testkit::workspace_root().join("target/bench-data");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Runs a command to its end, without its standard output.
#[allow(unsafe_code, reason = "only wait4 gives the peak RSS of one child")]
pub fn measure(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let child = command
        .stdout(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot start {command:?}"))?;
    let mut status = 0;
    // SAFETY: rusage is plain integers, and both pointers are valid for the call.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    let seconds = start.elapsed().as_secs_f64();
    ensure!(waited > 0 && status == 0, "{command:?} failed with wait status {status}");
    Ok(Cost { seconds, peak_rss: usage.ru_maxrss as u64 * 1024 })
}

/// Runs the contenders in turn, `rounds` times, and gives each one's median time and highest RSS.
pub fn race<const N: usize>(
    rounds: usize,
    contenders: [&dyn Fn() -> Result<Cost>; N],
) -> Result<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, costs) in contenders.iter().zip(&mut costs) {
            costs.push(contender()?);
        }
    }
    Ok(costs.map(|costs| Cost {
        seconds: median(costs.iter().map(|cost| cost.seconds).collect()),
        peak_rss: costs.iter().map(|cost| cost.peak_rss).max().unwrap_or(0),
    }))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Prints a figure beside its target.
pub fn verdict(what: &str, figure: &str, target: &str, met: bool) {
    println!("{what:<52} {figure:<34} target {target:<14} {}", if met { "met" } else { "MISSED" });
}
