//! `gc` on the logs of JDK 8 and older, where one option prints into the middle of another's output.

use serde_json::json;
use tenure_testkit::{Jdk, fixture};

use crate::gc_forms::{LEGACY, pauses, read};
use crate::gc_jvms::{count_of, printed};
use crate::{Scratch, assert_has, number};

const COLLECTORS: [(&str, &str); 5] = [
    ("Serial", "-XX:+UseSerialGC"),
    ("Parallel", "-XX:+UseParallelGC"),
    ("G1", "-XX:+UseG1GC"),
    ("CMS", "-XX:+UseConcMarkSweepGC -XX:CMSWaitDuration=5"),
    ("CMS", "-XX:+UseConcMarkSweepGC -XX:CMSWaitDuration=5 -XX:+CMSScavengeBeforeRemark"),
];

/// These change how a pause itself is printed.
const FORMATS: [&str; 3] = ["+PrintGCDetails", "-PrintGCCause", "-PrintGCTimeStamps"];

/// These add output of their own.
const ADDITIONS: [&str; 22] = [
    "+PrintGCDateStamps",
    "+PrintGCID",
    "+PrintHeapAtGC",
    "+PrintTenuringDistribution",
    "+PrintAdaptiveSizePolicy",
    "+PrintReferenceGC",
    "+PrintTLAB",
    "+PrintPLAB",
    "+PrintOldPLAB",
    "+PrintPromotionFailure",
    "+PrintGCApplicationStoppedTime",
    "+PrintGCApplicationConcurrentTime",
    "+PrintGCTaskTimeStamps",
    "+PrintParallelOldGCPhaseTimes",
    "+PrintClassHistogramBeforeFullGC",
    "+PrintClassHistogramAfterFullGC",
    "+PrintCMSInitiationStatistics",
    "PrintFLSStatistics=1",
    "PrintCMSStatistics=1",
    "+G1SummarizeRSetStats",
    "+TraceClassUnloading",
    "+TraceGen0Time",
];

fn chosen<'a>(flags: &[&'a str], bits: u32) -> Vec<&'a str> {
    flags.iter().zip(0..).filter(|(_, bit)| bits >> bit & 1 == 1).map(|(flag, _)| *flag).collect()
}

/// Compares the log of one run with the JVM's counts of collections and of safepoint operations.
fn check(jdk: &Jdk, (name, collector): (&str, &str), flags: &[&str]) {
    let flags: String = flags.iter().map(|flag| format!(" -XX:{flag}")).collect();
    let options = format!(
        "-Xmx32m -Xmn6m -XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions \
         -XX:+PrintSafepointStatistics -Xloggc:gc.log {collector}{flags}"
    );
    let scratch = Scratch::new();
    let mut java =
        jdk.java("symbols/Promoting.java", &options.split(' ').collect::<Vec<_>>(), &["40"]);
    let ran = java.current_dir(scratch.path("")).output().unwrap();
    // The CMS thread outlives the log, so the JVM can crash at its exit, after all is written.
    let may_crash = name == "CMS" && flags.contains("+PrintCMSInitiationStatistics");
    assert!(ran.status.success() || may_crash, "{options}: {ran:?}");
    let output = String::from_utf8_lossy(&ran.stdout).into_owned();
    let result = scratch.json("gc gc.log");
    let what = format!("{options}\n{}", result["unknown_lines"]);
    assert!(result["unknown_lines"]["count"] == 0 && result["partial"] == false, "{what}");
    let found = |kinds: &[&str]| count_of(&result, kinds);
    let operations = |names: &[&str]| -> f64 {
        let rows = output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let rows = rows.filter(|row| row.len() == 2 && names.contains(&row[0]));
        rows.map(|row| row[1].parse::<f64>().unwrap()).sum()
    };
    let [young, old] = printed(&output, "COUNT")[..] else { panic!("{output}") };
    let has_details = flags.contains("+PrintGCDetails");
    match name {
        // A young collection that fails and the full one after it are one pause with details.
        "Serial" if has_details => {
            let all = operations(&["GenCollectForAllocation", "GenCollectFull"]);
            assert_eq!([found(&["Young", "Full"]), found(&["Full"])], [all, old], "{what}");
        }
        "Serial" => assert_eq!(found(&["Full"]), old, "{what}"),
        "CMS" => {
            let marks = operations(&["CMS_Initial_Mark", "CMS_Final_Remark"]);
            let kinds = ["Initial Mark", "Remark", "Initial Mark or Remark"];
            assert_eq!(found(&kinds), marks, "{what}");
            let all = operations(&["GenCollectForAllocation", "GenCollectFull"]);
            // Without details, the JVM logs such a pair as two collections. It happens when CMS falls behind.
            let unasked_full = found(&["Full"]) - operations(&["GenCollectFull"]);
            let pairs = if has_details { 0.0 } else { unasked_full };
            assert!((all..=all + pairs).contains(&found(&["Young", "Full"])), "{all}: {what}");
        }
        _ => {
            assert_eq!([found(&["Young", "Mixed"]), found(&["Full"])], [young, old], "{what}");
            assert_eq!(found(&["Remark", "Cleanup"]), operations(&["CGC_Operation"]), "{what}");
        }
    }
    if has_details {
        assert_eq!(result["collector"], name, "{what}");
        // The program ends with a full collection, and keeps 12,288,000 bytes.
        let live = number(&result["live"]["last_bytes"]);
        assert!((12.2e6..13e6).contains(&live), "{live}: {what}");
    }
}

#[test]
fn every_collector_with_all_printing_options() {
    let Some(jdk) = Jdk::get(8) else { return };
    for collector in COLLECTORS {
        check(&jdk, collector, &[]);
        check(&jdk, collector, &[&FORMATS[..], &ADDITIONS].concat());
    }
}

#[test]
#[ignore = "soak"]
fn combinations_of_printing_options() {
    let Some(jdk) = Jdk::get(8) else { return };
    let mut random = fastrand::Rng::with_seed(8);
    for collector in COLLECTORS {
        for format in (0..1 << FORMATS.len()).map(|bits| chosen(&FORMATS, bits)) {
            for bits in [0, u32::MAX, random.u32(..), random.u32(..)] {
                check(&jdk, collector, &[format.clone(), chosen(&ADDITIONS, bits)].concat());
            }
        }
        // Without a cause, an option's output comes directly after `[GC`.
        for addition in ADDITIONS {
            check(&jdk, collector, &["+PrintGCDetails", "-PrintGCCause", addition]);
        }
    }
}

#[test]
fn output_in_the_middle_of_a_pause() {
    for (name, expected) in [
        (
            "nocause-adaptive",
            json!([[1.0, 10.0, "Young"], [2.0, 20.0, "Young"], [3.0, 40.0, "Full"]]),
        ),
        ("nocause-tlab", json!([[5.0, 15.0, "Young"]])),
        ("nocause-fls", json!([[5.0, 25.0, "Young"]])),
        ("jdk5-heap-at-gc", json!([[7.0, 30.0, "Young"]])),
        ("cms-remark-heap-at-gc", json!([[9.0, 100.0, "Remark"]])),
    ] {
        let result = read(std::fs::read(fixture(&format!("gc/{name}.log"))).unwrap());
        assert_eq!((pauses(&result), &result["partial"]), (expected, &json!(false)), "{name}");
    }
}

#[test]
fn the_pauses_of_cms_without_causes() {
    let result = read(
        "1.000: [GC [1 CMS-initial-mark: 200K(800K)] 300K(900K), 0.0010000 secs]\n\
         1.500: [Preclean SoftReferences2.000: [ParNew 400K->310K(900K), 0.0020000 secs]\n\
         , 0.6000000 secs]\n\
         3.000: [GC[YG occupancy: 9 K (100 K)]3.000: [Rescan (parallel) , 0.0020000 secs] \
         [1 CMS-remark: 200K(800K)] 310K(900K), 0.0030000 secs]\n",
    );
    let expected = json!([[1.0, 1.0, "Initial Mark"], [2.0, 2.0, "Young"], [3.0, 3.0, "Remark"]]);
    assert_eq!((pauses(&result), &result["partial"]), (expected, &json!(false)));
}

#[test]
fn a_pause_that_is_not_understood_makes_the_result_partial() {
    for odd in [
        "4.000: [GC Something new\n",
        "4.000: [GC (Allocation Failure) 4.000: [ParNew: 9K->1K(9K), 0.01 secs]\n",
        "4.000: [Sideways GC 900K->200K(9000K), 0.0100000 secs]\n",
        "[GC [Unheard of\n, 0.0010000 secs] 900K->200K(9000K), 0.0100000 secs]\n",
        "4.000: [Pause Final Mark, start]\n",
        "4.000: [Pause Full 127M->4",
        "[4.000s][info][gc,start] GC(9) Pause Full (System.gc())\n",
        "[4.000s] GC(9) Pause Full (System.gc())\n",
    ] {
        let result = read(format!("{LEGACY}{odd}"));
        assert_eq!(result["partial"], true, "{odd}");
        assert_has(&result["warnings"].to_string(), "1 line about GC was not understood");
    }
    assert_eq!(read(format!("{LEGACY}[GC Daemon] idle\n[Pause Monitor] idle\n")), read(LEGACY));
}

#[test]
fn shenandoah() {
    let plain = read(std::fs::read(fixture("gc/shenandoah-jdk8.log")).unwrap());
    let expected =
        json!([[4.0, 0.5, "Init Mark"], [4.013, 1.5, "Final Mark"], [6.0, 200.0, "Full"]]);
    assert_eq!((pauses(&plain), &plain["collector"]), (expected, &json!("Shenandoah")));
    assert_eq!([&plain["live"]["first_bytes"], &plain["live"]["last_bytes"]], [30 << 20, 40 << 20]);
    let detailed = read(
        "1.000: [Pause Init Mark (process weakrefs), start]\n    Using 2 of 2 workers\n\
         1.002: [Pause Init Mark (process weakrefs), 2.000 ms]\n\
         1.002: [Concurrent marking, start]\n    Cancelling GC: Allocation Failure\n\
         1.100: [Concurrent marking 80M->99M(128M), 98.000 ms]\n\
         1.100: [Pause Degenerated GC (Mark), start]\n\
         1.400: [Pause Degenerated GC (Mark) 99M->20M(128M), 300.000 ms]\n\
         , [Metaspace: 600K->600K(1056768K)]\n",
    );
    let broken = read(
        "1.000: [Pause Init Mark (process weakrefs), 2.000 ms]\n\
         1.002: [Concurrent marking\n    Cancelling GC: Allocation Failure\n 80M->99M(128M), 98.000 ms]\n\
         1.100: [Pause Degenerated GC (Mark)\n    Good progress\n 99M->20M(128M), 300.000 ms]\n",
    );
    for result in [detailed, broken] {
        assert_eq!(
            pauses(&result),
            json!([[1.0, 2.0, "Init Mark"], [1.1, 300.0, "Degenerated GC"]])
        );
        assert_eq!(
            (&result["live"]["last_bytes"], &result["partial"]),
            (&json!(20 << 20), &json!(false))
        );
    }
}
