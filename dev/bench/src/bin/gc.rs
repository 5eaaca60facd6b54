//! How fast `tenure gc` reads: real JVMs' logs, repeated with later times up to 200 MB each.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tenure_bench::{measure, race, tenure, verdict};
use tenure_testkit::{Jdk, json_of, stdout_of};

const SIZE: usize = 200_000_000;
const TARGET_MB_PER_S: f64 = 200.0;

const LOGS: [(u32, &str); 7] = [
    (21, "-XX:+UseG1GC -Xlog:gc*:gc.log"),
    (21, "-XX:+UseG1GC -Xlog:gc*:gc.log:time,uptime,level,tags"),
    (21, "-XX:+UseG1GC -Xlog:gc:gc.log"),
    (25, "-XX:+UseZGC -Xlog:gc*:gc.log"),
    (25, "-XX:+UseShenandoahGC -Xlog:gc*:gc.log"),
    (8, "-XX:+UseG1GC -XX:+PrintGCDetails -Xloggc:gc.log"),
    (8, "-XX:+UseParallelGC -XX:+PrintGCDetails -Xloggc:gc.log"),
];

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [small, large] = ["gc.log", "large.log"].map(|name| folder.path().join(name));
    for (version, options) in LOGS {
        let jdk = Jdk::get(version).context("no JDK")?;
        let flags: Vec<_> = options.split(' ').chain(["-Xmx64m"]).collect();
        stdout_of(jdk.java("symbols/Churn.java", &flags, &["100", "full"]).current_dir(&folder));
        let (pauses, seconds) = summary(&small)?;
        let copies = repeat(&fs::read_to_string(&small)?, seconds.ceil() + 1.0, &large)?;
        ensure!(summary(&large)?.0 == pauses * copies, "pauses were lost in {options}");
        let [cost] = race(3, [&|| measure(tenure().arg("gc").arg(&large))])?;
        let speed = large.metadata()?.len() as f64 / 1e6 / cost.seconds;
        let what = format!("JDK {version} {}", options.replace("-XX:+", "").replace(":gc.log", ""));
        let figure =
            format!("{speed:.0} MB/s, {} pauses, {} MiB", pauses * copies, cost.peak_rss >> 20);
        verdict(&what, &figure, "200 MB/s", speed >= TARGET_MB_PER_S);
    }
    Ok(())
}

fn summary(log: &Path) -> Result<(u64, f64)> {
    let summary = &json_of(tenure().args(["gc", "--json", "--limit", "1"]).arg(log))["summary"];
    summary["count"].as_u64().zip(summary["duration_s"].as_f64()).context("no summary")
}

/// Writes the log as if the JVM had gone on; returns the number of copies.
fn repeat(log: &str, period_s: f64, into: &Path) -> Result<u64> {
    let collections =
        log.lines().filter_map(|line| collection(line).map(|(_, id, _)| id + 1)).max();
    let mut out = BufWriter::new(File::create(into)?);
    let copies = (SIZE / log.len()) as u64;
    for copy in 0..copies {
        for line in log.lines().filter(|line| copy == 0 || !line.contains("] Using ")) {
            let line = later(line, copy as f64 * period_s).unwrap_or_else(|| line.to_owned());
            match collection(&line).zip(collections) {
                Some(((before, id, after), count)) => {
                    writeln!(out, "{before}GC({}){after}", id + copy * count)?
                }
                None => writeln!(out, "{line}")?,
            }
        }
    }
    out.flush()?;
    Ok(copies)
}

fn collection(line: &str) -> Option<(&str, u64, &str)> {
    let (before, rest) = line.split_once("GC(")?;
    let (id, after) = rest.split_once(')')?;
    Some((before, id.parse().ok()?, after))
}

/// Moves the uptime in `[1.234s]` or in a leading `1.234: `.
fn later(line: &str, by_s: f64) -> Option<String> {
    let end = if line.starts_with('[') { line.find("s]")? } else { line.find(": ")? };
    let start = line[..end].rfind('[').map_or(0, |bracket| bracket + 1);
    let uptime: f64 = line[start..end].parse().ok()?;
    Some(format!("{}{:.3}{}", &line[..start], uptime + by_s, &line[end..]))
}
