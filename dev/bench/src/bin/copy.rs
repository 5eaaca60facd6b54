//! The pause of `--method copy` under ZGC beside the JVM's own dumper, each method's estimate of its
//! pause beside the truth, and what a watch costs between dumps.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::Value;
use tenure_bench::{Service, median, tenure, verdict};
use tenure_testkit::{Jdk, json_of};

const OBJECTS: u64 = 20_000_000;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    #[arg(long, default_value_t = 25)]
    jdk: u32,
}

/// The stall that the service felt, and the pause that tenure expected, in ms.
fn dump(service: &mut Service, method: &str) -> Result<(f64, f64)> {
    let mut result = Value::Null;
    let felt = service.feel(|it| {
        result = json_of(tenure().args([
            "dump",
            &it.jvm.pid().to_string(),
            "--json",
            "--method",
            method,
            "-o",
            &it.output(),
        ]));
        Ok(())
    })?;
    Ok((felt.longest_stall_ms, result["estimated_pause_ms"].as_f64().context("no estimate")?))
}

fn estimates(service: &mut Service, methods: &[&str]) -> Result<()> {
    for method in methods {
        let (felt, expected) = dump(service, method)?;
        let figure = format!("{expected:.0} ms for {felt:.0} ms");
        verdict(
            &format!("  the estimate of {method}"),
            &figure,
            "within 2x",
            (0.5..=2.0).contains(&(expected / felt)),
        );
    }
    Ok(())
}

fn watch(service: &mut Service) -> Result<()> {
    let folder = tempfile::tempdir_in(tenure_bench::data_folder()?)?;
    let mut watch = tenure()
        .args(["watch", &service.jvm.pid().to_string(), "--json", "-o"])
        .arg(folder.path())
        .stdout(Stdio::piped())
        .spawn()?;
    // Its first line tells that the baseline is taken.
    std::io::Read::read_exact(watch.stdout.as_mut().context("no output")?, &mut [0])?;
    service.order("serve");
    // Its own and its children's, in hundredths of a second.
    let processor_ticks = || -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", watch.id()))?;
        Ok(stat.split(' ').skip(13).take(4).flat_map(str::parse::<f64>).sum())
    };
    let ticks_before = processor_ticks()?;
    let mut rates = [Vec::new(), Vec::new()];
    // A stopped watch costs nothing, and taking turns cancels the machine's drift.
    for turn in 0..40 {
        std::process::Command::new("kill")
            .args([["-CONT", "-STOP"][turn % 2], &watch.id().to_string()])
            .status()?;
        let wait = |_: &Service| {
            sleep(Duration::from_secs(1));
            Ok(())
        };
        rates[turn % 2].push(service.feel(wait)?.requests_per_second);
    }
    let (ticks, seconds) = (processor_ticks()? - ticks_before, rates[0].len() as f64);
    let status = std::fs::read_to_string(format!("/proc/{}/status", watch.id()))?;
    watch.kill().and_then(|()| watch.wait())?;
    let peak = status
        .split_once("VmHWM:")
        .and_then(|it| it.1.split_whitespace().next()?.parse::<f64>().ok());
    let peak = peak.context("no peak")? * 1024.0 / 1e6;
    verdict("  the peak RSS of watch", &format!("{peak:.1} MB"), "30 MB", peak < 30.0);
    println!("  its share of one processor: {:.2}%", ticks / seconds);
    let [watched, alone] = rates.map(median);
    println!("  requests while watched: {:.1}% of those when left alone", 100.0 * watched / alone);
    Ok(())
}

fn main() -> Result<()> {
    let Arguments { rounds, jdk } = Arguments::parse();
    let jdk = Jdk::get(jdk).with_context(|| format!("no JDK {jdk}"))?;
    println!("JDK {}, ZGC, 20 million objects", jdk.version);
    let mut service = Service::start(&jdk, &["-Xmx3g", "-XX:+UseZGC"], OBJECTS, 0)?;
    let stalls =
        (0..rounds).map(|_| Ok(dump(&mut service, "copy")?.0)).collect::<Result<Vec<_>>>()?;
    let (ours, theirs) = (median(stalls.clone()), service.best_of_jcmd(1)?);
    let figure = format!("{ours:.0} ms {stalls:.0?}, jcmd {theirs:.0} ms: {:.1}x", theirs / ours);
    verdict("  the pause, beside jcmd's best", &figure, "8x", theirs / ours >= 8.0);
    estimates(&mut service, &["copy", "jvm", "freeze"])?;
    for (name, objects, array_mib) in
        [("1 GiB of large arrays", 10_000, 1024), ("10 million objects", OBJECTS / 2, 0)]
    {
        println!("JDK {}, G1, {name}", jdk.version);
        service = Service::start(&jdk, &["-Xmx2g", "-XX:+UseG1GC"], objects, array_mib)?;
        estimates(&mut service, &["copy", "snapshot", "jvm", "freeze"])?;
    }
    watch(&mut service)
}
