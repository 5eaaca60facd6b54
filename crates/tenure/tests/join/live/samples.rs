//! Who allocated what a dump holds.

use tenure_testkit::Jdk;

use super::support::{assert_near, eventually};
use super::{MIB, Pantry, allocated_at};
use crate::{list, number};

/// 4 MiB from before the recording, 12 from `bake` and 4 from `brew`, amid garbage.
fn stocked(jdk: &Jdk, options: &[&str]) -> Pantry {
    let c1_is_seen = if jdk.version == 8 { &["-XX:-FastTLABRefill"][..] } else { &[] };
    let mut pantry = Pantry::start(jdk, &[c1_is_seen, options].concat());
    pantry.run("bake:4 age:3");
    pantry.record("--live -i 6k");
    pantry.run("bake:12 spill:8 brew:4");
    pantry
}

fn check_shelf(pantry: &Pantry) {
    let report = pantry.ask("report", "");
    assert_eq!(report["suspects"][0]["holder"], "Pantry.SHELF", "{}", pantry.name);
    let allocated = &report["suspects"][0]["allocated"];
    let what = format!("{}: {allocated}", pantry.name);
    // The tolerances are five standard errors of 2,000 and 700 samples.
    assert_near(&what, allocated_at(allocated, "bake"), 12.0, 0.11);
    assert_near(&what, allocated_at(allocated, "brew"), 4.0, 0.19);
    assert_eq!(allocated_at(allocated, "spill"), 0.0, "{what}");
    // Each part is compared with what was planted: 16 MiB since the recording began, and 4 before.
    let retained = number(&report["suspects"][0]["retained"]) / MIB;
    let part = |share: &str| number(&allocated[share]) * retained;
    assert_near(&what, retained, 20.0, 0.02);
    assert_near(&what, number(&allocated["bytes"]) / MIB, 16.0, 0.1);
    assert_near(&what, part("older_share"), 4.0, 0.42);
    assert!(part("unattributed_share") < 1.6, "{what}");
    assert!((0.5..1.2).contains(&part("margin")), "{what}");
    let cellar = &pantry.ask("show", "Pantry.CELLAR")["allocated"];
    assert!(cellar["samples"] == 0 && cellar["older_share"] == 1.0, "{}: {cellar}", pantry.name);
}

#[test]
fn the_jvms_dumps_and_ours_tell_who_allocated_a_suspect() {
    for jdk in Jdk::all() {
        let pantry = stocked(&jdk, &["-XX:+UseG1GC", "-Xcheck:jni"]);
        for method in ["--method snapshot --redact", "--method jvm", "--method freeze --all"] {
            pantry.dump(method);
            check_shelf(&pantry);
        }
    }
}

#[test]
#[ignore = "soak"]
fn every_collector_carries_samples() {
    for jdk in Jdk::all() {
        for collector in ["Serial", "Parallel", "ConcMarkSweep", "G1", "Shenandoah", "Z"] {
            let options = ["-XX:+UnlockExperimentalVMOptions", &format!("-XX:+Use{collector}GC")];
            let is_refused = collector == "Z" && jdk.version >= 23;
            if !is_refused
                && jdk.tool("java").args(options).arg("-version").output().unwrap().status.success()
            {
                let mut pantry = stocked(&jdk, &[&options[..], &["-Xmx128m"]].concat());
                pantry.run("spill:300");
                pantry.publish();
                pantry.jcmd_dump();
                check_shelf(&pantry);
                assert_eq!(pantry.run("drop"), "0", "{}", pantry.name);
            }
        }
    }
}

#[test]
fn humongous_arrays_of_g1_are_attributed_for_as_long_as_they_live() {
    for jdk in Jdk::all() {
        let mut pantry = Pantry::start(&jdk, &["-XX:+UseG1GC", "-Xms64m", "-Xcheck:jni"]);
        pantry.record("--live -i 32k");
        pantry.run("hoard:22");
        pantry.publish();
        // From JDK 21 on, G1 moves the arrays that are left to make room for a larger one.
        pantry.run(if jdk.version < 21 { "thin-out gc" } else { "thin-out squeeze:24" });
        for method in ["--method snapshot", "--method jvm", "--method freeze"] {
            pantry.dump(method);
            let allocated = &pantry.ask("show", "Pantry.CELLAR")["allocated"];
            let what = format!("{} {method}: {allocated}", pantry.name);
            assert_near(&what, allocated_at(allocated, "hoard"), 11.0, 0.001);
        }
        pantry.recorder.take().unwrap().stop();
        let survivors = pantry.desk.stacks("pantry.tenure").bytes(&["Pantry.hoard", "byte[]"]);
        assert_near(&pantry.name, survivors / MIB, 11.0, 0.001);
    }
}

#[test]
fn jcmd_needs_no_notice_and_every_view_has_the_stacks() {
    let Some(jdk) = Jdk::get(21) else { return };
    let pantry = stocked(&jdk, &[]);
    eventually("the samples are in the heap", || {
        pantry.jcmd_dump();
        allocated_at(&pantry.ask("show", "Pantry.SHELF")["allocated"], "brew") > 3.0
    });
    check_shelf(&pantry);
    let top = pantry.ask("top", "--under Pantry.SHELF");
    assert!(allocated_at(&top["allocated"], "brew") > 0.0);
    assert_eq!(list(&top["objects"][0]["allocated"]["sites"]).len(), 1);
    assert!(allocated_at(&top["objects"][0]["allocated"], "bake") > 0.0);

    let place = format!("Pantry.bake (Pantry.java:{})", super::line_of("Pantry.java", "bake"));
    pantry.text("report pantry.hprof -o report.md");
    let markdown = std::fs::read_to_string(pantry.desk.path("report.md")).unwrap();
    let commands = ["report pantry.hprof", "top pantry.hprof", "show pantry.hprof Pantry.SHELF"];
    for text in commands.map(|command| pantry.text(command)).iter().chain([&markdown]) {
        assert!(text.contains(&place) && text.contains("older than the agent"), "{text}");
    }
}

#[test]
fn no_more_is_older_than_the_heap_held_at_the_start() {
    let Some(jdk) = Jdk::get(11) else { return };
    let mut pantry = Pantry::start(&jdk, &["-XX:+UseSerialGC"]);
    // The samples of a gigabyte's interval explain next to nothing.
    pantry.record("--live -i 1g");
    pantry.run("spill:20 bake:30");
    pantry.dump("--method jvm");
    let allocated = &pantry.ask("show", "Pantry.SHELF")["allocated"];
    assert!(number(&allocated["older_share"]) < 0.2, "{allocated}");
}

#[test]
fn a_second_recording_starts_afresh() {
    let Some(jdk) = Jdk::get(17) else { return };
    let mut pantry = stocked(&jdk, &["-XX:+UseSerialGC", "-Xmn40m", "-Xmx128m"]);
    pantry.publish();
    pantry.recorder.take().unwrap().stop();
    pantry.dump("--method jvm --all");
    assert!(pantry.ask("show", "Pantry.SHELF")["allocated"].is_null());

    pantry.recorder = Some(pantry.desk.attach(pantry.jvm.pid(), "--live -i 16k -o again.tenure"));
    pantry.run("age:8");
    pantry.dump("--method jvm --all");
    assert!(allocated_at(&pantry.ask("show", "Pantry.CELLAR")["allocated"], "age") > 0.0);
    assert_eq!(pantry.ask("show", "Pantry.SHELF")["allocated"]["samples"], 0);
}
