//! Whether the time and memory of `dump` and `report` grow in line with the heap.
//!
//! The default sizes need 16 GB of memory and 25 GB of disk.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenure_bench::{Cost, data_folder, measure, tenure, verdict};
use tenure_testkit::{Jdk, json_of};

/// What ten times the heap may cost.
const MAX_GROWTH: f64 = 13.0;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 251_000_000)]
    objects: u64,
    /// The elements of one `long[]`
    #[arg(long, default_value_t = 600_000_000)]
    longs: u64,
}

fn main() -> Result<()> {
    let Arguments { objects, longs } = Arguments::parse();
    for (shape, size, heap_bytes) in [("array", longs, 9), ("sessions", objects, 36)] {
        let small = run(shape, size / 10, heap_bytes, true)?;
        let large = run(shape, size, heap_bytes, false)?;
        for (verb, (small, large)) in ["dump", "report"].into_iter().zip(small.iter().zip(large)) {
            let time = large.seconds / small.seconds;
            let memory = large.peak_rss as f64 / small.peak_rss as f64;
            let figure = format!("{time:.1}x the time, {memory:.1}x the RSS");
            let met = time.max(memory) <= MAX_GROWTH;
            verdict(
                &format!("{verb} of ten times the {shape}"),
                &figure,
                &format!("{MAX_GROWTH}x"),
                met,
            );
        }
    }
    Ok(())
}

/// The costs of `dump` and of `report`.
fn run(shape: &str, size: u64, heap_bytes: u64, is_small: bool) -> Result<[Cost; 2]> {
    let folder = tempfile::tempdir_in(data_folder()?)?;
    let file = folder.path().join("heap.hprof");
    let command = |verb| {
        let mut command = tenure();
        command.arg("--cache-dir").arg(folder.path().join("cache")).arg(verb);
        command
    };
    let heap = format!("-Xmx{}m", 700 + size * heap_bytes / 1_000_000);
    let options = [&heap, "-Xmn256m", "-XX:+UseParallelGC"];
    let jdk = Jdk::get(21).context("JDK 21 is missing")?;
    let mut jvm = jdk.start("field/Scale.java", &options, &[shape, &size.to_string()]);
    jvm.send("");
    let expected = jvm.wait_for("LARGEST");
    let pid = jvm.pid().to_string();
    let dump = measure(command("dump").args([&pid, "--method", "snapshot", "-o"]).arg(&file))?;
    let of_pid = is_small.then(|| measure(command("report").args([&pid, "--method", "snapshot"])));
    drop(jvm);
    // The kernel would otherwise write the dump to disk during the report.
    File::open(&file)?.sync_all()?;
    let report = measure(command("report").arg(&file))?;
    let histogram = json_of(command("histo").arg(&file).args(["--live", "--json"]));
    let classes = histogram["classes"].as_array().context("no classes")?;
    let (name, rest) = expected.split_once(' ').context("expected a class")?;
    let (key, least) = rest.split_once(' ').context("expected a key and a figure")?;
    let found = classes.iter().find(|class| class["name"] == name).and_then(|it| it[key].as_u64());
    ensure!(
        found >= Some(least.parse()?),
        "{name} has {found:?} as its {key}, and must have {least}"
    );
    println!(
        "{shape}: {} objects, {:.2} GB of HPROF; dump {:.1} s, {} MB; report {:.2} s, {} MB",
        histogram["summary"]["objects"],
        fs::metadata(&file)?.len() as f64 / 1e9,
        dump.seconds,
        dump.peak_rss / 1_000_000,
        report.seconds,
        report.peak_rss / 1_000_000,
    );
    if let Some(of_pid) = of_pid {
        println!("  report of the pid, end to end: {:.2} s", of_pid?.seconds);
    }
    fs::remove_dir_all(folder.path().join("cache"))?;
    let (read, cold) = (cold(&file, Command::new("cat"))?, cold(&file, command("report"))?);
    println!("  from a cold page cache: report {cold:.2} s, a plain read of the file {read:.2} s");
    Ok([dump, report])
}

/// The seconds that a command takes on a file of which no page is cached.
fn cold(file: &Path, mut command: Command) -> Result<f64> {
    tenure_files::drop_cached_pages(&File::open(file)?, 0..fs::metadata(file)?.len());
    Ok(measure(command.arg(file))?.seconds)
}
