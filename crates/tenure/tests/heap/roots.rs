//! Live memory whose roots a dump leaves out, and garbage that must stay garbage.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, Tiny};
use tenure_testkit::{Jdk, Jvm};

use crate::{Desk, list, number, row, text, vias};

const MIB: u64 = 1 << 20;
const UNLISTED: &str = "heap/Unlisted.java";

fn start(version: u32, options: &[&str], kinds: &[&str]) -> Option<Jvm> {
    Some(Jdk::get(version)?.start(UNLISTED, &[&["-Xmx128m"], options].concat(), kinds))
}

fn all_kinds(version: u32) -> Vec<&'static str> {
    let kinds = [
        ("class-value", 8),
        ("signers", 8),
        ("domain", 8),
        ("reflection", 8),
        ("hidden-class", 17),
        ("parked", 21),
    ];
    kinds.into_iter().filter(|&(_, since)| version >= since).map(|(kind, _)| kind).collect()
}

fn dump(desk: &Desk, jvm: &Jvm, name: &str, arguments: &[&str]) -> PathBuf {
    let file = desk.path(name);
    desk.text("dump", jvm.pid().to_string(), &[arguments, &["-o", text(&file)]].concat());
    file
}

/// The live bytes by the JVM's own histogram, without its filler and its class objects. Ours count
/// class objects apart.
fn live_bytes(jvm: &Jvm) -> u64 {
    let bytes = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [rank, _, bytes, name, ..]
            if rank.ends_with(':') && name != "java.lang.Class" && !name.contains(".vm.Filler") =>
        {
            bytes.parse::<u64>().ok()
        }
        _ => None,
    };
    jvm.jcmd(&["GC.class_histogram"]).lines().filter_map(bytes).sum()
}

/// Compares the JVM's dump, and ours where we can take one. Returns the files and the differences
/// that pass 2%.
fn compare_with_histogram(desk: &Desk, jvm: &Jvm, label: &str) -> (Vec<PathBuf>, Vec<String>) {
    // The first collection leaves work for the threads that clean up.
    jvm.jcmd(&["GC.run"]);
    let mut dumps = vec![desk.dump(jvm, "jvm.hprof")];
    let expected = live_bytes(jvm);
    if cfg!(target_os = "linux") {
        dumps.push(dump(desk, jvm, "own.hprof", &["--method", "freeze"]));
    }
    let mut wrong = Vec::new();
    for file in &dumps {
        let reachable = number(&desk.json("histo", file, &["--live"])["total_shallow"]);
        let percent = 100.0 * (reachable as f64 / expected as f64 - 1.0);
        let name = text(file).rsplit('/').next().unwrap();
        let line = format!("{label}, {name}: {reachable} of {expected}, {percent:+.2}%");
        println!("{line}");
        wrong.extend((percent.abs() > 2.0).then_some(line));
    }
    (dumps, wrong)
}

fn path_to(desk: &Desk, file: &Path, class: &str) -> Value {
    desk.json("why", file, &[class])["paths"][0].clone()
}

fn has_every_holder(version: u32, collector: &str) {
    let (desk, Some(jvm)) = (Desk::new(), start(version, &[collector], &all_kinds(version))) else {
        return;
    };
    let (dumps, wrong) = compare_with_histogram(&desk, &jvm, collector);
    assert_eq!(wrong, [""; 0]);
    for (file, is_own) in dumps.iter().zip([false, true]) {
        let report = desk.json("report", file, &[]);
        assert_eq!(report["unrooted"], Value::Null);
        let cached = &report["suspects"][0];
        assert!((8 * MIB..9 * MIB).contains(&number(&cached["retained"])), "{cached:#}");
        if is_own {
            assert_eq!(cached["path"]["steps"][0]["class"], "class java.lang.String");
            assert_eq!(vias(&cached["path"])[1], "<classValueMap>");
        } else {
            assert_eq!(cached["path"]["root"]["inferred"], "class_field");
        }
        assert!(vias(&path_to(&desk, file, "Unlisted$Signer")).contains(&"<signers>"));
        let domain = desk.json("show", file, &["class Unlisted$Guest"]);
        assert_eq!(domain["reachable"], true);
        assert_eq!(desk.json("show", file, &["Unlisted$Domain"])["reachable"], true);
        if version >= 21 {
            let root = &path_to(&desk, file, "Unlisted$Request")["root"];
            let is_inferred = version == 21 && !is_own;
            assert_eq!(root["kind"], "java_frame");
            assert_eq!(root["inferred"] == "virtual_thread", is_inferred);
            assert_eq!(report["warnings"].to_string().contains("inferred"), is_inferred);
            let suspect = row(&report["suspects"], "kind", "thread_stack");
            assert!((4 * MIB..5 * MIB).contains(&number(&suspect["retained"])), "{suspect:#}");
        }
    }
}

#[test]
fn jdk8_has_every_holder() {
    has_every_holder(8, "-XX:+UseParallelGC");
}

#[test]
fn jdk21_has_every_holder() {
    has_every_holder(21, "-XX:+UseG1GC");
}

#[test]
fn jdk25_has_every_holder() {
    has_every_holder(25, "-XX:+UseSerialGC");
}

#[test]
#[ignore = "soak"]
fn every_heap_is_as_large_as_its_histogram() {
    let collectors = [("Serial", 8), ("Parallel", 8), ("G1", 8), ("Z", 17), ("Shenandoah", 17)];
    let leaks = ["cache", "loaders", "thread-local", "stack", "soft"];
    let mut wrong = Vec::new();
    for jdk in Jdk::all() {
        let kinds = all_kinds(jdk.version);
        let programs =
            [(UNLISTED, &kinds[..]), ("heap/Leaks.java", &leaks), ("heap/Museum.java", &[])];
        for (collector, _) in collectors.into_iter().filter(|&(_, since)| jdk.version >= since) {
            for (program, arguments) in programs {
                // The histogram of JDK 17 and older cannot tell filler from the program's arrays.
                // G1 also fills the rest of a humongous array's region, so its regions are large.
                let flag = format!("-XX:+Use{collector}GC");
                let options =
                    ["-Xmx256m", "-XX:MarkSweepDeadRatio=0", "-XX:G1HeapRegionSize=8m", &flag];
                let jvm = jdk.start(program, &options, arguments);
                let label = format!("JDK {} {collector} {program}", jdk.version);
                wrong.extend(compare_with_histogram(&Desk::new(), &jvm, &label).1);
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn garbage_is_not_given_to_virtual_threads() {
    let (options, kinds) = (["-XX:+UseSerialGC", "-Xmn64m"], ["parked", "garbage"]);
    let (desk, Some(jvm)) = (Desk::new(), start(21, &options, &kinds)) else { return };
    let file = dump(&desk, &jvm, "all.hprof", &["--method", "jvm", "--all"]);
    let report = desk.json("report", &file, &[]);
    assert_eq!((list(&report["suspects"]), &report["unrooted"]), (&[][..], &Value::Null));
    assert!(report["warnings"].to_string().contains("virtual threads"), "{report:#}");
    assert_eq!(desk.json("show", &file, &["Unlisted$Cached"])["reachable"], false);
}

#[test]
fn filler_has_its_own_row() {
    for version in [21, 25] {
        let options = ["-XX:+UseG1GC", "-XX:G1HeapRegionSize=1m"];
        let (desk, Some(jvm)) = (Desk::new(), start(version, &options, &["humongous"])) else {
            continue;
        };
        let file = desk.dump(&jvm, "heap.hprof");
        let (all, live) = (desk.json("histo", &file, &[]), desk.json("histo", &file, &["--live"]));
        let bytes = |of: &Value, name| number(&row(&of["classes"], "name", name)["shallow"]);
        let region_tails = 8 * (MIB - 600_016);
        assert!(bytes(&all, "<filler or unreferenced int[]>") >= region_tails);
        let unexplained = bytes(&all, "int[]") - bytes(&live, "int[]");
        assert!(bytes(&live, "int[]") > 400_000 && unexplained < region_tails / 20);
    }
}

const LOADER: Id = Id(0x1000);
const PLUGIN: Id = Id(0x200);
const DATA: Id = Id(0x10_0000);

/// The class `Plugin`, whose static field holds 3 MiB, and its loader, which has no fields.
fn plugin() -> Tiny {
    let mut heap = Tiny::new(IdSize::Eight);
    let class = |id, loader| Class { id, loader, superclass: OBJECT, ..Class::default() };
    heap.class(class(Id(0x208), Id::NULL), "Loader", &[], &[]);
    heap.class(class(Id(0x210), Id::NULL), "java/lang/ClassValue$ClassValueMap", &["table"], &[]);
    heap.class(class(PLUGIN, LOADER), "Plugin", &[], &[("DATA", DATA)]);
    heap.instance(LOADER, Id(0x208), &[]);
    heap.segment.primitive_array(DATA, Type::Byte, &[0; 3 * MIB as usize]);
    heap.root(RootKind::StickyClass, OBJECT);
    heap
}

#[test]
fn a_loader_holds_its_classes() {
    let (desk, mut heap) = (Desk::new(), plugin());
    heap.root(RootKind::JniGlobal, LOADER);
    let file = desk.file("heap", &heap.finish());
    assert_eq!(vias(&path_to(&desk, &file, "byte[]")), ["<root>", "<defined class>", "DATA"]);
}

#[test]
fn an_inferred_root_does_not_hide_a_known_owner() {
    let (desk, mut heap) = (Desk::new(), plugin());
    heap.instance(Id(0x2000), Id(0x210), &[DATA]);
    heap.root(RootKind::JniGlobal, LOADER);
    let file = desk.file("heap", &heap.finish());
    assert!(number(&desk.json("show", &file, &["0x1000"])["retained"]) > 3 * MIB);
    assert_eq!(desk.json("show", &file, &["0x2000"])["retained_objects"], 2, "it and its class");
}

#[test]
fn the_class_values_of_a_dead_loader_are_garbage_among_garbage() {
    let reachable = |other_garbage: u64| {
        let (desk, mut heap) = (Desk::new(), plugin());
        heap.instance(Id(0x2000), Id(0x210), &[PLUGIN]);
        (0..other_garbage).for_each(|it| heap.instance(Id(0x4000 + 16 * it), OBJECT, &[]));
        let report = desk.json("report", desk.file("heap", &heap.finish()), &[]);
        number(&report["summary"]["reachable_bytes"])
    };
    assert!(reachable(0) > 3 * MIB);
    assert_eq!(reachable(500), 0);
}

#[test]
fn the_largest_structure_without_a_root_is_shown() {
    let (desk, mut heap) = (Desk::new(), plugin());
    // A ring of two, which comes after what it holds.
    heap.segment.object_array(Id(0x3000), OBJECT_ARRAY, &[Id(0x3100), LOADER]);
    heap.segment.object_array(Id(0x3100), OBJECT_ARRAY, &[Id(0x3000)]);
    heap.segment.primitive_array(Id(0x100_0000), Type::Int, &[0; 5 * MIB as usize]);
    let file = desk.file("heap", &heap.finish());
    let report = desk.json("report", &file, &[]);
    let unrooted = &report["unrooted"];
    assert_eq!(list(&report["suspects"]).len(), 0);
    assert_eq!((&unrooted["largest"]["id"], &unrooted["count"]), (&"0x3000".into(), &1.into()));
    assert_eq!(number(&unrooted["bytes"]), 2 * 24 + 16 + (16 + 3 * MIB));
    assert_eq!(unrooted["contents"][0]["name"], "byte[]");
    assert!(desk.text("report", &file, &[]).contains("3.00 MiB under one java.lang.Object[]"));
}
