//! What `tenure record` costs a JVM that does nothing but allocate, beside async-profiler.
//!
//! Three JVMs take turns of a fraction of a second, so that each meets the same machine.

use std::path::Path;
use std::process::Child;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenure_bench::{data_folder, median, record, tenure, verdict};
use tenure_testkit::{Jdk, Jvm, json_of};

const HEAP: [&str; 4] = ["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC"];
const WARM_UP_MS: u32 = 700;
const TURN_MS: u32 = 150;
const TURNS: usize = 12;
const MEGABYTE: f64 = 1e6;

#[derive(Parser)]
struct Arguments {
    /// The JDKs to measure on
    #[arg(default_values_t = Jdk::VERSIONS)]
    jdks: Vec<u32>,
    /// How often to start new JVMs
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Loop over malloc and free in C instead, and record `nativemem`
    #[arg(long)]
    nativemem: bool,
    /// Keep only what survives, which also carries it in the heap for dumps
    #[arg(long, conflicts_with = "nativemem")]
    live: bool,
}

/// A profiler's figures against the bare JVM.
#[derive(Default)]
struct Costs {
    percent: Vec<f64>,
    /// More processor time for the same work, which other load disturbs less.
    cpu_percent: Vec<f64>,
    resident: Vec<f64>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    for jdk in arguments.jdks.iter().filter_map(|&version| Jdk::get(version)) {
        let peer = jdk.async_profiler().context("async-profiler is needed")?;
        let mut costs = [Costs::default(), Costs::default()];
        let mut rates = Vec::new();
        for _ in 0..arguments.rounds {
            rates.push(round(&jdk, &peer, &arguments, &mut costs)?);
        }
        let [[ours, our_cpu, our_rss], [theirs, their_cpu, their_rss]] =
            costs.map(|costs| [costs.percent, costs.cpu_percent, costs.resident].map(median));
        let (target, most) = if arguments.nativemem || arguments.live {
            ("<= peer", f64::MAX)
        } else {
            ("<= peer, 5%", 5.0)
        };
        // A live recording does not tell how much was allocated.
        let rate = format!(", {:.1} GB/s", median(rates) / 1e9);
        let jdk = format!("JDK {}{}", jdk.version, if arguments.live { "" } else { &rate });
        let figure = format!("{ours:.1}% (async-profiler {theirs:.1}%)");
        verdict(&format!("{jdk}: throughput lost"), &figure, target, ours <= theirs.min(most));
        let figure = format!("{our_cpu:.1}% (async-profiler {their_cpu:.1}%)");
        verdict(&format!("{jdk}: CPU added"), &figure, target, our_cpu <= their_cpu.min(most));
        let figure = format!("{our_rss:.1} MB (async-profiler {their_rss:.1} MB)");
        verdict(&format!("{jdk}: RSS added"), &figure, "<= 32 MB", our_rss <= 32.0);
    }
    Ok(())
}

/// Adds to the costs of tenure and of the peer, and returns the bytes allocated in a second.
fn round(jdk: &Jdk, peer: &Path, arguments: &Arguments, costs: &mut [Costs; 2]) -> Result<f64> {
    let native = arguments.nativemem;
    let mut java = HEAP.map(String::from).to_vec();
    if native {
        let library =
            jdk.native_library("agent/loop.c", &data_folder()?).context("no C compiler")?;
        java.push(format!("-Dlibrary={}", library.display()));
    }
    let java: Vec<_> = java.iter().map(String::as_str).collect();
    let start = |agent: &[&str]| jdk.start("agent/Loop.java", &[&java, agent].concat(), &[]);
    // `nofree` is the peer at its cheapest: it then cannot tell what leaks.
    let event =
        if native { "nativemem=512k,nofree" } else { "event=alloc,alloc=512k,features=agct" };
    // The peer cannot follow objects on JDK 8.
    let live = if arguments.live && jdk.version > 8 { ",live" } else { "" };
    let options = format!("start,quiet,{event}{live},cstack=dwarf,collapsed,file=peer.txt");
    let mut jvms =
        [start(&[]), start(&[&format!("-agentpath:{}={options}", peer.display())]), start(&[])];
    let recording = jvms[0].folder().join("loop.tenure");
    let on_heap = if arguments.live { "alloc --live" } else { "alloc" };
    let mut recorder = record(&jvms[0], if native { "nativemem" } else { on_heap }, &recording)?;
    take_turns(&mut jvms, &recorder, costs)?;
    for (costs, jvm) in costs.iter_mut().zip(&jvms) {
        costs.resident.push((resident(jvm)? - resident(&jvms[2])?) / MEGABYTE);
    }
    for jvm in &mut jvms {
        drop(jvm.child.stdin.take());
        jvm.child.wait()?;
    }
    ensure!(recorder.wait()?.success(), "tenure record failed");
    let stacks = std::fs::read_to_string(jvms[1].folder().join("peer.txt"))?;
    ensure!(stacks.contains("Loop.descend"), "async-profiler did not see the loop");
    let summary = json_of(tenure().args(["--json", "report", "--limit", "1"]).arg(&recording));
    ensure!(summary["partial"] == false, "tenure lost samples: {summary}");
    let seconds = f64::from(WARM_UP_MS + TURN_MS * TURNS as u32) / 1e3;
    let bytes =
        if native { &summary["native"]["allocated_bytes"] } else { &summary["alloc"]["bytes"] };
    Ok(bytes.as_f64().context("no bytes in the summary")? / seconds)
}

fn take_turns(jvms: &mut [Jvm; 3], recorder: &Child, costs: &mut [Costs; 2]) -> Result<()> {
    for jvm in jvms.iter_mut() {
        work(jvm, WARM_UP_MS)?;
    }
    let pids = jvms.each_ref().map(Jvm::pid);
    let cpu = || -> Result<_> {
        Ok([ticks(pids[0])? + ticks(recorder.id())?, ticks(pids[1])?, ticks(pids[2])?])
    };
    let (before, mut done) = (cpu()?, [0.0; 3]);
    for turn in 0..TURNS {
        let mut rates = [0.0; 3];
        for index in (0..3).map(|index| (index + turn) % 3) {
            let (rounds, time) = work(&mut jvms[index], TURN_MS)?;
            rates[index] = rounds / time;
            done[index] += rounds;
        }
        for (costs, rate) in costs.iter_mut().zip(rates) {
            costs.percent.push(100.0 * (1.0 - rate / rates[2]));
        }
    }
    let after = cpu()?;
    let price = |index: usize| (after[index] - before[index]) / done[index];
    for (index, costs) in costs.iter_mut().enumerate() {
        costs.cpu_percent.push(100.0 * (price(index) / price(2) - 1.0));
    }
    Ok(())
}

/// The rounds of the loop, and the time that they took.
fn work(jvm: &mut Jvm, milliseconds: u32) -> Result<(f64, f64)> {
    jvm.send(&milliseconds.to_string());
    let answer = jvm.wait_for("DID");
    let (rounds, time) = answer.split_once(' ').context("expected two numbers")?;
    Ok((rounds.parse()?, time.parse()?))
}

/// User and system time.
fn ticks(pid: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()?)).sum()
}

fn resident(jvm: &Jvm) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", jvm.pid()))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}
