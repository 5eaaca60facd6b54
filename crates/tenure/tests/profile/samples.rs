//! Weights, survivors and pauses, against the JVM's own figures.

use serde_json::Value;
use tenure_profile::Recording;
use tenure_testkit::{Jdk, stdout_of};

use crate::support::*;

const MIB: f64 = 1024.0 * 1024.0;

fn site<'a>(report: &'a Value, class: &str) -> &'a Value {
    let sites = report["alloc"]["sites"].as_array().unwrap();
    sites
        .iter()
        .find(|site| site["class"] == class)
        .unwrap_or_else(|| panic!("no {class}: {report}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn weights_estimate_the_bytes_that_the_jvm_counted() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let mut target = Target::start(&jdk, &[SMALL_HEAP, "-XX:+UseG1GC"]);
        let recorder = desk.attach(target.pid(), "-o a.tenure");
        let truths = ["small:800", "medium:800", "huge:50"].map(|job| target.run(job));
        recorder.stop();

        let report = desk.report("a.tenure");
        // The tolerance is five standard errors of 1,600 samples.
        for (class, truth) in ["Workload$Small", "int[]", "long[]"].into_iter().zip(truths) {
            let found = number(&site(&report, class)["bytes"]);
            assert_near(&format!("{class} on {}", jdk.version), found, truth, 0.125);
        }
        let (small, huge) = (site(&report, "Workload$Small"), site(&report, "long[]"));
        // Headers are compact from JDK 27 on.
        assert_eq!(small["largest"], if jdk.version < 27 { 32 } else { 24 });
        assert_eq!(huge["largest"], (4 << 20) + 16);
        assert!(number(&small["outside_tlab_bytes"]) < 0.05 * number(&small["bytes"]), "{small}");
        assert!(number(&huge["outside_tlab_bytes"]) > 0.9 * number(&huge["bytes"]), "{huge}");
        assert_eq!(small["stack"][0]["function"], "Workload.inlined");
        assert_eq!(small["stack"][0]["file"], "Workload.java");
        assert_eq!(report["alloc"]["threads"][0]["name"], "main");
        assert_eq!(report["partial"], false);
        assert_eq!(report["alloc"]["approximate"], false);
        assert_eq!(report["warnings"], serde_json::json!([]));
    }
}

#[test]
fn jdk_8_shows_what_its_first_compiler_allocates_or_says_that_it_cannot() {
    let Some(jdk) = Jdk::get(8) else { return };
    let (desk, options) =
        (Desk::new(), [SMALL_HEAP, "-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"]);
    stdout_of(&mut desk.launch("-o a.tenure", &jdk.java(WORKLOAD, &options, &["medium:400"])));
    let report = desk.report("a.tenure");
    assert_near("int[]", number(&site(&report, "int[]")["bytes"]), 400.0 * MIB, 0.1);
    assert!(!report["warnings"].to_string().contains("FastTLABRefill"), "{report}");

    let target = Target::start(&jdk, &options);
    assert!(desk.attach(target.pid(), "-o b.tenure").stop().contains("-XX:-FastTLABRefill"));
}

/// Half of what is sampled stays, half is garbage.
pub fn check_live(jdk: &Jdk, options: &[&str]) {
    let desk = Desk::new();
    let c1_is_seen = if jdk.version == 8 { &["-XX:-FastTLABRefill"][..] } else { &[] };
    let mut target = Target::start(jdk, &[&["-Xmx256m"], c1_is_seen, options].concat());
    let recorder = desk.attach(target.pid(), "--live --gc -i 32k -o a.tenure");
    target.run("gc small:8");
    let truth = target.run("leak:30");
    target.run("medium:30");
    let said = recorder.stop();
    assert_eq!(said.contains("--live writes into"), jdk.version == 8);
    let stacks = desk.stacks("a.tenure");
    let what = format!("JDK {} {options:?}", jdk.version);
    assert_near(&what, stacks.bytes(&["Workload.leak", "short[]"]), truth, 0.17);
    assert!(
        stacks.bytes(&["Workload.medium"]) + stacks.bytes(&["Workload.small"]) < 0.2 * MIB,
        "{what}"
    );
}

#[test]
fn live_keeps_only_what_survives() {
    Jdk::all().iter().for_each(|jdk| check_live(jdk, &[]));
}

#[test]
fn garbage_that_gets_old_during_a_concurrent_marking_is_no_survivor() {
    let Some(jdk) = Jdk::get(17) else { return };
    for collector in ["-XX:+UseShenandoahGC", "-XX:+UseZGC"] {
        let (desk, options) = (Desk::new(), ["-Xms1500m", "-Xmx1500m", collector]);
        let mut target = Target(jdk.start("agent/SlowMarking.java", &options, &[]));
        let recorder = desk.attach(target.pid(), "--live -i 32k -o a.tenure");
        target.0.send("");
        target.0.wait_for("DONE");
        recorder.stop();
        // Of 40 MiB, a few samples may be carried in the instant at which the marking begins.
        let survived = desk.stacks("a.tenure").bytes(&["SlowMarking.garbage"]);
        assert!(survived < 2.0 * MIB, "{collector}: {survived}");
    }
}

#[test]
fn live_leaves_out_what_no_collection_has_seen() {
    let Some(jdk) = Jdk::any() else { return };
    let desk = Desk::new();
    let record = |jobs| {
        let java = jdk.java(
            WORKLOAD,
            &["-Xms256m", "-Xmn200m", "-XX:+UseSerialGC", "-XX:TLABSize=64k", "-XX:-ResizeTLAB"],
            jobs,
        );
        stdout_of(&mut desk.launch("--live -i 32k -o a.tenure", &java));
        (desk.report("a.tenure"), desk.stacks("a.tenure"))
    };
    let (report, stacks) = record(&["leak:30", "gc", "medium:30"]);
    assert_near("kept", stacks.bytes(&["short[]"]), 30.0 * MIB, 0.2);
    assert_eq!(stacks.bytes(&["Workload.medium"]), 0.0);
    assert!(number(&report["alloc"]["too_young_samples"]) > 500.0, "{report}");

    let (report, _) = record(&["medium:5"]);
    assert!(report["warnings"].to_string().contains("no collection ran"), "{report}");
}

#[test]
fn live_notices_a_concurrent_collection_that_freed_no_sample() {
    for (version, collector) in [(17, "Z"), (21, "Z"), (25, "Shenandoah")] {
        let (desk, Some(jdk)) = (Desk::new(), Jdk::get(version)) else { continue };
        let mut target = Target::start(&jdk, &["-Xms512m", &format!("-XX:+Use{collector}GC")]);
        let recorder = desk.attach(target.pid(), "--live -i 32k -o a.tenure");
        target.run("small:8 gc");
        let truth = target.run("leak:20");
        // The second is for a first that came before the agent's next look.
        target.run("gc");
        std::thread::sleep(std::time::Duration::from_millis(200));
        target.run("gc");
        recorder.stop();
        let what = format!("{collector} of JDK {version}");
        assert_near(&what, desk.stacks("a.tenure").bytes(&["short[]"]), truth, 0.2);
        assert_eq!(desk.report("a.tenure")["warnings"], serde_json::json!([]), "{what}");
    }
}

#[test]
fn pauses_agree_with_the_gc_log() {
    for (version, collector) in [(11, "Serial"), (17, "Parallel"), (21, "G1"), (25, "Parallel")] {
        let Some(jdk) = Jdk::get(version) else { continue };
        let desk = Desk::new();
        // Two collections in one pause would be two lines of the log.
        let single = (version < 23).then_some("-XX:-ScavengeBeforeFullGC");
        let choice = format!("-XX:+Use{collector}GC");
        let options: Vec<_> = [SMALL_HEAP, &choice, "-Xlog:gc"].into_iter().chain(single).collect();
        let java = jdk.java(WORKLOAD, &options, &["leak:10", "medium:100", "gc", "huge:1"]);
        let log = stdout_of(&mut desk.launch("-i 64k -o a.tenure", &java));
        let lines: Vec<_> = log.lines().filter(|line| line.contains("Pause")).collect();

        let recording = Recording::open(&desk.path("a.tenure")).unwrap();
        assert_eq!(recording.collector(), collector);
        assert_eq!(recording.pauses().len(), lines.len(), "{log}");
        let mut alike = 0;
        for (pause, line) in recording.pauses().iter().zip(&lines) {
            let milliseconds: f64 =
                line.rsplit(' ').next().unwrap().trim_end_matches("ms").parse().unwrap();
            alike += usize::from((pause.length.as_secs_f64() * 1e3 - milliseconds).abs() < 1.0);
            assert!(
                line.contains(&format!("({})", pause.cause.as_ref().unwrap())),
                "{pause:?}: {line}"
            );
            let after: f64 =
                line.split_once("->").unwrap().1.split('M').next().unwrap().parse().unwrap();
            assert!(
                (pause.used_after.unwrap() as f64 / MIB - after).abs() <= 1.5,
                "{pause:?}: {line}"
            );
        }
        // The two clocks start a little apart, and the thread may lose its processor in between.
        assert!(2 * alike >= lines.len(), "{:?}\n{log}", recording.pauses());
        let last = recording.pauses().last().unwrap().at;
        let arrays = recording.huge_arrays(last..recording.duration());
        assert!(
            arrays
                .iter()
                .any(|array| array.class == "long[]" && array.stack[0].function == "Workload.huge")
        );
        assert!(
            recording.sites(last..recording.duration()).iter().all(|site| site.class != "short[]")
        );
    }
}

#[test]
fn diff_puts_the_site_that_grew_first_and_keeps_a_budget() {
    let Some(jdk) = Jdk::any() else { return };
    let desk = Desk::new();
    for (file, job) in [("old", "small:10"), ("new", "small:110")] {
        let java = jdk.java(WORKLOAD, &[SMALL_HEAP], &["gc", "medium:200", job]);
        stdout_of(&mut desk.launch(&format!("-i 32k -o {file}.tenure"), &java));
    }
    let diff = tenure_testkit::json_of(
        &mut desk.tenure("diff old.tenure new.tenure --json --max-growth 200M"),
    );
    assert_eq!(diff["sites"][0]["class"], "Workload$Small");
    assert_near("growth", number(&diff["sites"][0]["bytes_delta"]), 100.0 * MIB, 0.15);
    assert!(
        stdout_of(&mut desk.tenure("diff old.tenure new.tenure")).contains("at Workload.inlined")
    );
    assert!(
        desk.fails("diff old.tenure new.tenure --max-growth 50M", 3).contains("over the budget")
    );

    let whole = std::fs::read(desk.path("new.tenure")).unwrap();
    std::fs::write(desk.path("cut.tenure"), &whole[..whole.len() / 2]).unwrap();
    assert!(desk.fails("diff old.tenure cut.tenure --max-growth 1G", 1).contains("partial"));
}
