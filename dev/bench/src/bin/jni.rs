//! What `tenure record -e jni` adds to the JNI calls that it hooks.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenure_bench::{data_folder, median, record};
use tenure_testkit::{Jdk, Jvm};

/// A job of `Border.java`, what one of its rounds does, and how many of those.
const JOBS: [(&str, &str, u32); 3] = [
    ("churn", "a global and a weak reference, made and deleted", 100_000),
    ("release", "three copies and a critical string, taken and released", 100_000),
    ("brief", "a critical section", 2_000_000),
];

#[derive(Parser)]
struct Arguments {
    /// The JDK to measure on
    #[arg(default_value_t = 21)]
    jdk: u32,
}

fn main() -> Result<()> {
    let jdk = Jdk::get(Arguments::parse().jdk).context("no such JDK")?;
    let library = jdk.native_library("agent/border.c", &data_folder()?).context("no C compiler")?;
    let library = format!("-Dlibrary={}", library.display());
    let mut jvms = [(); 2].map(|()| jdk.start("agent/Border.java", &[&library], &[]));
    let mut recorder = record(&jvms[1], "jni", &jvms[1].folder().join("jni.tenure"))?;
    for (job, what, rounds) in JOBS {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..5 {
            for (jvm, times) in jvms.iter_mut().zip(&mut times) {
                times.push(nanoseconds(jvm, job, rounds));
            }
        }
        let [bare, recorded] = times.map(median);
        println!("{what:<56} {bare:>6.0} ns, recorded {recorded:>6.0} ns");
    }
    drop(jvms[1].child.stdin.take());
    ensure!(recorder.wait()?.success(), "tenure record failed");
    Ok(())
}

fn nanoseconds(jvm: &mut Jvm, job: &str, rounds: u32) -> f64 {
    let start = Instant::now();
    jvm.send(&format!("{job}:{rounds}"));
    jvm.wait_for("DONE");
    start.elapsed().as_secs_f64() * 1e9 / f64::from(rounds)
}
