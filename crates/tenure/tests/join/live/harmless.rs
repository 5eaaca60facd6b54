//! The agent's objects do nothing to the program, and show nowhere.

use tenure_testkit::Jdk;

use super::support::eventually;
use super::{Pantry, allocated_at};
use crate::{list, number};

#[test]
fn a_sample_keeps_nothing_alive_and_is_not_itself_sampled() {
    for jdk in [8, 25].into_iter().filter_map(Jdk::get) {
        let mut pantry = Pantry::start(&jdk, &[]);
        pantry.record("--live -i 4k");
        pantry.run("bake:10");
        pantry.publish();
        let histogram = pantry.jvm.jcmd(&["GC.class_histogram"]);
        assert!(histogram.contains("tenure.carried.v1.Sample"), "{histogram}");
        assert_eq!(pantry.run("drop"), "0");
        pantry.recorder.take().unwrap().stop();
        let bytes = std::fs::read(pantry.desk.path("pantry.tenure")).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("tenure/carried"));
    }
}

#[test]
fn no_result_shows_the_bookkeeping() {
    let Some(jdk) = Jdk::get(21) else { return };
    let mut pantry = Pantry::start(&jdk, &["-XX:+UseSerialGC", "-Xmn40m", "-Xmx128m"]);
    pantry.record("--live -i 1k");
    pantry.dump("--method jvm");
    std::fs::rename(pantry.file(), pantry.desk.path("before.hprof")).unwrap();
    pantry.run("bake:4 spill:4");
    pantry.dump("--method jvm --all");

    // Thousands of each were sampled, and the garbage has no other referrer.
    let live = pantry.ask("histo", "--live");
    let count = |name: &str| {
        let rows = list(&live["classes"]).iter().filter(|row| row["name"] == name);
        rows.map(|row| number(&row["count"])).sum::<f64>()
    };
    assert!(count("short[]") < 100.0 && count("byte[]") > 4096.0);
    let summary = &pantry.ask("report", "")["summary"];
    assert!(number(&summary["phantom_bytes"]) + number(&summary["weak_bytes"]) < 100_000.0);
    let sql = |query: &str| {
        let mut command = pantry.desk.tenure("query pantry.hprof --json");
        tenure_testkit::json_of(command.arg(query))["rows"][0][0].clone()
    };
    assert_eq!(sql("select count(*) from classes where name like 'tenure%'"), 0);
    let most = "select max(n) from (select count(*) n from refs join objects on id = target \
                where class = 'byte[]' and shallow = 1024 group by target)";
    assert_eq!(sql(most), 1);
    for command in [
        "histo pantry.hprof",
        "report pantry.hprof --waste",
        "top pantry.hprof --limit 10000",
        "threads pantry.hprof",
        "diff before.hprof pantry.hprof",
    ] {
        assert!(!pantry.text(&format!("{command} --json")).contains("carried"), "{command}");
    }
}

/// Rounds of new stacks, each more than the agent may put in this heap.
fn wander(jdk: &Jdk, rounds: usize) {
    let mut pantry = Pantry::start(jdk, &["-XX:+UseSerialGC"]);
    pantry.record("--live -i 2k");
    pantry.run("bake:1");
    for _ in 0..rounds {
        pantry.run("clear gc wander:2500");
        pantry.publish();
    }
    let histogram = pantry.jvm.jcmd(&["GC.class_histogram"]);
    let ours = histogram.lines().filter(|line| line.contains("tenure.carried"));
    let bytes: f64 =
        ours.map(|line| line.split_whitespace().nth(2).unwrap().parse::<f64>().unwrap()).sum();
    assert!(bytes > 0.3 * super::MIB && bytes <= super::MIB, "{histogram}");
    pantry.dump("--method jvm");
    assert!(pantry.ask("top", "")["warnings"].to_string().contains("had no room"));

    // Once those are dead, there is room again.
    pantry.run("clear gc brew:1");
    eventually("the new stack is carried", || {
        pantry.dump("--method jvm");
        let allocated = &pantry.ask("show", "Pantry.SHELF")["allocated"];
        allocated_at(allocated, "bake") > 0.3 && allocated_at(allocated, "brew") > 0.3
    });
}

#[test]
fn the_agent_keeps_to_its_part_of_the_heap_and_says_what_is_missing() {
    Jdk::get(17).inspect(|jdk| wander(jdk, 2));
}

#[test]
#[ignore = "soak"]
fn stacks_come_and_go_without_end() {
    Jdk::all().iter().for_each(|jdk| wander(jdk, 15));
}

/// Fills the heap until the JVM dumps it and exits.
fn overflow(jdk: &Jdk, collector: &str, huge: bool) {
    let on_error = ["-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=pantry.hprof"];
    let mut pantry = Pantry::start(jdk, &[&on_error[..], &[collector, "-Xmx40m"]].concat());
    pantry.record("--live -i 32k");
    pantry.jvm.send(&format!("overflow:{}", u8::from(huge)));
    pantry.jvm.wait_for("Heap dump file created");
    std::fs::copy(pantry.jvm.folder().join("pantry.hprof"), pantry.file()).unwrap();
    let report = pantry.ask("report", "");
    assert_eq!(report["out_of_memory"]["name"], "main", "{}", pantry.name);
    let suspect = &report["suspects"][0];
    let explained = allocated_at(&suspect["allocated"], if huge { "hoard" } else { "bake" });
    let share = explained * super::MIB / number(&suspect["retained"]);
    assert!(share > 0.3, "{}: {}", pantry.name, suspect["allocated"]);
}

#[test]
fn the_dump_of_an_out_of_memory_error_carries_samples_and_the_error_is_the_programs() {
    for (version, collector, huge) in [
        (8, "-XX:+UseParallelGC", false),
        (11, "-XX:+UseG1GC", true),
        (21, "-XX:+UseG1GC", true),
        (25, "-XX:+UseG1GC", false),
    ] {
        Jdk::get(version).inspect(|jdk| overflow(jdk, collector, huge));
    }
}

#[test]
#[ignore = "soak"]
fn every_heap_overflows_in_the_program() {
    for jdk in Jdk::all() {
        for collector in ["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"] {
            overflow(&jdk, collector, false);
            overflow(&jdk, collector, true);
        }
    }
}

#[test]
fn a_jvm_without_room_is_left_alone_and_the_recording_says_so() {
    let Some(jdk) = Jdk::get(8) else { return };
    for (limit, jobs) in [("-XX:MaxMetaspaceSize=4000k", "gc"), ("-Xmx32m", "bake:26")] {
        let mut pantry = Pantry::start(
            &jdk,
            &[
                limit,
                "-XX:+UseSerialGC",
                "-XX:-UseCompressedClassPointers",
                "-XX:+ExitOnOutOfMemoryError",
            ],
        );
        pantry.run(jobs);
        pantry.record("--live");
        pantry.publish();
        pantry.recorder.take().unwrap().stop();
        let warnings = pantry.desk.report("pantry.tenure")["warnings"].to_string();
        assert!(warnings.contains("no heap dump carried"), "{limit}: {warnings}");
        assert!(!pantry.jvm.jcmd(&["GC.class_histogram"]).contains("tenure.carried"), "{limit}");
    }
}
