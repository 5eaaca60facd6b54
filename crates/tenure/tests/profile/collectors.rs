//! `--live` does not change what a collector frees.

use tenure_testkit::Jdk;

use crate::soak::on_every_jdk;
use crate::support::*;

const MIB: f64 = 1_048_576.0;

/// Runs a job of `Requests.java`, and returns the GC log.
fn serve(desk: &Desk, jdk: &Jdk, options: &[&str], recording: &str, job: &str) -> String {
    let log = desk.path("gc.log");
    let logging = match jdk.version {
        8 => format!("-Xloggc:{}", log.display()),
        _ => format!("-Xlog:gc:file={}::filecount=0", log.display()),
    };
    let mut target =
        Target(jdk.start("agent/Requests.java", &[options, &[&logging]].concat(), &[]));
    let recorder = desk.attach(target.pid(), &format!("{recording} -o a.tenure"));
    target.run(job);
    recorder.stop();
    std::fs::read_to_string(log).unwrap()
}

#[test]
fn young_collections_of_g1_still_free_humongous_arrays() {
    // No marking cycle starts, so only a young collection can free the arrays, or else a full one.
    let options =
        ["-XX:+UseG1GC", "-Xms256m", "-Xmx256m", "-XX:InitiatingHeapOccupancyPercent=100"];
    on_every_jdk(|jdk| {
        let desk = Desk::new();
        let log = serve(&desk, jdk, &options, "--live", "buffers:300");
        assert!(!log.contains("Full"), "JDK {}:\n{log}", jdk.version);
        // Sixteen are alive at any time. Those that died after the last collection count too.
        let survivors = desk.stacks("a.tenure").bytes(&["Requests.buffer"]) / MIB;
        assert!((20.0..40.0).contains(&survivors), "JDK {}: {survivors} MiB", jdk.version);
    });
}

#[test]
fn young_collections_still_free_what_samples_refer_to() {
    let shenandoah = ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"];
    let all: [(u32, &[&str]); 4] = [
        (8, &["-XX:+UseParallelGC", "-XX:-FastTLABRefill"]),
        (17, &["-XX:+UseSerialGC"]),
        (21, &["-XX:+UseG1GC"]),
        (25, &shenandoah),
    ];
    for (version, collector) in all {
        let (desk, Some(jdk)) = (Desk::new(), Jdk::get(version)) else { continue };
        let options = [collector, &["-Xms256m", "-Xmx256m"]].concat();
        let log = serve(&desk, &jdk, &options, "--live", "trees:400");
        assert!(!log.contains("Full"), "{collector:?}:\n{log}");
        // One tree of 1 MB is alive, and each collection may have promoted another.
        let survivors = desk.stacks("a.tenure").bytes(&["Requests.tree"]) / MIB;
        assert!(survivors < 30.0, "{collector:?}: {survivors} MiB");
    }
}
