//! A snapshot or a copy is one moment of a JVM whose threads and collector never rest.

use tenure_hprof::Id;
use tenure_testkit::{Jdk, Jvm};

use crate::busy::restless;
use crate::dump::{Dump, Object, our_dump};
use crate::zoo::{check_each, collectors, flags, method_of, on_setups};

const RUNNERS: usize = 3;
const CELLS: usize = 5000;
const BATONS: usize = 64;

on_setups! { a_few_snapshots:
    jdk8_cms_moment = 8 "+UseConcMarkSweepGC +ExplicitGCInvokesConcurrent";
    jdk11_parallel_moment = 11 "+UseParallelGC";
    jdk17_shenandoah_moment = 17 "+UseShenandoahGC";
    jdk21_serial_moment = 21 "+UseSerialGC";
    jdk21_zgc_moment = 21 "copy +UseZGC";
    jdk25_zgc_moment = 25 "copy +UseZGC";
    jdk25_g1_moment = 25 "+UseG1GC +ExplicitGCInvokesConcurrent";
}

#[test]
#[ignore = "soak"]
fn every_forkable_collector_gives_one_moment() {
    let setups = collectors().into_iter().filter(|(_, options)| !options.contains("ZGC"));
    check_each(setups, |version, options| snapshots(version, options, 12));
}

#[test]
#[ignore = "soak"]
fn two_hundred_snapshots_in_a_row() {
    let Some(jvm) = relay(25, "+UseG1GC") else { return };
    let count =
        |folder| std::fs::read_dir(format!("/proc/{}/{folder}", jvm.pid())).unwrap().count();
    let after = |snapshots| {
        (0..snapshots).for_each(|_| check(&our_dump(&jvm, "snapshot", &[])));
        (count("fd"), count("task"))
    };
    let (early, late) = (after(10), after(190));
    // The JVM starts a few threads and reads a few files by itself.
    assert!(late.0 <= early.0 + 3 && late.1 <= early.1 + 3, "{early:?} became {late:?}");
    for task in std::fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap().flatten() {
        assert_eq!(std::fs::read_to_string(task.path().join("children")).unwrap_or_default(), "");
    }
}

fn a_few_snapshots(version: u32, options: &str) {
    snapshots(version, options, 3);
}

fn snapshots(version: u32, options: &str, count: usize) {
    let (method, options) = method_of(options).unwrap_or(("snapshot", options));
    let Some(jvm) = relay(version, options) else { return };
    let dumps: Vec<_> = (0..count).map(|_| our_dump(&jvm, method, &[])).collect();
    drop(jvm);
    dumps.iter().for_each(check);
}

fn relay(version: u32, options: &str) -> Option<Jvm> {
    println!("JDK {version} {options}");
    // Epsilon frees nothing, so there the fixture must be slow.
    let size = if options.contains("Epsilon") { "-Xmx2g -Xint" } else { "-Xmx64m" };
    let flags = flags(&format!(
        "+UnlockExperimentalVMOptions +UnlockDiagnosticVMOptions {options} {} {size} \
         CompileCommand=quiet CompileCommand=dontinline,Relay::take",
        restless(version, options)
    ));
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    Some(Jdk::get(version)?.start("hotspot/Relay.java", &flags, &[]))
}

fn check(dump: &Dump) {
    assert_eq!(dump.facts().partial, [""; 0]);
    assert_eq!(dump.count("Relay$Baton"), BATONS);
    let runners = dump.objects.keys().filter(|&&id| dump.class_name_of(id) == "Relay$Runner");
    let rows: Vec<_> = runners.map(|&runner| dump.follow(runner, "row").unwrap()).collect();
    assert_eq!(rows.len(), RUNNERS);
    for row in rows {
        let Object::Objects(_, cells) = &dump.objects[&row] else { panic!("no array") };
        let mut laps: Vec<_> = cells.iter().map(|&cell| lap(dump, cell)).collect();
        assert_eq!(laps.len(), CELLS);
        laps.dedup();
        assert!(laps[0] >= 3 && (laps.len() == 1 || laps == [laps[0], laps[0] - 1]), "{laps:?}");
    }
}

fn lap(dump: &Dump, cell: Id) -> i64 {
    let lap = dump.fields(cell).into_iter().find(|(name, _)| name == "lap");
    let lap = lap.unwrap().1.as_integer().unwrap();
    let witness = &dump.objects[&dump.follow(cell, "witness").unwrap()];
    assert!(matches!(witness, Object::Primitives(_, bytes) if *bytes == (!lap).to_be_bytes()));
    lap
}
