//! Shallow sizes against the JVM's own class histogram.

use std::collections::HashMap;

use tenure_hprof::facts::{CutArray, Facts};
use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
use tenure_testkit::Jdk;
use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, Tiny};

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
    compare(26, &["-XX:+UseCompactObjectHeaders"]);
    compare(27, &["-XX:-UseCompactObjectHeaders"]);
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

/// As SubstrateVM writes a dump: a class's id is one past its hub's, and its record has the true size.
fn native_image(triple_size: u32, array_base: u64) -> Vec<u8> {
    let mut heap = Tiny::new(IdSize::Eight);
    let (hub, triple) = (Id(0x201), Id(0x301));
    let class =
        |id, instance_bytes| Class { id, superclass: OBJECT, instance_bytes, ..Class::default() };
    heap.class(class(hub, 100), "java.lang.Class", &["layoutEncoding"], &[]);
    heap.class(class(triple, triple_size), "app.Triple", &["one", "two", "three"], &[]);
    heap.instance(Id(0x300), hub, &[Id::NULL]);
    heap.instance(Id(0x1000), triple, &[Id(0x2000), Id::NULL, Id::NULL]);
    heap.segment.object_array(Id(0x2000), OBJECT_ARRAY, &[Id::NULL; 10]);
    let mut address = 0x3000;
    for length in 1..=8 {
        heap.segment.primitive_array(Id(address), Type::Byte, &vec![0; length as usize]);
        address += (array_base + length).next_multiple_of(8);
    }
    heap.instance(Id(address), triple, &[Id::NULL; 3]);
    heap.root(RootKind::StickyClass, triple);
    heap.root(RootKind::JniGlobal, Id(0x1000));
    heap.finish()
}

#[test]
fn a_native_image_has_its_own_layout() {
    // The header, the reference and the array base; then a Triple, an Object[10] and the byte[]s.
    let cases = [
        ([8, 8, 16], [32, 96, 192]),
        ([4, 4, 8], [16, 48, 128]),
        ([4, 4, 12], [16, 56, 160]),
        ([8, 4, 12], [24, 56, 160]),
    ];
    for (layout, [triple, objects, bytes]) in cases {
        let desk = Desk::new();
        let file = desk.file("svm.hprof", &native_image(triple as u32, layout[2]));
        let histogram = desk.json("histo", &file, &[]);
        let summary = &histogram["summary"];
        assert_eq!(summary["layout_from"], "native_image");
        let found = ["header", "reference", "array_base"].map(|it| number(&summary["layout"][it]));
        assert_eq!(found, layout);
        let names = ["app.Triple", "java.lang.Object[]", "byte[]", "java.lang.Class"];
        let sizes = names.map(|name| number(&row(&histogram["classes"], "name", name)["shallow"]));
        assert_eq!(sizes, [2 * triple, objects, bytes, 104]);
        assert_eq!(desk.json("show", &file, &["0x1000"])["retained"], triple + objects);
    }
}
