//! Shallow sizes against the JVM's own class histogram.

use std::collections::HashMap;

use tenure_hprof::facts::{CutArray, Facts};
use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
use tenure_testkit::Jdk;
use tenure_testkit::tiny::{OBJECT, Tiny};

use crate::{Desk, list, number, row};

fn compare(version: u32, options: &[&str]) {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(version)) else { return };
    let jvm = jdk.start("heap/Museum.java", &[&["-Xmx128m"], options].concat(), &[]);
    let mut exact = HashMap::new();
    for line in jvm.jcmd(&["GC.class_histogram"]).lines() {
        if let [rank, count, bytes, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && rank.ends_with(':')
        {
            exact.insert(
                name.to_owned(),
                (count.parse::<u64>().unwrap(), bytes.parse::<u64>().unwrap()),
            );
        }
    }
    let dump = desk.dump(&jvm, "heap.hprof");
    let ours = desk.json("histo", &dump, &[]);
    let (mut compared, mut wrong) = (0, Vec::new());
    for row in list(&ours["classes"]).iter().filter(|row| row["name"] != "java.lang.Class") {
        let Some((count, bytes)) = exact.get(row["name"].as_str().unwrap()) else { continue };
        compared += 1;
        let size = number(&row["shallow"]) / number(&row["count"]);
        if size != bytes / count {
            wrong.push(format!("{}: {size}, not {}", row["name"], bytes / count));
        }
    }
    assert!(
        compared > 100 && wrong.is_empty(),
        "JDK {version} {options:?}, of {compared}: {wrong:#?}"
    );
    let tables =
        crate::row(&ours["classes"], "name", "java.util.concurrent.ConcurrentHashMap$Node[]");
    let live = desk.json("report", &dump, &[]);
    assert_eq!(
        number(&live["summary"]["reachable_bytes"]) + number(&live["summary"]["unreachable_bytes"]),
        number(&ours["total_shallow"])
    );
    let (count, bytes) = exact["[Ljava.util.concurrent.ConcurrentHashMap$Node;"];
    assert!(
        tables["count"] != count || tables["shallow"] == bytes,
        "JDK {version} {options:?}: {tables}, not {bytes}"
    );
}

#[test]
fn default_layout() {
    Jdk::VERSIONS.into_iter().for_each(|version| compare(version, &[]));
}

#[test]
fn full_width_references() {
    compare(8, &["-XX:-UseCompressedOops"]);
    compare(17, &["-XX:+UseZGC"]);
    compare(25, &["-XX:+UseZGC"]);
}

#[test]
fn other_headers_and_alignments() {
    compare(11, &["-XX:ObjectAlignmentInBytes=32"]);
    compare(21, &["-XX:-UseCompressedClassPointers", "-XX:ObjectAlignmentInBytes=16"]);
    compare(25, &["-XX:+UseCompactObjectHeaders"]);
}

#[test]
fn an_array_that_its_record_cut_short_counts_whole() {
    let (desk, id, class) = (Desk::new(), Id(0x1000), Id(0x200));
    let mut heap = Tiny::new(IdSize::Eight);
    heap.class(Class { id: class, superclass: OBJECT, ..Class::default() }, "[J", &[], &[]);
    heap.segment.primitive_array(id, Type::Long, &[0; 80]);
    heap.root(RootKind::JniGlobal, id);
    let cut = CutArray { id, class, element: Type::Long as u8, written: 10, length: 600_000_000 };
    heap.segment.primitive_array(Id(0x2000), Type::Byte, &[0; 8]);
    let partial = vec!["arrays cut short".to_owned()];
    heap.facts(&Facts { cut_arrays: vec![cut], partial, ..Facts::default() });
    let dump = desk.file("a.hprof", &heap.finish());
    let layout = "--layout=header=12,array-base=16";
    let shown = desk.json("show", &dump, &["0x1000", layout]);
    assert_eq!([&shown["length"], &shown["shallow"]].map(number), [600_000_000, 4_800_000_016]);
    let histogram = desk.json("histo", &dump, &[layout]);
    assert_eq!(number(&row(&histogram["classes"], "name", "long[]")["shallow"]), 4_800_000_016);
    // No reference was lost, so the byte[] is still known to be garbage.
    let report = desk.json("report", &dump, &[layout]);
    assert_eq!(number(&report["summary"]["reachable_objects"]), 1);
    assert_eq!(report["warnings"], serde_json::json!(["arrays cut short"]));
}
