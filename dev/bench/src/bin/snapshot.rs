//! The pause of a snapshot as an application thread feels it, beside the JVM's own dumper, and what
//! a busy service pays while it is read.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenure_bench::{Service, measure, median, tenure, verdict};
use tenure_testkit::Jdk;

const GB: f64 = 1e9;
/// These take 1 GB. A larger heap has fewer, and arrays for the rest: a fork costs by the page.
const OBJECTS: u64 = 30_000_000;

#[derive(Parser)]
struct Arguments {
    /// The live heaps, in GB; the JVM's own dumper gets the one of 1
    #[arg(long, value_delimiter = ',', default_value = "1,8")]
    heaps: Vec<u64>,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    #[arg(long, default_value_t = 25)]
    jdk: u32,
}

fn start(jdk: &Jdk, gigabytes: u64, huge_pages: bool) -> Result<Service> {
    let heap = ["-Xms", "-Xmx"].map(|flag| format!("{flag}{}m", gigabytes * 1024 + 512));
    let pages = format!("-XX:{}UseTransparentHugePages", if huge_pages { '+' } else { '-' });
    let (objects, arrays) =
        if gigabytes == 1 { (OBJECTS, 0) } else { (10_000, (gigabytes as f64 * GB) as u64 >> 20) };
    // All of the heap is resident, as in a service that has run for a while.
    let options = [&heap[0], &heap[1], &pages, "-XX:+UseG1GC", "-XX:+AlwaysPreTouch"];
    Service::start(jdk, &options, objects, arrays)
}

fn dump(service: &Service, method: &str, output: &str) -> Command {
    let mut command = tenure();
    command.args(["dump", "--method", method, &service.jvm.pid().to_string(), "-o", output]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// The most memory that the copy had to itself, its page tables included.
fn snapshot_watching_memory(service: &Service) -> Result<f64> {
    let (mut dump, mut peak) = (dump(service, "snapshot", &service.output()).spawn()?, 0.0f64);
    while dump.try_wait()?.is_none() {
        let tasks = fs::read_dir(format!("/proc/{}/task", service.jvm.pid()))?.flatten();
        let children = tasks.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
        if let Ok(copy) = children.collect::<String>().trim().parse() {
            let own = bytes(copy, "smaps_rollup", "Private_Dirty:");
            peak = peak.max(own + bytes(copy, "status", "VmPTE:"));
        }
        sleep(Duration::from_millis(400));
    }
    ensure!(dump.wait()?.success(), "the snapshot failed");
    Ok(peak)
}

fn bytes(pid: u32, file: &str, key: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let kib = text.split_once(key).and_then(|it| it.1.split_whitespace().next()?.parse().ok());
    kib.unwrap_or(0.0) * 1024.0
}

/// The median stall of an idle service. The first round also loads the agent.
fn pause(service: &mut Service, output: &str, rounds: usize) -> Result<f64> {
    let pid = service.jvm.pid();
    let (resident, huge) =
        (bytes(pid, "status", "VmRSS:"), bytes(pid, "smaps_rollup", "AnonHugePages:"));
    let round = |_| service.feel(|it| measure(&mut dump(it, "snapshot", output)).map(drop));
    let felt = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    let stalls: Vec<_> = felt.iter().map(|it| it.longest_stall_ms).collect();
    let (stall, seconds) =
        (median(stalls.clone()), median(felt.iter().map(|it| it.seconds).collect()));
    println!(
        "  {:.2} GB resident, {:.0}% in huge pages: a pause of {stall:.1} ms {stalls:.1?}, \
         {:.1} ms per GB; the dump takes {seconds:.1} s",
        resident / GB,
        100.0 * huge / resident,
        stall / (resident / GB),
    );
    Ok(stall)
}

fn under_load(service: &mut Service, is_compared: bool) -> Result<()> {
    let wait = |_: &Service| {
        sleep(Duration::from_secs(6));
        Ok(())
    };
    service.order("serve");
    service.feel(wait)?;
    let (alone, mut extra) = (service.feel(wait)?, 0.0);
    let read = service.feel(|it| snapshot_watching_memory(it).map(|peak| extra = peak))?;
    println!(
        "  busy: {:.0}% of its throughput lost for {:.1} s, {:.0} MB more memory; \
         longest stall {:.0} ms, and {:.0} ms when left alone",
        100.0 * (1.0 - read.requests_per_second / alone.requests_per_second),
        read.seconds,
        extra / 1e6,
        read.longest_stall_ms,
        alone.longest_stall_ms,
    );
    if is_compared {
        let copied = service.feel(|it| measure(&mut dump(it, "copy", &it.output())).map(drop))?;
        let theirs = service.best_of_jcmd(1)?;
        for (method, ours) in
            [("snapshot", read.longest_stall_ms), ("copy", copied.longest_stall_ms)]
        {
            let figure = format!("{ours:.0} ms, jcmd {theirs:.0} ms: {:.1}x", theirs / ours);
            verdict(
                &format!("  the longest stall when busy, by {method}"),
                &figure,
                "15x",
                theirs / ours >= 15.0,
            );
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let Arguments { heaps, rounds, jdk } = Arguments::parse();
    let jdk = Jdk::get(jdk).with_context(|| format!("no JDK {jdk}"))?;
    for (gigabytes, huge_pages) in heaps.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let pages = if huge_pages { "huge" } else { "small" };
        println!("JDK {}, G1, {gigabytes} GB live, {pages} pages", jdk.version);
        let service = &mut start(&jdk, gigabytes, huge_pages)?;
        if gigabytes > 1 {
            pause(service, "/dev/null", rounds)?;
        } else {
            let ours = pause(service, &service.output(), rounds)?;
            let theirs = service.best_of_jcmd(rounds)?;
            let figure = format!("{ours:.1} ms, jcmd {theirs:.0} ms: {:.0}x", theirs / ours);
            verdict("  the pause, beside jcmd's best", &figure, "25x", theirs / ours >= 25.0);
        }
        under_load(service, gigabytes == 1)?;
    }
    Ok(())
}
