//! Many recordings of a JVM that unloads classes, starts threads, overflows stacks and collects.

use std::time::Duration;

use tenure_profile::Recording;
use tenure_testkit::{Jdk, Jvm};

use crate::samples::check_live;
use crate::support::*;

/// Those that this build of the JDK has.
fn collectors(jdk: &Jdk) -> Vec<Vec<&'static str>> {
    let unlock = "-XX:+UnlockExperimentalVMOptions";
    let all = [
        "-XX:+UseSerialGC",
        "-XX:+UseParallelGC",
        "-XX:+UseG1GC",
        "-XX:+UseConcMarkSweepGC",
        "-XX:+UseShenandoahGC",
        "-XX:+UseZGC",
    ];
    let mut all: Vec<_> = all.map(|collector| vec![unlock, collector]).into();
    all.extend((jdk.version == 21).then(|| vec!["-XX:+UseZGC", "-XX:+ZGenerational"]));
    all.retain(|options| {
        jdk.tool("java")
            .args(options)
            .args([SMALL_HEAP, "-version"])
            .output()
            .unwrap()
            .status
            .success()
    });
    all
}

fn resident_bytes(pid: u32) -> f64 {
    let pages = std::fs::read_to_string(format!("/proc/{pid}/statm")).unwrap();
    pages.split(' ').nth(1).unwrap().parse::<f64>().unwrap() * 4096.0
}

fn descriptors(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Every fifth recording is killed, and every other one follows survivors.
fn cycle(jdk: &Jdk, collector: &[&str], cycles: usize) {
    let (desk, what) = (Desk::new(), format!("JDK {} {collector:?}", jdk.version));
    let options =
        [collector, &["-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch", "-Xss400k", "-Xcheck:jni"]]
            .concat();
    let java = jdk.java("agent/Churn.java", &options, &[]);
    // -Xcheck:jni complains on standard output, where the test kit would skip it.
    let mut tee = std::process::Command::new("bash");
    tee.args(["-c", r#"exec "$@" > >(tee "$0") 2>&1"#])
        .arg(desk.path("said"))
        .arg(java.get_program())
        .args(java.get_args());
    let mut target = Target(Jvm::spawn(jdk, tee));
    target.0.wait_for("READY");
    let (pid, mut plugins, mut halfway) = (target.pid(), 0, (0.0, 0));
    for cycle in 0..cycles {
        let live = if cycle % 2 == 0 { "" } else { "--live" };
        let recorder = desk.attach(pid, &format!("-i 16k {live} -o a.tenure"));
        std::thread::sleep(Duration::from_millis(60));
        if cycle % 5 == 4 {
            continue;
        }
        recorder.stop();
        let recording = Recording::open(&desk.path("a.tenure")).unwrap();
        assert!(
            !recording.warnings().iter().any(|it| it.contains("no end") || it.contains("internal")),
            "{what}"
        );
        for site in recording.sites(Duration::ZERO..Duration::MAX) {
            assert!(
                site.stack.iter().all(|frame| frame.function != "[unknown]"),
                "{what}: {site:?}"
            );
            // A name or a stack that outlived its class would put these elsewhere.
            if site.class == "Churn$Plugin[]" {
                assert_eq!(site.stack[0].function, "Churn$Plugin.run", "{what}");
                plugins += site.samples;
            }
        }
        if cycle <= cycles / 2 {
            halfway = (resident_bytes(pid), descriptors(pid));
        }
    }
    assert!(plugins > 0, "{what}");
    eventually("the agent stops", || target.threads_named("tenure") == 1);
    assert!(descriptors(pid) < halfway.1 + 8, "{what}: descriptors leak");
    assert!(cycles < 100 || resident_bytes(pid) < halfway.0 + 32e6, "{what}: memory leaks");
    // ZGC unloads classes since 12.
    eventually("classes are unloaded", || {
        target.0.send("");
        !target.0.wait_for("STATE").ends_with(" 0")
            || jdk.version == 11 && collector.contains(&"-XX:+UseZGC")
    });
    drop(target.0.child.stdin.take());
    let status = target.0.child.wait().unwrap();
    let said = std::fs::read_to_string(desk.path("said")).unwrap();
    assert!(
        status.success() && !said.contains("in native method") && !said.contains("JNI local"),
        "{what}: {status}\n{said}"
    );
}

#[test]
fn a_busy_jvm_outlasts_some_recordings() {
    Jdk::all().iter().for_each(|jdk| cycle(jdk, &[], 8));
}

#[test]
#[ignore = "soak"]
fn agent_outlasts_200_recordings() {
    Jdk::all().iter().for_each(|jdk| cycle(jdk, &[], 200));
}

#[test]
#[ignore = "soak"]
fn agent_works_with_every_collector() {
    for jdk in Jdk::all() {
        for collector in collectors(&jdk) {
            check_live(&jdk, &collector);
            cycle(&jdk, &collector, 20);
        }
    }
}
